"""The best bound that a small relaxation can give, by linear programming.

Gradient steps never come within a small margin of it.
"""

import numpy as np
from scipy.sparse import csr_array

from rsb.bounds.kernel import Dual, Folded, Objective, certify, view
from rsb.compiled import METER, WIDTH, blocks, workspace
from rsb.operators import OPERATORS

from . import certifying, engine
from .highs import minimised
from .problem import Subproblem

_PENALTY = 1e4  # for leaving an interval; so every programme is feasible, and an empty subproblem gets a large bound


def solved(subproblem: Subproblem) -> Subproblem:
    """A copy with the best multipliers. If the solver fails, it keeps its own."""
    problem, folded = subproblem.problem, subproblem.folded
    node, objective = problem.copy_of(subproblem), problem.frame_of(subproblem.node).objective
    dual = view(folded, state := node.state)
    is_relu = np.repeat(np.array([OPERATORS[kind].is_rectifier for kind in folded.kind], bool), WIDTH)
    if (optimum := _optimum(folded, objective, dual, is_relu)) is None:
        return problem.subproblem(node)
    multipliers, weights = optimum
    coefficient = np.zeros(folded.inputs + folded.neurons)
    best = certify.call(folded, objective, state, multipliers, weights, coefficient, METER.counts)
    if best > 0:
        node.bound = best
        certifying.note_closing(subproblem, weights, multipliers)
    if best > 0 or not best > subproblem.bound:
        return problem.subproblem(node)
    pull = coefficient[folded.inputs :]
    turned = is_relu & (dual.lower < 0) & (dual.upper > 0) & (pull > 0)
    dual.low_slope[turned] = (multipliers[turned] / pull[turned]).clip(0, 1)
    dual.beta[:] = multipliers - pull * np.where(pull >= 0, dual.low_slope, dual.high_slope)
    engine.bound_anew.call(node, (weights / weights.sum()).astype(np.float32), 0, 0.0, workspace())
    if node.bound > 0:
        certifying.note_closing(subproblem, dual.weight[: len(weights)], dual.multiplier)
    return problem.subproblem(node)


def _optimum(
    folded: Folded, objective: Objective, dual: Dual, is_relu: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The multipliers of the neurons, and the weights of the objective's rows.

    It minimises t + penalty·e, where each objective row is at most t and each neuron is within e of its relaxation.
    """
    d, n, count = folded.inputs, folded.neurons, len(objective.bias)
    lower, upper = dual.lower.astype(float), dual.upper.astype(float)
    rows, outputs, ones = blocks.densify(folded.exact_rows, d + n), np.eye(n, d + n, d), np.ones(n)
    is_on, is_off = is_relu & (upper > 0), is_relu & (upper <= 0)
    chord = np.where(lower < 0, upper.clip(0) / np.maximum(upper - lower, 1e-300), 1)
    low_slope, low_shift = np.where(is_relu, 1, dual.low_slope), np.where(is_relu, 0, dual.low_shift)
    high_slope = np.where(is_relu, chord, dual.high_slope)
    high_shift = np.where(is_relu, -chord * np.minimum(lower, 0), dual.high_shift)

    # Four rows for each neuron, each of the form on_z·z + on_h·h <= limit.
    on_z = np.concatenate([ones, -ones, low_slope, -high_slope])
    on_h, limits = np.repeat([0, 0, -1, 1], n), np.concatenate([upper, -lower, -low_shift, high_shift])
    is_real = rows.any(axis=1) | (lower < upper) | (folded.exact_bias != 0)
    used = np.flatnonzero(np.concatenate([is_real, is_real, is_real & ~is_off, is_real & ~is_off]))
    on_z, on_h, owner = on_z[used], on_h[used], used % max(n, 1)
    body = np.vstack([objective.exact_rows, on_z[:, None] * rows[owner] + on_h[:, None] * outputs[owner]])
    limits = np.concatenate([-objective.bias, limits[used] - on_z * folded.exact_bias[owner]])
    limits += folded.is_rounded * np.concatenate([objective.error, np.abs(on_z) * folded.error[owner]])
    sizes = np.abs(body).max(axis=1, initial=1e-100)
    sizes[:count] = sizes[:count].max()
    is_aim = np.arange(len(body)) < count
    matrix = np.column_stack([body / sizes[:, None], -1.0 * is_aim, -1.0 * ~is_aim])
    least = np.concatenate([folded.box[:d], np.where(is_relu, 0, -np.inf), [-np.inf, 0]])
    most = np.concatenate([folded.box[d:], np.where(is_on | ~is_relu, np.inf, 0), [np.inf, np.inf]])
    if not (np.isfinite(matrix).all() and np.isfinite(limits).all()):
        return None

    cost, ends = np.append(np.zeros(d + n), [1, _PENALTY]), (np.full(len(body), -np.inf), limits / sizes)
    if not (best := minimised(cost, (least, most), csr_array(matrix), ends, simplex_iteration_limit=20 * len(body))):
        return None
    prices = np.maximum(best[1], 0) * sizes[0] / sizes
    multipliers = np.bincount(owner, prices[count:] * on_z, n).astype(float)
    return (multipliers, prices[:count]) if prices[:count].any() else None
