"""The schedule's part for the moves that serve all goals at once: what a rebound would spare, and what each costs."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from rsb.compiled import BLOCK, PRICES, ROW
from rsb.formats import Network
from rsb.search import Subproblem, plain_split
from rsb.search.engine import REBOUND

from .forecasts import MOST_DOUBLINGS, Model, first_split_work, pass_work, splits_left

LAST_REBOUND = 256  # leaves
_DIVE = 8  # splits
_FOR_A_LEAF, _FOR_CURVES, _FOR_A_BLOCK = 6.5, 4.0, 1e4  # fitted to the rebounds of the varied instances
_FEWEST_LAYERS = 4  # of a deep network


class Outlook:
    """Of a subproblem in the opening."""

    def __init__(self, subproblem: Subproblem, model: Model) -> None:
        self._subproblem, self._model, problem = subproblem, model, subproblem.problem
        self.left = np.array([splits_left(goal) for goal in (subproblem, *subproblem.others)])
        self.one_pass = pass_work(problem.folded)
        self.split_work = first_split_work(model, self.one_pass)
        self.later_share = 1 - problem.relaxation.layer_start[1] / problem.folded.neurons  # the first layer is exact
        # The loose intervals of a deep network of ReLUs can make splits give far less than their intercepts.
        self.is_deep = problem.question.layers >= _FEWEST_LAYERS and not problem.question.has_curves
        self._folding = _FOR_A_BLOCK * len(problem.folded.rows.column)

    def trees(self, stretch: float = 1) -> np.ndarray:
        """The work ahead for each goal, if so many times more splits are left than it seems."""
        return self.split_work * 2 ** np.minimum(self._model.growth * stretch * self.left, MOST_DOUBLINGS)

    def rebound_work(self, leaves: int, iterations: float) -> float:
        """Of a first rebound, to within a factor of about 1.7. Each end's bound reads only the layers before it."""
        return self._passes * (2 + iterations + _FOR_A_LEAF * (leaves - 1)) + self._folding

    @cached_property
    def _passes(self) -> float:
        problem = self._subproblem.problem
        starts = problem.relaxation.layer_start
        before = PRICES[BLOCK] * problem.folded.rows.start[starts[1:-1]].astype(float) + PRICES[ROW] * starts[1:-1]
        return float(before @ (starts[2:] - starts[1:-1])) * (_FOR_CURVES if problem.question.has_curves else 1)

    def next_rebound(self, repeat: float) -> tuple[int, float, float]:
        """With branching: its leaves, and the gain and the work that are expected of it."""
        history = self._subproblem.node.history
        if (leaves := int(history.size[REBOUND])) > 1:
            return 4 * leaves, repeat * history.gain[REBOUND], 3.5 * history.work[REBOUND]
        return 4, self._model.rebound_prior * self.later_share, self.rebound_work(4, 4)

    def saving(self, gain: float, stretch: float = 1) -> float:
        """The work that a rebound with this gain spares."""
        doublings = np.minimum(self._model.rebound_growth * stretch * self.left, MOST_DOUBLINGS)
        return self.split_work * float((2**doublings * (1 - 2 ** (-doublings * gain))).sum())

    @cached_property
    def dive(self) -> float:
        """The depth of the tree below the worst goal, as a few splits that follow the worse child suggest."""
        current = replace(self._subproblem, others=())
        for depth in range(1, _DIVE + 1):
            current = min(current.probe(plain_split(current)).children, key=lambda child: child.bound)
            if not current.needs_a_move:
                return depth
        return _DIVE / max(1 - current.gap / self._subproblem.gap, 1e-3)


def attack_work(network: Network, level: int) -> float:
    """A network with fewer weights gets more rounds in the same level."""
    return 1200 * max(network.weights, 100_000) * 3.0**level
