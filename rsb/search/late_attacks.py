"""Ever stronger attacks during a long search. They are due by counted work, not by the clock, so a run repeats."""

import threading

from rsb.attack import attack
from rsb.formats import Case, Witness
from rsb.support import Deadline

from .problem import Subproblem, goals_of

_WORK_BEFORE_THE_FIRST = 36_000  # for each weight of the network; about ten times that of the attack
_FEWEST_WEIGHTS = 100_000  # a smaller network gets more rounds in the same level
_LATER_ON_BOXES = 5  # which try points of their own


class LateAttacks:
    def __init__(self, case: Case, roots: list[Subproblem], deadline: Deadline) -> None:
        self._case, self._goals, self._deadline = case, list(dict.fromkeys(goals_of(roots))), deadline
        self._interval = _WORK_BEFORE_THE_FIRST * max(case.network.weights, _FEWEST_WEIGHTS)
        self._interval *= _LATER_ON_BOXES if roots[0].problem.splits == "inputs" else 1
        self._lock, self._level = threading.Lock(), 1
        self.left = self._interval  # of the moves' work, until the next is due

    def after(self, work: int) -> range:
        """The levels that are due once moves have done so much more."""
        with self._lock:
            first, self.left = self._level + 1, self.left - work
            while self.left <= 0:
                self._level, self._interval = self._level + 1, 3 * self._interval
                self.left += self._interval
            return range(first, self._level + 1)

    def run(self, level: int) -> Witness | None:
        return attack(self._case, self._goals, level, self._deadline, seed=1)
