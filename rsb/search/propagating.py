"""The move `Propagate`."""

import numpy as np

from rsb.bounds.kernel import bound_again, view
from rsb.bounds.narrowing import EMPTY
from rsb.bounds.propagation import propagate
from rsb.compiled import CALL, spend
from rsb.formats import Witness

from .dual_problem import DualProblem
from .moves import Propagate
from .problem import Subproblem

_NEAR_AN_END = 0.999  # in folded inputs


def propagate_intervals(twin: DualProblem, state: np.ndarray) -> float:
    """Narrow a new state and the twin's box in place, and return the bound."""
    twin.own_box()
    spend(CALL, 8)
    if not propagate(twin.folded, twin.objective, state, twin.relaxation.folded.neurons):
        return EMPTY
    weights = view(twin.folded, state).weight[: len(twin.objective.bias)].copy()
    spend(CALL, 8)
    return bound_again(twin.folded, twin.objective, twin.scratch, state, weights)  # fits the lines first


def forced_corner(problem: DualProblem, subproblem: Subproblem) -> Witness | None:
    """Where propagation has pinned every input to an end, try that very corner: rounding blurs the box around it."""
    if not (subproblem.last and type(subproblem.last.move) is Propagate):
        return None
    free, region = problem.relaxation.free_inputs, problem.relaxation.region
    least, most = problem.folded.box.reshape(2, -1)[:, : len(free)]
    spend(CALL, 3)
    if not ((least > _NEAR_AN_END) | (most < -_NEAR_AN_END)).all():
        return None
    corner = region.lower.copy()
    corner[free[least > 0]] = region.upper[free[least > 0]]
    return problem.case.replay(corner)
