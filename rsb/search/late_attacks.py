"""Ever stronger attacks during a long search. They are due by counted work, not by the clock, so a run repeats."""

from rsb.attack import attack
from rsb.formats import Case, Witness
from rsb.support import Deadline

from .input_problem import InputProblem
from .neuron_problem import NeuronProblem
from .problem import Subproblem
from .root import goals_of

# Work is counted in folded weights, of which a subproblem reads each about once.
_WORK_OF_A_SUBPROBLEM = 20_000  # besides its weights
_WORK_OF_A_BOX = 5  # in subproblems of neuron splitting
_WORK_OF_AN_ATTACK = 120  # at level 1, for each weight of the network
_FEWEST_WEIGHTS = 100_000  # a smaller network gets more rounds in the same level
_SEARCH_TO_ATTACK = 10


class LateAttacks:
    def __init__(self, case: Case, roots: list[Subproblem], deadline: Deadline) -> None:
        self._case, self._goals, self._deadline = case, goals_of(roots), deadline
        problem = roots[0].problem
        assert isinstance(problem, NeuronProblem | InputProblem)
        self._split_work = 2 * (len(problem.folded.rows.values) + _WORK_OF_A_SUBPROBLEM)
        self._split_work *= _WORK_OF_A_BOX if isinstance(problem, InputProblem) else 1
        weights = max(sum(layer.weight.nnz for layer in case.network.layers), _FEWEST_WEIGHTS)
        self._work, self._level, self._due = 0, 1, 3 * _SEARCH_TO_ATTACK * _WORK_OF_AN_ATTACK * weights

    def count_split(self) -> int:
        """The level of the attack that is now due, or 0."""
        self._work += self._split_work
        if self._work < self._due:
            return 0
        self._work, self._level, self._due = 0, self._level + 1, 3 * self._due
        return self._level

    def run(self, level: int) -> Witness | None:
        return attack(self._case, self._goals, level, self._deadline, seed=1)
