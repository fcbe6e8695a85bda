"""The move `Cut`."""

import numpy as np

from rsb.bounds.kernel import BETA_STEP, Dual, Folded, view
from rsb.bounds.narrowing import Constraints, average_point, facets_at, resized, restart
from rsb.compiled import CUT, WIDTH, spend
from rsb.operators import OPERATORS

from .dual_problem import DualProblem
from .moves import Cut
from .tightening import MOST_PATH_BYTES

_AVERAGED, _AVERAGING_PACE = 10, 0.3  # iterations, and their step, that give the point to cut off
_LEAST_VIOLATION = 1e-3  # of the neuron's upper end
_MULTIPLIER_STEP = 0.35  # of the neuron's stake
CUT_PACE = 0.6
_LEAST_SHARE = 0.2  # of the multipliers of its neuron's cuts, for a cut to be kept
_IS_RECTIFIER = np.array([known.is_rectifier for known in OPERATORS])


def add_cuts(twin: DualProblem, state: np.ndarray, bound: float, move: Cut) -> tuple[np.ndarray, float]:
    """The new state and its bound. They stay as they are if no cut is found."""
    folded, n = twin.folded, twin.relaxation.folded.neurons
    dual, is_relu = view(folded, state), np.repeat(_IS_RECTIFIER[folded.kind], WIDTH)
    stake = (dual.held - dual.coefficient[folded.inputs :])[:n]  # what the bound gains as an output is held down
    neurons = np.flatnonzero((is_relu & (dual.lower < 0) & (dual.upper > 0))[:n] & (stake > 0))
    if not len(neurons) or twin.path_bytes > MOST_PATH_BYTES:
        return state, bound
    least, most = _ranges(folded, dual)
    point = average_point(folded, twin.objective, state, _AVERAGED, _AVERAGING_PACE)
    facets = facets_at(folded, neurons, least, most, point.clip(least, most))
    promise = np.where(facets.violation > _LEAST_VIOLATION * dual.upper[neurons], facets.violation * stake[neurons], 0)
    chosen = np.argsort(-promise, kind="stable")[: min(move.count, np.count_nonzero(promise > 0))]
    if not len(chosen):
        return state, bound
    chosen.sort()  # neighbours read the same variables

    stakes = np.abs(stake) * folded.width[:n]
    width = BETA_STEP * stakes[stakes > 0].mean() / (_MULTIPLIER_STEP * stake[neurons])
    new = Constraints(facets.rows, facets.bias, facets.size, width, neurons).take(chosen)
    owners = twin.cuts.owner
    kept = np.flatnonzero((dual.beta[n : n + len(owners)] > _LEAST_SHARE * dual.held[owners]) | (owners < 0))
    twin.set_cuts(twin.cuts.take(kept).joined(new))
    spend(CUT, len(chosen))

    rows = len(twin.objective.bias)
    wider = resized(state, folded, twin.folded, n, rows)
    own = view(twin.folded, wider)
    own.lower[n : n + len(twin.cuts.bias)], own.beta[n : n + len(kept)] = -1.001 * twin.cuts.size, dual.beta[n + kept]
    weights = dual.weight[:rows].copy()
    return wider, restart.call(
        twin.folded, twin.objective, twin.scratch, wider, weights, int(move.iterations), CUT_PACE
    )


def _ranges(folded: Folded, dual: Dual) -> tuple[np.ndarray, np.ndarray]:
    """Of every variable, in float64 and rounded outward."""
    ends = np.array([dual.lower, dual.upper], float)
    for kind in set(folded.kind.tolist()):
        ends = np.where(
            np.repeat(folded.kind == kind, WIDTH),
            OPERATORS[kind].image(dual.lower.astype(float), dual.upper.astype(float)),
            ends,
        )
    ends += 2.0**-50 * np.abs(ends) * [[-1], [1]]
    least, most = np.hstack([folded.box.reshape(2, -1), ends])
    return least, most
