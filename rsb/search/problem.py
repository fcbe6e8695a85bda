"""Subproblems as Python sees them, and the part of each move that compiled code leaves to Python."""

import ctypes
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import ClassVar, Literal, NamedTuple, get_args

import numpy as np

from rsb.attack import attack
from rsb.bounds import Relaxation
from rsb.bounds.kernel import Folded, Objective
from rsb.compiled import LOOKAHEAD, spend, work_done, workspace
from rsb.formats import Case, Goal, Witness
from rsb.support import Deadline

from . import engine
from .budget import Budget, running_budget
from .candidates import Candidates
from .engine import Frame, Node, Question, Request
from .moves import FOR_ALL_GOALS, KINDS, Attack, Attempt, Cut, IllegalMove, Move, Rebound, Split, Tighten, is_whole
from .questions import HeldNode, Rules
from .translating import variables_of

Children = tuple["Subproblem", ...]

_SIZE_OF: dict[type, str] = {Cut: "count", Rebound: "leaves", Attack: "level", Attempt: "work"}


@dataclass(frozen=True, eq=False)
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
    node: Node = field(repr=False)
    bound: float
    depth: int
    idle: int
    last: "Step | None" = field(default=None, repr=False)
    others: Children = field(default=(), repr=False)  # the roots of further goals, which have not parted from it yet

    def __deepcopy__(self, memo: object) -> "Subproblem":
        return self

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
        return self.node.is_divisible and not self.bound > 0

    @property
    def is_opening(self) -> bool:
        """Whether its path has only rebounds, attacks and attempts, so that it stands for all open goals."""
        return not (self.node.history.is_past_opening or self.depth)

    def check_open(self) -> None:
        if not self.needs_a_move:
            raise IllegalMove("this subproblem needs no move: it is closed, or has nothing left to split")

    @property
    def gap(self) -> float:
        """How far the bound has to rise. It is positive."""
        return max(-self.bound, 1e-30)

    @property
    def candidates(self) -> Candidates:
        """What a branching rule chooses among: the neurons, or the inputs where those are few. Made on each use."""
        return self.problem.named_arrays(self, np.flatnonzero(self.problem.candidates(self)))

    @cached_property
    def state(self) -> np.ndarray:
        """The fields of a `Dual`, or of a `Box`."""
        (state := self.node.part if self.problem.splits == "inputs" else self.node.state).setflags(write=False)
        return state

    @cached_property
    def folded(self) -> Folded:
        """With its own cuts and its own box."""
        folded, box = self.problem.frame_of(self.node).folded, self.node.box
        return folded._replace(box=box) if len(box) else folded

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


class Problem(ABC):
    """One question, that a box holds no point which meets one of some goals.

    A choice is a candidate's place in the problem's own arrays. Strategies speak of ids, which are the network's.
    """

    splits: ClassVar[Literal["neurons", "inputs"]]

    def __init__(
        self, case: Case, relaxation: Relaxation, goals: Sequence[Goal], aims: Sequence[Goal], rules: Rules,
        shared: Question,
    ) -> None:  # fmt: skip
        """`aims` are the goals without the rows that are constraints. `shared` is from `question_about`."""
        self.case, self.relaxation, self.goals, self.rules = case, relaxation, tuple(goals), rules
        self.folded, free = relaxation.folded, relaxation.free_inputs
        self.ids = free if self.splits == "inputs" else relaxation.origin  # of each choice; -1 for padding
        objectives = [relaxation.objective(aim) for aim in aims]
        self.objective = (
            objectives[0] if len(aims) == 1 else Objective(*map(np.concatenate, zip(*objectives, strict=True)))
        )
        self._frame = shared.frame.changed(objective=self.objective)
        goal_start = np.cumsum([0] + [len(objective.bias) for objective in objectives])
        self.question = shared.changed(frame=self._frame, goal_start=goal_start, is_box=self.splits == "inputs")

    def hold(self, address: int, references: int = 0) -> Node:
        """Take over a reference to one of its nodes, or take one more."""
        engine.count_references.call(address, references)
        node = HeldNode.from_address(address)
        node.owner, node.address, node.count_references = self.question, address, engine.count_references.call
        return node

    def copy_of(self, subproblem: Subproblem, with_box: bool = False) -> Node:
        """One to change before it becomes a subproblem."""
        return self.hold(engine.new_copy.call(subproblem.node, with_box, workspace()))

    def subproblem(self, node: Node, last: Step | None = None, others: Children = ()) -> Subproblem:
        return Subproblem(self, node, node.bound, node.depth, node.idle, last, others)

    def frame_of(self, node: Node) -> Frame:
        return self._frame if ctypes.addressof(frame := node.frame) == ctypes.addressof(self._frame) else frame

    def move_of(self, choice: int) -> Split:
        return Split(self.ids.item(choice))

    def choice_of(self, move: Split) -> int:
        choice = self._variable_of(move.candidate) - (0 if self.splits == "inputs" else self.folded.inputs)
        if not 0 <= choice < len(self.ids):
            raise no_candidate(move.candidate)
        return choice

    def request_for(self, subproblem: Subproblem, move: Move) -> Request:
        request = Request(kind=KINDS[type(move)], iterations=getattr(move, "iterations", engine.ITERATIONS))
        if type(move) is Split:
            request.variable, request.at = self._variable_of(move.candidate), self._point_of(subproblem, move)
        elif type(move) is Tighten and self.splits == "neurons":
            if move.candidates is None:
                request.wanted = self.folded.inputs + np.flatnonzero(self.candidates(subproblem))
            else:
                request.wanted = variables_of(self.relaxation, move.candidates)
            request.size = len(request.wanted)
        elif type(move) in _SIZE_OF:
            request.size = getattr(move, _SIZE_OF[type(move)])
        return request

    def _variable_of(self, candidate: int) -> int:
        table = self.relaxation.variable_of
        if not (is_whole(candidate) and 0 <= candidate < len(table)) or (variable := table.item(candidate)) < 0:
            raise no_candidate(candidate)
        kind = "inputs" if variable < self.folded.inputs else "neurons"
        if self.rules.splitting not in ("auto", kind) and kind != self.splits:
            raise IllegalMove(f"cannot split {candidate}, as only {self.rules.splitting} may be split")
        return variable

    def _point_of(self, subproblem: Subproblem, move: Split) -> float:
        if move.at is None:
            return math.nan
        offered = subproblem.inputs if move.candidate < self.case.network.input_size else subproblem.neurons
        if not len(own := np.flatnonzero(offered.id == move.candidate)):
            raise no_candidate(move.candidate)
        lower, upper = offered.lower.item(own[0]), offered.upper.item(own[0])
        if not (isinstance(move.at, Real) and lower < move.at < upper):
            raise IllegalMove(
                f"cannot split {move.candidate} at {move.at!r:.60}, as its interval is {lower:.6g} to {upper:.6g}"
            )
        return float(move.at)

    def subproblems_in(self, subproblem: Subproblem, move: Move) -> int:
        """What a move counts towards the cap."""
        return 2 if type(move) is Split and not subproblem.others else 0

    def apply(self, subproblem: Subproblem, move: Move, deadline: Deadline) -> tuple[Children, Witness | None]:
        """Bounded children that hold every counterexample of the subproblem. The same move gives the same children."""
        if type(move) not in get_args(Move):  # a subclass would be taken for another move
            raise IllegalMove(f"a strategy must return a move such as rsb.Split(id), not {move!r:.60}")
        if subproblem.others and type(move) not in FOR_ALL_GOALS:
            return parted(subproblem), None
        request, witness = self.request_for(subproblem, move), None
        if self.make(subproblem, request, deadline):
            return self.children_of(subproblem, move, request), None
        before = work_done()
        if type(move) is Attack:
            goals, seed = goals_of([subproblem]), 2 + subproblem.idle + engine.MOST_IDLE_MOVES * subproblem.depth
            box, start = self.input_box(subproblem), self.promising_inputs(subproblem)
            witness = attack(self.case, goals, move.level, deadline, seed, box, start)  # others have the seeds 0 and 1
            children: Children = (replace(subproblem, node=self.copy_of(subproblem)),)
        elif type(move) is Attempt:
            child, witness = self.attempt(subproblem, move, deadline)
            children = (child,)
        else:
            children = self.change(subproblem, move, request, deadline)
        request.work = work_done() - before
        return on_path(children, subproblem, move, request), witness

    def make(self, subproblem: Subproblem, request: Request, deadline: Deadline) -> bool:
        """False if compiled code leaves the move to `change`."""
        while (status := engine.make.call(subproblem.node, request, engine.SLICE, workspace())) == engine.UNFINISHED:
            deadline.check()
        if status == engine.NOT_IN_THE_TABLE:
            raise IllegalMove("a table holds only the splits of neurons at zero")
        if status == engine.ILLEGAL:
            raise no_candidate(self.relaxation.id_of.item(request.variable))
        return status == engine.MADE

    def children_of(self, parent: Subproblem, move: Move, request: Request) -> Children:
        """Take them from a request that was made."""
        nodes, request.count = [self.hold(address) for address in request.children[: request.count]], 0
        return tuple(self.subproblem(node, _step(parent, move, node, request)) for node in nodes)

    def plain_choice(self, subproblem: Subproblem) -> int:
        """A good candidate, found with no lookahead."""
        return engine.plain_choice.call(subproblem.node, workspace())

    def look_for_witness(self, subproblem: Subproblem) -> Witness | None:
        """A cheap try, made after each move on the worse child."""
        is_found = engine.find_suspect.call(subproblem.node, point := np.empty(self.question.free_inputs), workspace())
        return self.case.replay(self.relaxation.inputs_at(point)) if is_found else None

    @abstractmethod
    def change(self, subproblem: Subproblem, move: Move, request: Request, deadline: Deadline) -> Children:
        """New children for any move but an attack or an attempt that compiled code does not make."""

    @abstractmethod
    def attempt(self, root: Subproblem, move: Attempt, deadline: Deadline) -> tuple[Subproblem, Witness | None]: ...

    @abstractmethod
    def decide(self, subproblem: Subproblem, budget: Budget) -> Witness | bool:
        """Settle a subproblem with no candidate: a witness, True if it holds none, False if that stays unknown."""

    @abstractmethod
    def candidates(self, subproblem: Subproblem) -> np.ndarray:
        """A mask over the choices."""

    @abstractmethod
    def named_arrays(self, subproblem: Subproblem, choices: np.ndarray) -> Candidates: ...

    @abstractmethod
    def neurons(self, subproblem: Subproblem) -> Candidates: ...

    @abstractmethod
    def inputs(self, subproblem: Subproblem) -> Candidates: ...

    @abstractmethod
    def promising_inputs(self, subproblem: Subproblem) -> np.ndarray:
        """The network's inputs at which the bound is reached."""

    @abstractmethod
    def intervals(self, subproblem: Subproblem) -> np.ndarray:
        """[2, folded neurons]."""

    @abstractmethod
    def input_box(self, subproblem: Subproblem) -> tuple[np.ndarray, np.ndarray]: ...


def _step(parent: Subproblem, move: Move, child: Node, request: Request) -> Step:
    return Step(move, parent.gap, max(-child.bound, 0.0), request.work, parent.last)


def on_path(children: Children, parent: Subproblem, move: Move, request: Request) -> Children:
    """The children's nodes must be new, so that nothing has read them yet."""
    for child in children:
        engine.put_on_path.call(child.node, parent.node, request)
    return tuple(
        one.problem.subproblem(one.node, _step(parent, move, one.node, request), one.others) for one in children
    )


def in_place_of(source: Subproblem, subproblem: Subproblem, is_parting: bool = False) -> Subproblem:
    """A copy of a subproblem, at the end of another's path."""
    node = subproblem.problem.copy_of(subproblem)
    node.history, node.depth, node.idle = source.node.history, source.depth, source.idle
    if is_parting:  # the gaps so far were those of the worst goal, so a new level starts
        node.history.last, node.history.level_gap, node.history.is_past_opening = engine.PARTING, 0, True
    return subproblem.problem.subproblem(node, source.last, subproblem.others)


def no_candidate(candidate: object) -> IllegalMove:
    return IllegalMove(f"cannot split {candidate!r:.60}, which is no candidate of this subproblem")


def goals_of(roots: Sequence[Subproblem]) -> list[Goal]:
    return [goal for root in roots for one in (root, *root.others) for goal in one.problem.goals]


def together(roots: Sequence[Subproblem]) -> Subproblem:
    """One subproblem that stands for the roots of several goals. It is the worst of them."""
    worst, *others = sorted(roots, key=lambda root: (not root.node.is_divisible, root.bound))
    return replace(worst, others=tuple(others))


def parted(subproblem: Subproblem) -> Children:
    """The worst goal alone, and the others."""
    sides = replace(subproblem, others=()), together(subproblem.others)
    return tuple(in_place_of(subproblem, side, is_parting=True) for side in sides)
