"""Features from FSB's lookahead, which is one backward pass for each child of each candidate."""

import math

import numpy as np

from rsb.bounds.kernel import (
    Folded,
    Objective,
    activation,
    backward,
    copy_state,
    narrow,
    scores,
    split_points,
    unpack,
)
from rsb.compiled import (
    LOOKAHEAD,
    VECTOR,
    WIDTH,
    Pointer,
    Workspace,
    borrow,
    charge,
    kernel,
    load,
    pointer,
    routine,
)
from rsb.search.engine import Node, dual_of, folded_of, gap_of

from .parts import (
    OMEGA_CEILING,
    OMEGA_FLOOR,
    finish,
    magnitude,
    reach,
    signed,
    survey,
    within,
)
from .shortlist import Shortlisting, choose_rows

FEATURE_NAMES = (
    "omega", "promise", "intercept", "error",
    "omega_to_best", "promise_to_best", "intercept_to_best", "error_to_best",
    "near_gain", "far_gain", "near_half_gain", "far_half_gain", "near_turn", "far_turn",
    "near_share", "mean_offset", "corner_offset", "reach", "layer", "multiplier",
    "all_intercepts", "all_errors", "all_multipliers", "all_excess",
)  # fmt: skip
_RANKED = 4  # the first features, each of which is also given against the best candidate's


@routine
def _look_ahead(
    folded: Folded, objective: Objective, working: Pointer, parent: Pointer, size: int, neuron: int, side: int,
    half_step: bool, meter: Pointer,
) -> tuple[float, float, float]:  # fmt: skip
    """FSB's estimate of a child's bound, the estimate with λ moved half as far, and how far λ moved."""
    copy_state(parent, working, size, meter)
    child = unpack(folded, working, meter)
    before = child.multiplier[neuron]
    narrow(folded, child, neuron, side)
    full = half = backward(folded, objective, child)
    turn = child.multiplier[neuron] - before
    if half_step and turn != 0:
        child.beta[neuron] -= turn / 2
        half = backward(folded, objective, child)
    return full, half, abs(turn)


@kernel
def describe_by_lookahead(
    settings: Shortlisting, node: Node, neurons: np.ndarray, omega: np.ndarray, features: np.ndarray, space: Workspace
) -> int:
    """Return the number of rows written."""
    folded, objective, state, bound = folded_of(node), node.frame.objective, node.state, node.bound
    n, per_gap, half_step = folded.neurons, 1 / gap_of(node), settings.half_step
    parent, working = pointer(state, 0), pointer(borrow(space, len(state), np.float32), 0)
    dual, ranking = dual_of(node, space), pointer(borrow(space, 4 * n, np.float32), 0)
    intercepts, errors, pressures = pointer(ranking, n), pointer(ranking, 2 * n), pointer(ranking, 3 * n)
    sums = survey(folded, dual, intercepts, errors, pressures)
    shortlisted, count = choose_rows(settings, folded, dual, node.frame.own_bias, ranking, errors, neurons)
    charge(dual.meter, VECTOR, 20 * count)
    for k in range(count):
        j, row = neurons[k], pointer(features, k * features.shape[1])
        lower, upper, lane = dual.lower[j], dual.upper[j], j % WIDTH
        width, at = upper - lower, split_points(folded, dual, j - lane)[lane]
        near = int(dual.mean_z[j] < at)
        best_gains, near_gain, far_gain = 1.0, 0.0, 0.0
        for far in range(2):
            full, half, turn = bound, bound, 0.0
            if settings.lookahead and k < shortlisted:
                full, half, turn = _look_ahead(
                    folded, objective, working, parent, len(state), j, near ^ far, half_step, dual.meter
                )
                charge(dual.meter, LOOKAHEAD, 1 + (half_step and turn != 0))
            gain = within((full - bound) * per_gap, -OMEGA_CEILING, OMEGA_CEILING)
            half_gain = within((half - bound) * per_gap, -OMEGA_CEILING, OMEGA_CEILING)
            near_gain, far_gain = far_gain, gain
            best_gains *= within(max(gain, half_gain), 0.0, 1.0) + OMEGA_FLOOR
            row[8 + far], row[10 + far] = signed(gain), signed(half_gain)
            row[12 + far] = magnitude(turn * width * per_gap)
        omega[k] = within(
            scores.reduced(near_gain, far_gain, settings.reduction) + OMEGA_FLOOR, OMEGA_FLOOR, OMEGA_CEILING
        )
        ends = activation(folded, j - lane, load(dual.upper, j - lane)), load(dual.lower, j - lane)
        rise = (ends[0] - activation(folded, j - lane, ends[1]))[lane]
        towards_near = (1 - 2 * near) / width

        row[0] = magnitude(omega[k] - OMEGA_FLOOR)
        if settings.by_upb:
            omega[k] = within(intercepts[j] * per_gap + OMEGA_FLOOR, OMEGA_FLOOR, OMEGA_CEILING)
        row[1] = magnitude(math.sqrt(best_gains))
        row[2] = magnitude(intercepts[j] * per_gap)
        row[3] = magnitude(errors[j] * per_gap)
        row[14] = 4 * ((lower if near else upper) - at) * towards_near - 2
        row[15] = signed((dual.mean_z[j] - at) * towards_near)
        row[16] = signed((dual.z[j] - at) * towards_near)
        row[17] = magnitude(reach(folded, j, pressures) * rise * per_gap)
        row[18] = 2 * node.frame.layer_position[j] - 1
        row[19] = magnitude(abs(dual.beta[j]) * width * per_gap) / 2
        for index in range(len(sums)):
            row[20 + index] = features[0, 20 + index] if k else magnitude(sums[index] * per_gap)

    finish(features, count, _RANKED)
    return count
