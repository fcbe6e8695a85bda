"""Depth-first branch and bound, one split at a time. The verifier and the environment both drive this object."""

from collections import deque
from collections.abc import Iterable
from copy import copy
from typing import NamedTuple

from rsb.formats import Witness
from rsb.support import NEVER, Deadline

from .problem import Subproblem

QUEUE_BYTES = 1 << 29


class Outcome(NamedTuple):
    """What splitting the current subproblem gives."""

    children: tuple[Subproblem, Subproblem]
    continues: tuple[bool, bool]  # true for a child that has to be split in turn
    witness: Witness | None
    undecided: int  # children that can be neither split nor settled


class Search:
    """The order of the search changes neither the tree nor, if there is no counterexample, its size."""

    def __init__(self, roots: Iterable[Subproblem], deadline: Deadline = NEVER, queue_bytes: int = QUEUE_BYTES) -> None:
        self.subproblems = 0  # bounded so far, two for each split; roots are not counted
        self.lookaheads = 0
        self.undecided = 0
        self.witness: Witness | None = None
        self._deadline, self._queue_bytes = deadline, queue_bytes
        self._open: deque[Subproblem] = deque()
        for root in sorted(roots, key=lambda root: -root.bound):
            self.adopt(root)

    @property
    def finished(self) -> bool:
        return self.witness is not None or not self._open

    @property
    def current(self) -> Subproblem:
        """The subproblem to split next. It is open and has a candidate."""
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

    def probe(self, choice: int) -> Outcome:
        """Bound both children of a candidate without making the split."""
        parent = self._open[-1]
        problem = parent.problem
        children = first, second = problem.split(parent, choice)
        statuses = self._status(first), self._status(second)
        witness = next((status for status in statuses if isinstance(status, Witness)), None)
        continues = statuses[0] is None, statuses[1] is None
        if witness is None and (continues[0] or continues[1]):
            witness = problem.look_for_witness(first if first.bound < second.bound else second, self.subproblems // 2)
        return Outcome(children, continues, witness, (statuses[0] is False) + (statuses[1] is False))

    def commit(self, outcome: Outcome, next_side: int | None = None) -> None:
        """Make a split that was probed. The child on `next_side` comes next; by default the worse one."""
        self.lookaheads += self._open.pop().lookaheads
        self.subproblems += 2
        self.undecided += outcome.undecided
        self.witness = self.witness or outcome.witness
        if next_side is None:
            next_side = int(outcome.children[1].bound < outcome.children[0].bound)
        for side in (1 - next_side, next_side):
            if outcome.continues[side]:
                self._push(outcome.children[side])

    def split(self, choice: int) -> Outcome:
        outcome = self.probe(choice)
        self.commit(outcome)
        return outcome

    def adopt(self, subproblem: Subproblem) -> None:
        """Take on a subproblem that is already bounded."""
        status = self._status(subproblem)
        if status is None:
            self._push(subproblem)
        elif isinstance(status, Witness):
            self.witness = status
        else:
            self.undecided += not status

    def take(self) -> Subproblem:
        """Remove the current subproblem, for a caller that splits it and brings back its children."""
        return self._open.pop()

    def give_away(self) -> Subproblem:
        """Remove the subproblem that has waited longest, for another search to adopt."""
        return self._open.popleft()

    def _status(self, subproblem: Subproblem) -> Witness | bool | None:
        """None if it must be split; else as `Problem.decide`."""
        if subproblem.bound > 0:
            return True
        if subproblem.problem.has_candidate(subproblem):
            return None
        return subproblem.problem.decide(subproblem, self._deadline)

    def _push(self, subproblem: Subproblem) -> None:
        # A child shares its memory with its sibling.
        if 2 * subproblem.state.nbytes * len(self._open) > self._queue_bytes:
            self.undecided += 1
        else:
            self._open.append(subproblem)
