"""Ever stronger attacks during a long search. They are due by counted work, not by the clock, so a run repeats."""

import threading

from rsb.attack import attack
from rsb.formats import Case, Witness
from rsb.support import Deadline

from .neuron_problem import goals_of
from .problem import Outcome, Problem, Subproblem

# This schedule counts in folded weights, of which a subproblem reads each about once.
_WORK_OF_A_SUBPROBLEM = 20_000  # besides its weights
_WORK_OF_AN_ATTACK = 120  # at level 1, for each weight of the network
_FEWEST_WEIGHTS = 100_000  # a smaller network gets more rounds in the same level
_SEARCH_TO_ATTACK = 10
_WORK_OF_A_WEIGHT = 10  # on the meter, which a strategy's moves are counted by
_ENDLESS = 1 << 62


class LateAttacks:
    def __init__(self, case: Case, roots: list[Subproblem], deadline: Deadline) -> None:
        self._case, self._goals, self._deadline = case, list(dict.fromkeys(goals_of(roots))), deadline
        problem, self._lock = roots[0].problem, threading.Lock()
        self._split_work = 2 * (len(problem.folded.rows.values) + _WORK_OF_A_SUBPROBLEM)
        self._split_work *= problem.weight_of_a_split
        self._price = _WORK_OF_A_WEIGHT * problem.weight_of_a_split  # boxes try points of their own
        weights = max(case.network.weights, _FEWEST_WEIGHTS)
        self._work, self._level, self._due = 0, 1, 3 * _SEARCH_TO_ATTACK * _WORK_OF_AN_ATTACK * weights

    def outlook(self, problem: Problem) -> tuple[int, int, int]:
        """The count that is left until an attack. `count_of` is the second number plus the work over the third."""
        left = min(self._due - self._work, _ENDLESS)
        return (left, self._split_work, _ENDLESS) if problem.rules is None else (left, 0, self._price)

    def count_of(self, outcome: Outcome) -> int:
        return self._split_work if outcome.parent.problem.rules is None else outcome.work // self._price

    def add(self, count: int) -> int:
        """The level of the attack that is due after moves of this count, or 0."""
        with self._lock:
            self._work += count
            if self._work < self._due:
                return 0
            self._work, self._level, self._due = 0, self._level + 1, 3 * self._due
            return self._level

    def run(self, level: int) -> Witness | None:
        return attack(self._case, self._goals, level, self._deadline, seed=1)
