"""Depth-first branch and bound, one move at a time. The command, threads, batches and environments all step it."""

from collections import deque
from collections.abc import Callable, Iterable
from copy import copy

from rsb.compiled import CALL, LOOKAHEAD, METER, WORK, spend, work_done
from rsb.formats import Witness

from . import reasons
from .budget import Budget
from .moves import Move, Split
from .problem import MOST_IDLE_MOVES, Children, Outcome, Strategy, Subproblem

QUEUE_BYTES = 1 << 29
PYTHON_IN_A_MOVE = 12  # in calls


def plain_split(subproblem: Subproblem) -> Split:
    return subproblem.problem.move_of(subproblem.problem.plain_choice(subproblem))


class Search:
    """The order of the search changes neither the tree nor, if there is no counterexample, its size or its work."""

    def __init__(
        self, roots: Iterable[Subproblem], budget: Budget | None = None, queue_bytes: int = QUEUE_BYTES
    ) -> None:
        self.moves = self.subproblems = self.work = self.lookaheads = self.undecided = 0  # of the moves that were made
        self.witness: Witness | None = None
        self.watchers: tuple[Callable[[Outcome], None], ...] = ()  # each is told of every move, once it is made
        self._budget, self._queue_bytes = budget or Budget(), queue_bytes
        self._open: deque[Subproblem] = deque()
        for root in sorted(roots, key=lambda root: -root.bound):
            self.adopt(root)

    @property
    def finished(self) -> bool:
        return self.witness is not None or not self._open

    @property
    def current(self) -> Subproblem:
        """The subproblem to make the next move on. It is open and has a candidate."""
        return self._open[-1]

    @property
    def waiting(self) -> int:
        return len(self._open)

    @property
    def verdict(self) -> str:
        if self.witness is not None:
            return "sat"
        return "unknown" if self._open or self.undecided else "unsat"

    def copy(self) -> "Search":
        """Subproblems never change, so the two searches share them."""
        twin = copy(self)
        twin._open = self._open.copy()
        return twin

    def run(self, strategy: Strategy, go_on: Callable[[], bool] = lambda: True) -> None:
        """Raises OutOfTime when the budget is spent before the search has finished."""
        while self._open and self.witness is None and go_on():
            self.step(strategy)

    def step(self, strategy: Strategy) -> None:
        self.commit(self.probe(*self._ask(strategy)))

    def probe(self, move: Move, thinking: int = 0, lookaheads: int = 0) -> Outcome:
        """What a move on the current subproblem gives, without making it. `thinking` is the work of choosing it."""
        parent, budget = self._open[-1], self._budget
        work, subproblems = work_done() - thinking, budget.subproblems
        budget.allow(parent.problem.subproblems_in(parent, move))
        children, witness = parent.problem.apply(parent, move, budget.deadline)
        return self._judged(parent, move, children, work, subproblems, lookaheads, witness)

    def commit(self, outcome: Outcome, next_side: int | None = None) -> None:
        """Make a move that was probed. The child on `next_side` comes next; by default the worse one."""
        if outcome.parent is not self._open[-1]:
            raise ValueError("this outcome is not of the current subproblem")
        self._open.pop()
        self._record(outcome, next_side)

    def adopt(self, subproblem: Subproblem) -> None:
        """Take on a subproblem that is already bounded."""
        status = self._status(subproblem)
        if status is None:
            self._push(subproblem)
        elif isinstance(status, Witness):
            self.witness = status
        else:
            self.undecided += not status

    def give_away(self) -> Subproblem:
        """Remove the subproblem that has waited longest, for another search to adopt."""
        return self._open.popleft()

    def _ask(self, strategy: Strategy) -> tuple[Move, int, int]:
        """The move for the current subproblem, with the work and the lookaheads that choosing it took."""
        current, meter = self._open[-1], METER.readings
        work, lookaheads = meter[WORK], meter[LOOKAHEAD]
        try:
            move = (strategy if current.idle < MOST_IDLE_MOVES else plain_split)(current)
        except OverflowError as error:  # one of the bounds gives `unknown`, but this one is a fault of the strategy
            raise ArithmeticError(f"the strategy overflowed: {error}") from error
        return move, meter[WORK] - work, meter[LOOKAHEAD] - lookaheads

    def _judged(
        self,
        parent: Subproblem,
        move: Move,
        children: Children,
        work: int,
        subproblems: int,
        lookaheads: int,
        witness: Witness | None = None,
    ) -> Outcome:
        """Settle the children that have no candidate. `work` and `subproblems` are the counts before the move."""
        spend(CALL, PYTHON_IN_A_MOVE)
        continues, undecided = [], 0
        for child in children:
            status = self._status(child)
            continues.append(status is None)
            if status is False:
                undecided += 1
            elif witness is None and isinstance(status, Witness):
                witness = status
        if witness is None and True in continues:
            worse = children[0] if children[0].bound < children[-1].bound else children[-1]
            witness = worse.problem.look_for_witness(worse, self.moves)
        work, subproblems = work_done() - work, self._budget.subproblems - subproblems
        return Outcome(parent, move, children, tuple(continues), work, witness, undecided, subproblems, lookaheads)

    def _record(self, outcome: Outcome, next_side: int | None = None) -> None:
        _, _, children, continues, work, witness, undecided, subproblems, lookaheads = outcome
        self.moves += 1
        self.subproblems += subproblems
        self.work += work
        self.lookaheads += lookaheads
        self.undecided += undecided
        self.witness = self.witness or witness
        if len(children) == 2:
            first = int(children[1].bound < children[0].bound) if next_side is None else next_side
            sides: Iterable[int] = 1 - first, first
        else:
            sides = range(len(children))
        for side in sides:
            if continues[side]:
                self._push(children[side])
        for watch in self.watchers:
            watch(outcome)

    def _status(self, subproblem: Subproblem) -> Witness | bool | None:
        """None if it needs a move; else as `Problem.decide`."""
        if subproblem.bound > 0:
            return True
        if subproblem.is_divisible:
            return None
        status = subproblem.problem.decide(subproblem, self._budget)
        for other in subproblem.others:  # none of them has a candidate either
            if (
                not isinstance(status, Witness)
                and (next_status := other.problem.decide(other, self._budget)) is not True
            ):
                status = next_status
        return status

    def _push(self, subproblem: Subproblem) -> None:
        # A child shares its memory with its sibling.
        if 2 * subproblem.state.nbytes * len(self._open) > self._queue_bytes:
            self.undecided += 1
            self._budget.reason = reasons.QUEUE
        else:
            self._open.append(subproblem)
