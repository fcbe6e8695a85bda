"""Features from a linear model of the network, in which each activation is its chord at the root.

The model gives each neuron a fixed row of slopes, made on first use. A child's bound is then estimated from that one
row, where FSB's lookahead needs a pass through all earlier layers.
"""

import math

import numpy as np

from rsb.bounds.kernel import (
    Dual,
    Folded,
    activation,
    charge_pass,
    intercepts,
    is_curved,
    split_points,
    splittable,
    unpack,
)
from rsb.compiled import (
    VECTOR,
    WIDTH,
    WORK,
    Lanes,
    Pointer,
    Workspace,
    add_row,
    add_rows,
    borrow,
    charge,
    clear,
    copy,
    inlined,
    kernel,
    linked,
    load,
    maximum,
    pointer,
    routine,
    splat,
    store,
    swap,
    total,
    where,
)
from rsb.search.engine import Node, dual_of, gap_of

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

LINEAR_FEATURE_NAMES = (
    "intercept", "error", "promise", "intercept_to_best", "error_to_best", "promise_to_best",
    "near_gain", "near_part_gain", "near_loss", "near_part_loss", "near_loss_to_intercept",
    "far_gain", "far_part_gain", "far_loss", "far_part_loss", "far_loss_to_intercept",
    "near_share", "mean_offset", "corner_offset", "reach", "layer", "multiplier",
    "root_intercept", "intercept_growth", "overlap", "square_overlap", "push", "earlier", "later", "linear_share",
    "bend", "is_sigmoid", "sigmoid_offset", "sigmoid_width",
    "all_intercepts", "all_errors", "all_multipliers", "all_excess", "gap_left", "intercepts_left", "spread",
)  # fmt: skip
ESTIMATE_NAMES = (  # these take passes over the network, which cost more than a split until the rows are made
    "promise", "promise_to_best", *LINEAR_FEATURE_NAMES[6:16], "overlap", "square_overlap", "push", "earlier", "later",
    "linear_share",
)  # fmt: skip
F = np.float32

_RANKED = 3
_SHARED = LINEAR_FEATURE_NAMES.index("all_intercepts")  # from here on, all rows are alike
_COUNT = len(LINEAR_FEATURE_NAMES)
_PART = 0.3  # of the full change of slope


@inlined
def _chord(folded: Folded, unsplit: Dual, j: int) -> Lanes:
    slope = load(unsplit.high_slope, j)
    return (slope + load(unsplit.low_slope, j)) * 0.5 if is_curved(folded, j) else slope


@routine
def _make_row(folded: Folded, unsplit: Dual, neuron: int, row: Pointer) -> None:
    """The slopes of a neuron's z in the variables. Then how far each other z moves, in its own widths, when the
    inputs move this one by its width along those slopes."""
    inputs, n = folded.inputs, folded.neurons
    pulls, squares = pointer(row, inputs + n), splat(F(0))
    clear(row, inputs + 2 * n)
    add_row(folded.rows, neuron, F(1), row)
    for j in range(neuron - neuron % WIDTH - WIDTH, -1, -WIDTH):
        add_rows(folded.rows, j, load(row, inputs + j) * _chord(folded, unsplit, j), row, unsplit.meter)
    for i in range(0, inputs, WIDTH):
        add_rows(folded.columns, i, load(row, i), pulls, unsplit.meter)
        squares += load(row, i) * load(row, i)
    scale = folded.width[neuron] / max(total(squares), F(1e-30))
    for j in range(0, n, WIDTH):
        add_rows(folded.columns, inputs + j, load(pulls, j) * _chord(folded, unsplit, j), pulls, unsplit.meter)
        store(pulls, j, load(pulls, j) * scale / load(folded.width, j))
    pulls[neuron] = 0


@routine
def _losses(folded: Folded, dual: Dual, slopes: Pointer, prices: Pointer, near: float, far: float) -> tuple[float, ...]:
    """What the bound loses to coefficients that change sign when λ moves by `near` or `far`, in full and in part."""
    near_full = near_part = far_full = far_part = size = splat(F(0))
    for i in range(0, folded.inputs + folded.neurons, WIDTH):
        coefficient, slope, price = load(dual.coefficient, i), load(slopes, i), load(prices, i)
        room, against = abs(coefficient), where(coefficient > 0, -1, 1) * slope
        near_full += price * maximum(against * F(near) - room, 0)
        near_part += price * maximum(against * F(near * _PART) - room, 0)
        far_full += price * maximum(against * F(far) - room, 0)
        far_part += price * maximum(against * F(far * _PART) - room, 0)
        if i < folded.inputs:
            size += abs(slope)
    return total(near_full), total(near_part), total(far_full), total(far_part), total(size)


@routine
def _company(
    folded: Folded, pulls: Pointer, stakes: Pointer, leanings: Pointer, layer_position: np.ndarray, neuron: int
) -> tuple[float, ...]:
    """Sums over the other intercepts: by this neuron's pull on them, and in the layers before and after it."""
    overlap = square_overlap = push = earlier = later = splat(F(0))
    for j in range(0, folded.neurons, WIDTH):
        pull, stake, layer = load(pulls, j), load(stakes, j), load(layer_position, j)
        overlap += abs(pull) * stake
        square_overlap += pull * pull * stake
        push += pull * load(leanings, j)
        earlier += where(layer < layer_position[neuron], stake, 0)
        later += where(layer > layer_position[neuron], stake, 0)
    return total(overlap), total(square_overlap), total(push), total(earlier), total(later)


@routine
def _prepare(
    folded: Folded, dual: Dual, root: Dual, stakes: Pointer, prices: Pointer, leanings: Pointer, root_stakes: Pointer
) -> tuple[float, float]:
    """Fill three arrays, and return the sums of the squared intercepts and of the root's intercepts."""
    squares = at_root = splat(F(0))
    for i in range(0, folded.inputs, WIDTH):
        store(prices, i, 2)  # an input whose coefficient changes sign crosses [-1, 1]
    for j in range(0, folded.neurons, WIDTH):
        z, stake, at = load(dual.mean_z, j), load(stakes, j), split_points(folded, dual, j)
        between = (load(dual.high_slope, j) - load(dual.low_slope, j)) * z + load(dual.high_shift, j)
        store(prices, folded.inputs + j, maximum(between - load(dual.low_shift, j), 0))
        end = where(z > at, load(dual.upper, j), load(dual.lower, j))
        store(leanings, j, where(stake > 0, stake * load(folded.width, j) / (at - end), 0))
        root_stake = where(splittable(folded, root, j), maximum(intercepts(folded, root, j), 0), 0)
        store(root_stakes, j, root_stake)
        squares += stake * stake
        at_root += root_stake
    return total(squares), total(at_root)


@kernel
def describe_linearly(
    settings: Shortlisting, node: Node, neurons: np.ndarray, omega: np.ndarray, features: np.ndarray, space: Workspace
) -> int:
    return describe_splits(settings, node, True, neurons, omega, features, space)


@linked
def describe_splits(
    settings: Shortlisting, node: Node, estimates: bool, neurons: np.ndarray, omega: np.ndarray, features: np.ndarray,
    space: Workspace,
) -> int:  # fmt: skip
    """Without `estimates`, the features that need the model stay zero. Returns the number of rows written."""
    question, model, bound = node.question, node.question.slope_rows, node.bound
    folded, layer_position = question.frame.folded, question.frame.layer_position  # cuts come last in the state
    n, variables, per_gap = folded.neurons, folded.inputs + folded.neurons, 1 / gap_of(node)
    dual, ranking = dual_of(node, space), pointer(borrow(space, 6 * n + variables, np.float32), 0)
    rows, made, spare_row = model.rows, model.made, pointer(borrow(space, variables + n, np.float32), 0)
    stakes, errors, pressures = pointer(ranking, n), pointer(ranking, 2 * n), pointer(ranking, 3 * n)
    leanings, root_stakes, prices = pointer(ranking, 4 * n), pointer(ranking, 5 * n), pointer(ranking, 6 * n)
    sums = survey(folded, dual, stakes, errors, pressures)
    squares, at_root = _prepare(
        folded, dual, unpack(folded, pointer(question.root_state, 0), dual.meter), stakes, prices, leanings, root_stakes
    )
    _, count = choose_rows(settings, folded, dual, question.frame.own_bias, ranking, errors, neurons)
    charge(dual.meter, VECTOR, 20 * count)
    charge_pass(folded, dual.meter, 3 + count * estimates, 8 * count * estimates)
    per_stake, root_best = 1 / (sums[0] + 1e-30), F(1e-30)
    for k in range(count):
        root_best = max(root_best, root_stakes[neurons[k]])

    for k in range(count):
        j, row = neurons[k], pointer(features, k * features.shape[1])
        slopes = spare_row
        if j < len(made) and made[j] == space.epoch:
            slopes = pointer(rows, j * rows.shape[1])
        elif estimates:
            before = dual.meter[WORK]
            _make_row(folded, unpack(folded, pointer(question.prepared, 0), dual.meter), j, slopes)
            if j < len(made) and swap(pointer(model.paid, j), space.epoch) == space.epoch:
                dual.meter[WORK] = before
            if j < len(made):  # threads that meet here write the same numbers
                copy(slopes, pointer(rows, j * rows.shape[1]), rows.shape[1])
                swap(pointer(made, j), space.epoch)

        lane, first = j % WIDTH, j - j % WIDTH
        lower, upper, stake, a = dual.lower[j], dual.upper[j], stakes[j], dual.coefficient[folded.inputs + j]
        width, points = upper - lower, split_points(folded, dual, first)
        at, middle = points[lane], activation(folded, first, points)[lane]
        bottom, top = (
            activation(folded, first, load(dual.lower, first))[lane],
            activation(folded, first, load(dual.upper, first))[lane],
        )
        slope = dual.low_slope[j] if a >= 0 else dual.high_slope[j]
        turns = a * ((top - middle) / (upper - at) - slope), a * ((middle - bottom) / (at - lower) - slope)
        near = int(dual.mean_z[j] < at)
        towards_near, narrowed = (1 - 2 * near) / width, width / folded.width[j]
        if estimates:
            losses, promise = _losses(folded, dual, slopes, prices, turns[near], turns[1 - near]), 1.0
            for far in range(2):
                rise, loss, part_loss = turns[near ^ far] * (dual.z[j] - at), losses[2 * far], losses[2 * far + 1]
                gain, part_gain = (stake + rise - loss) * per_gap, (stake + _PART * rise - part_loss) * per_gap
                promise *= within(max(gain, part_gain), 0.0, 1.0) + OMEGA_FLOOR
                row[6 + 5 * far], row[7 + 5 * far] = signed(gain), signed(part_gain)
                row[8 + 5 * far], row[9 + 5 * far] = magnitude(loss * per_gap), magnitude(10 * part_loss * per_gap)
                row[10 + 5 * far] = magnitude(loss / (stake + 1e-30))
            overlap, square_overlap, push, earlier, later = _company(
                folded, pointer(slopes, variables), stakes, leanings, layer_position, j
            )
            row[2], row[29] = magnitude(math.sqrt(promise)), 4 * losses[4] / width - 1
            row[24], row[25] = 4 * overlap * per_stake - 1, magnitude(square_overlap * per_gap)
            row[26] = signed(0.03 * push * (1 - 2 * near) * narrowed * per_gap)
            row[27], row[28] = 2 * earlier * per_stake - 1, 2 * later * per_stake - 1

        omega[k] = within(stake * per_gap + OMEGA_FLOOR, OMEGA_FLOOR, OMEGA_CEILING)
        row[0], row[1] = magnitude(stake * per_gap), magnitude(errors[j] * per_gap)
        row[16] = 4 * ((lower if near else upper) - at) * towards_near - 2
        row[17], row[18] = signed((dual.mean_z[j] - at) * towards_near), signed((dual.z[j] - at) * towards_near)
        row[19] = magnitude(reach(folded, j, pressures) * (top - bottom) * per_gap)
        row[20], row[21] = 2 * layer_position[j] - 1, magnitude(abs(dual.beta[j]) * width * per_gap) / 2
        row[22] = magnitude(root_stakes[j] / root_best)
        row[23] = within(math.log(F((stake + 1e-20) / (root_stakes[j] + 1e-20))), -2.0, 2.0)
        row[30] = 8 * stake / (abs(a) * (top - bottom) + 1e-30) - 2
        if is_curved(folded, j):
            row[31], row[32], row[33] = 1, abs(at) / 3, math.log(width) / 2
        for column in range(_SHARED, _COUNT if k else 0):
            row[column] = features[0, column]
        if k == 0:
            for index in range(len(sums)):
                row[_SHARED + index] = magnitude(sums[index] * per_gap)
            row[38], row[39] = magnitude(bound / min(question.root_bound, -1e-30)), 2 * sums[0] / (at_root + 1e-30) - 1
            row[40] = math.log(sums[0] * sums[0] / (squares + 1e-30) + 1) / 2 - 1
    finish(features, count, _RANKED)
    return count
