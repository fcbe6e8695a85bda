"""Subproblems, and what the search needs of the problem that they belong to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from rsb.bounds import Relaxation
from rsb.bounds.kernel import Objective, Scratch, scratch_for, state_size
from rsb.compiled import LOOKAHEAD, spend, work_done
from rsb.formats import Case, Goal, Witness

from .budget import Budget
from .candidates import Candidates
from .moves import IllegalMove, Move, Optimise, Split, is_whole

ITERATIONS = 8  # for each child of a split

Children = tuple["Subproblem", ...]


@dataclass(frozen=True, slots=True, eq=False)
class Subproblem:
    """One bounded node of the search. It never changes, and a strategy only reads it.

    Attributes:
        bound: A lower bound on the margin by which the property holds here. It is positive only if float64 confirms it.
        depth: The number of splits above it.
        idle: The number of moves that were made since the last split.
    """

    problem: "Problem" = field(repr=False)
    state: np.ndarray = field(repr=False)  # whatever the problem keeps for it; read-only
    bound: float
    depth: int
    is_divisible: bool = field(default=True, repr=False)  # it has a candidate
    choice: int = field(default=-1, repr=False)  # of the last split
    idle: int = 0

    @property
    def closed(self) -> bool:
        """Whether it is proven to hold no counterexample."""
        return self.bound > 0

    @property
    def gap(self) -> float:
        """How far the bound has to rise. It is positive."""
        return max(-self.bound, 1e-30)

    @property
    def candidates(self) -> Candidates:
        """The neurons or inputs that may be split. The arrays are made anew on each use."""
        return self.problem.named_arrays(self, np.flatnonzero(self.problem.candidates(self)))

    def probe(self, move: Move) -> "Outcome":
        """Try a move without making it. Its work is charged to the search, and its children count as lookaheads."""
        before, children = work_done(), self.problem.apply(self, move)
        spend(LOOKAHEAD, len(children))
        return Outcome(self, move, children, tuple(not child.closed for child in children), work_done() - before)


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


class Batcher(Protocol):
    """Bounds many subproblems of one problem at once."""

    def split(self, subproblem: Subproblem, move: Split) -> Children:
        """The children, with their parent's multipliers."""

    def improve(self, subproblems: Sequence[Subproblem], iterations: int) -> list[Subproblem]: ...


class Problem(ABC):
    """One question, that a box holds no point which meets one of some goals, with a way to make moves on it.

    A choice is a candidate's place in the problem's own arrays. Strategies speak of ids, which are the network's.
    """

    splits: ClassVar[Literal["neurons", "inputs"]]
    weight_of_a_split: ClassVar[int]  # against one of neurons, in the schedule of the late attacks
    root_bound: float
    root_state: np.ndarray

    def __init__(self, case: Case, relaxation: Relaxation, goals: Sequence[Goal], ids: np.ndarray) -> None:
        self.case, self.relaxation, self.goals, self.folded = case, relaxation, tuple(goals), relaxation.folded
        self.objectives = [relaxation.objective(goal) for goal in goals]
        self.objective = (
            self.objectives[0]
            if len(goals) == 1
            else Objective(*(np.concatenate(parts) for parts in zip(*self.objectives, strict=True)))
        )
        self.state_size = state_size(self.folded, len(self.objective.bias))
        self.ids = ids  # of each choice; -1 for padding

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

    def apply(self, subproblem: Subproblem, move: Move) -> Children:
        """Bounded children that hold every counterexample of the subproblem. The same move gives the same children."""
        if type(move) is Split:
            return self.split(subproblem, self.choice_of(move))
        if type(move) is Optimise:
            return (self.optimise(subproblem, int(move.iterations)),)
        raise IllegalMove(f"a strategy must return a move such as rsb.Split(id), not {move!r:.60}")

    @abstractmethod
    def split(self, subproblem: Subproblem, choice: int, iterations: int = ITERATIONS) -> Children:
        """`iterations` are for a problem whose bound has an optimiser."""

    @abstractmethod
    def optimise(self, subproblem: Subproblem, iterations: int) -> Subproblem: ...

    @abstractmethod
    def look_for_witness(self, subproblem: Subproblem, moves: int) -> Witness | None:
        """A cheap try, made after each move on the worse child. `moves` so far lets dearer tries be rare."""

    @abstractmethod
    def decide(self, subproblem: Subproblem, budget: Budget) -> Witness | bool:
        """Settle a subproblem with no candidate: a witness, True if it holds none, False if that stays unknown."""

    def batcher(self, device: str) -> Batcher | None:
        """None where subproblems are bounded one by one on any device."""
        return None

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


def no_candidate(candidate: object) -> IllegalMove:
    return IllegalMove(f"cannot split {candidate!r:.60}, which is no candidate of this subproblem")
