"""Subproblems, and what the search needs of the problem that they belong to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np

from rsb.attack import attack
from rsb.bounds import Relaxation
from rsb.bounds.kernel import Objective, Scratch, scratch_for, state_size
from rsb.compiled import CALL, LOOKAHEAD, spend, work_done
from rsb.formats import Case, Goal, Witness
from rsb.support import Deadline

from .budget import Budget, running_budget
from .candidates import Candidates
from .moves import Attack, IllegalMove, Move, Rebound, Split, is_whole
from .trails import NO_TRAIL, PAST_OPENING, Trail, after_parting, extended

ITERATIONS = 8  # for each child of a split

MOST_IDLE_MOVES = 64  # in a row; then a split is made for the strategy, so that every search ends
PYTHON_FOR_A_PATH = 6  # in calls, for each move of a strategy

_IDLE_OF_A_CHOSEN_POINT = 16  # such a split may leave two open children and gain nothing
_MOVES = get_args(Move)  # a subclass would be taken for another move

Children = tuple["Subproblem", ...]


@dataclass(frozen=True, slots=True, eq=False)
class Subproblem:
    """One bounded node of the search. It never changes, and a strategy only reads it.

    Attributes:
        bound: A lower bound on the margin by which the property holds here. It is positive only if float64 confirms it.
        depth: The number of splits above it.
        idle: The number of moves since the last split of a candidate at its usual point. A split at a chosen point
            counts as 16.
        last: The move that made it, which leads on to the earlier ones. It is None at a root.
    """

    problem: "Problem" = field(repr=False)
    state: np.ndarray = field(repr=False)  # whatever the problem keeps for it; read-only
    bound: float
    depth: int
    is_divisible: bool = field(default=True, repr=False)  # it has a candidate
    choice: int = field(default=-1, repr=False)  # of the last split
    idle: int = 0
    last: "Step | None" = field(default=None, repr=False)
    others: Children = field(default=(), repr=False)  # the roots of further goals, which have not parted from it yet
    trail: Trail = field(default=NO_TRAIL, repr=False)

    @property
    def goals(self) -> int:
        """How many goals it stands for. Its bound and its arrays are those of the worst."""
        return len(self.problem.goals) + len(self.others)

    @property
    def neurons(self) -> Candidates:
        """The neurons that may be split or tightened."""
        return self.problem.neurons(self)

    @property
    def inputs(self) -> Candidates:
        """The inputs that may be split or tightened."""
        return self.problem.inputs(self)

    @property
    def closed(self) -> bool:
        """Whether it is proven to hold no counterexample."""
        return self.bound > 0

    @property
    def needs_a_move(self) -> bool:
        """Whether it is open and has a candidate. The verifier settles an open one that has none by itself."""
        return self.is_divisible and not self.bound > 0

    @property
    def is_opening(self) -> bool:
        """Whether its path has only rebounds and attacks, so that it stands for all open goals of its region."""
        return not (self.trail[PAST_OPENING] or self.depth)

    def check_open(self) -> None:
        if self.bound > 0 or not self.is_divisible:
            raise IllegalMove("this subproblem needs no move: it is closed, or has nothing left to split")

    @property
    def gap(self) -> float:
        """How far the bound has to rise. It is positive."""
        return max(-self.bound, 1e-30)

    @property
    def candidates(self) -> Candidates:
        """What a branching rule chooses among: the neurons, or the inputs where those are few. Made on each use."""
        return self.problem.named_arrays(self, np.flatnonzero(self.problem.candidates(self)))

    def probe(self, move: Move) -> "Outcome":
        """Try a move without making it. Its work is charged to the search, and its children count as lookaheads."""
        self.check_open()
        (budget := running_budget()).allow(0)
        before, (children, witness) = work_done(), self.problem.apply(self, move, budget.deadline)
        spend(LOOKAHEAD, len(children))
        return Outcome(
            self, move, children, tuple(child.needs_a_move for child in children), work_done() - before, witness
        )


class Step(NamedTuple):
    """A move on the path to a subproblem.

    Attributes:
        move: The move.
        gap: The gap before it.
        new_gap: The gap after it, on this path.
        work: What it cost, without the strategy's own work.
        earlier: The step before it, or None.
    """

    move: Move
    gap: float
    new_gap: float
    work: int
    earlier: "Step | None"


class Outcome(NamedTuple):
    """What a move gives.

    Attributes:
        parent: The subproblem that the move was made on.
        move: The move.
        children: Two for a split, and otherwise one.
        continues: True for each child that needs a move in turn.
        work: What the move cost. In a search this includes the strategy's own cost.
        witness: A counterexample, if one turned up.
    """

    parent: Subproblem
    move: Move
    children: Children
    continues: tuple[bool, ...]
    work: int
    witness: Witness | None = None
    undecided: int = 0  # children that can be neither split nor settled
    subproblems: int = 0  # two for a split, and those of any search that was nested in the move
    lookaheads: int = 0


Strategy = Callable[[Subproblem], Move]
"""Chooses a move for an open subproblem that has a candidate. It orders the search and can do nothing else."""


class Rules(NamedTuple):
    """What holds for all moves of a strategy."""

    splitting: Literal["auto", "neurons", "inputs"]
    threads: int
    device: str | None = None  # where torch optimises the ends of `Tighten` and `Rebound`


class Problem(ABC):
    """One question, that a box holds no point which meets one of some goals, with a way to make moves on it.

    A choice is a candidate's place in the problem's own arrays. Strategies speak of ids, which are the network's.
    """

    splits: ClassVar[Literal["neurons", "inputs"]]
    weight_of_a_split: ClassVar[int]  # against one of neurons, in the schedule of the late attacks
    root_bound: float
    root_state: np.ndarray

    def __init__(
        self, case: Case, relaxation: Relaxation, goals: Sequence[Goal], ids: np.ndarray, aims: Sequence[Goal] = ()
    ) -> None:
        """`aims` are the goals without the rows that are constraints, where there are such."""
        self.case, self.relaxation, self.goals, self.folded = case, relaxation, tuple(goals), relaxation.folded
        self.objectives = [relaxation.objective(goal) for goal in aims or goals]
        self.objective = (
            self.objectives[0]
            if len(goals) == 1
            else Objective(*(np.concatenate(parts) for parts in zip(*self.objectives, strict=True)))
        )
        self.state_size = state_size(self.folded, len(self.objective.bias))
        self.ids = ids  # of each choice; -1 for padding
        self.own_bias, self.layer_position = relaxation.own_bias, relaxation.layer_position  # of each folded neuron
        self.rules: Rules | None = None  # None under a branching rule, which only splits candidates

    @cached_property
    def _choices(self) -> dict[int, int]:
        return {one: choice for choice, one in enumerate(self.ids.tolist()) if one >= 0}

    @property
    def scratch(self) -> Scratch:
        return scratch_for(self.state_size)

    def move_of(self, choice: int) -> Split:
        return Split(self.ids.item(choice))

    def choice_of(self, move: Split) -> int:
        if not is_whole(move.candidate) or (choice := self._choices.get(move.candidate)) is None:
            raise no_candidate(move.candidate)
        return choice

    def subproblems_in(self, subproblem: Subproblem, move: Move) -> int:
        """What a move counts towards the cap."""
        return 2 if type(move) is Split and not subproblem.others else 0

    def apply(self, subproblem: Subproblem, move: Move, deadline: Deadline) -> tuple[Children, Witness | None]:
        """Bounded children that hold every counterexample of the subproblem. The same move gives the same children."""
        if self.rules is None and type(move) is Split and move.at is None:
            return self.split(subproblem, self.choice_of(move)), None
        if type(move) not in _MOVES:
            raise IllegalMove(f"a strategy must return a move such as rsb.Split(id), not {move!r:.60}")
        if self.rules is None:
            raise IllegalMove(
                f"a branching rule only splits candidates at their usual points; {move!r:.60} needs a strategy"
            )
        if subproblem.others and type(move) not in (Attack, Rebound):
            return parted(subproblem), None
        children: Children
        before, witness = work_done(), None
        if type(move) is Attack:
            children, witness = (replace(subproblem),), self._attack(subproblem, move.level, deadline)
        elif type(move) is Split and self.is_usual_split(move):
            children = self.split(subproblem, self._choices[move.candidate])
        else:
            children = self.change(subproblem, move, deadline)
        spend(CALL, PYTHON_FOR_A_PATH)
        put_on_path(children, subproblem, move, work_done() - before, self.idle_after(subproblem, move))
        return children, witness

    def is_usual_split(self, move: Move) -> bool:
        """Whether it splits a choice at its usual point."""
        return type(move) is Split and move.at is None and is_whole(move.candidate) and move.candidate in self._choices

    def idle_after(self, subproblem: Subproblem, move: Move) -> int:
        if self.is_usual_split(move):
            return 0
        return subproblem.idle + (_IDLE_OF_A_CHOSEN_POINT if type(move) is Split and move.at is not None else 1)

    def _attack(self, subproblem: Subproblem, level: int, deadline: Deadline) -> Witness | None:
        goals = [goal for one in (subproblem, *subproblem.others) for goal in one.problem.goals]
        seed = 2 + subproblem.idle + MOST_IDLE_MOVES * subproblem.depth  # the root and the late attacks have 0 and 1
        return attack(
            self.case, goals, level, deadline, seed, self.input_box(subproblem), self.promising_inputs(subproblem)
        )

    def check_split(self, move: Split) -> None:
        """Against `--splitting`."""
        kind = "inputs" if move.candidate < self.case.network.input_size else "neurons"
        if self.rules and self.rules.splitting not in ("auto", kind):
            raise IllegalMove(f"cannot split {move.candidate}, as only {self.rules.splitting} may be split")

    @abstractmethod
    def change(self, subproblem: Subproblem, move: Move, deadline: Deadline) -> Children:
        """Make any move but an attack or the usual split of a candidate."""

    @abstractmethod
    def neurons(self, subproblem: Subproblem) -> Candidates: ...

    @abstractmethod
    def inputs(self, subproblem: Subproblem) -> Candidates: ...

    @abstractmethod
    def promising_inputs(self, subproblem: Subproblem) -> np.ndarray:
        """The network's inputs at which the bound is reached."""

    @abstractmethod
    def split(self, subproblem: Subproblem, choice: int, iterations: int = ITERATIONS) -> Children:
        """`iterations` are for a problem whose bound has an optimiser."""

    @abstractmethod
    def look_for_witness(self, subproblem: Subproblem, moves: int) -> Witness | None:
        """A cheap try, made after each move on the worse child. `moves` so far lets dearer tries be rare."""

    @abstractmethod
    def decide(self, subproblem: Subproblem, budget: Budget) -> Witness | bool:
        """Settle a subproblem with no candidate: a witness, True if it holds none, False if that stays unknown."""

    @abstractmethod
    def candidates(self, subproblem: Subproblem) -> np.ndarray:
        """A mask that is true for each choice that `split` takes."""

    @abstractmethod
    def named_arrays(self, subproblem: Subproblem, choices: np.ndarray) -> Candidates: ...

    @abstractmethod
    def intervals(self, subproblem: Subproblem) -> np.ndarray:
        """[2, folded neurons]."""

    def input_box(self, subproblem: Subproblem) -> tuple[np.ndarray, np.ndarray]:
        return self.case.region.lower, self.case.region.upper

    @abstractmethod
    def plain_choice(self, subproblem: Subproblem) -> int:
        """A good candidate, found with no lookahead."""

    @abstractmethod
    def shortlist(self, subproblem: Subproblem, count: int) -> np.ndarray:
        """The candidates that are worth a closer look."""

    def best_by_score(self, subproblem: Subproblem, score: int) -> int:
        """By one of the kernel's scores of neurons. A problem that splits none makes its plain choice."""
        return self.plain_choice(subproblem)

    def best_by_lookahead(self, subproblem: Subproblem, by_intercept: int, by_babsr: int, reduction: int) -> int:
        """Likewise, by FSB's estimates."""
        return self.plain_choice(subproblem)


def put_on_path(children: Children, parent: Subproblem, move: Move, work: int, idle: int) -> None:
    """The children must be new, so that nothing has read them yet."""
    gap = parent.gap
    for child in children:
        new_gap = max(-child.bound, 0.0)
        object.__setattr__(child, "idle", idle)
        object.__setattr__(child, "last", Step(move, gap, new_gap, work, parent.last))
        if not child.bound > 0:
            object.__setattr__(child, "trail", extended(parent.trail, move, gap, new_gap, float(work)))


def path_of(subproblem: Subproblem) -> dict[str, Any]:
    """For another subproblem that takes this one's place."""
    return {"idle": subproblem.idle, "last": subproblem.last, "trail": subproblem.trail}


def no_candidate(candidate: object) -> IllegalMove:
    return IllegalMove(f"cannot split {candidate!r:.60}, which is no candidate of this subproblem")


def together(roots: Sequence[Subproblem], **changes: Any) -> Subproblem:
    """One subproblem that stands for the roots of several goals. It is the worst of them."""
    worst, *others = sorted(roots, key=lambda root: (not root.is_divisible, root.bound))
    return replace(worst, others=tuple(others), **changes)


def parted(subproblem: Subproblem) -> Children:
    """The worst goal alone, and the others."""
    path: dict[str, Any] = path_of(subproblem) | {"trail": after_parting(subproblem.trail)}
    return replace(subproblem, others=(), **path), together(subproblem.others, **path)
