"""A backward pass in float64 for both ends of eight rows, one end in each lane.

It is the formula of `kernel.confirm`, so it is its own confirmation. It visits only the rows' cone: the groups of
variables that they depend on.
"""

from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import Folded, kind_at, unpack
from rsb.bounds.narrowing import GROUP, Groups, add_group
from rsb.compiled import (
    EXACT_CURVE,
    PRODUCT,
    STREAM,
    VECTOR,
    WIDTH,
    Blocks,
    Confined,
    Lanes,
    Pointer,
    charge,
    clear,
    in_a_cone,
    inlined,
    kernel,
    least_in_ball,
    linked,
    load,
    pointer,
    routine,
    splat,
    store,
    where,
    widen,
)
from rsb.operators import least_term, price_of

LOW_SLOPE, LOW_CONSTANT, HIGH_SLOPE, HIGH_CONSTANT, LOWER, UPPER = range(LINE_FIELDS := 6)
SPAN = GROUP * WIDTH  # of a group's vectors


class Sweep(NamedTuple):
    """The folded network, and some rows over it."""

    folded: Folded
    groups: Groups
    lines: np.ndarray  # [LINE_FIELDS, neurons]; a line's constant includes its row's bias and error
    rows: Blocks
    bias: np.ndarray
    error: np.ndarray
    intervals: np.ndarray
    coefficient: np.ndarray  # a vector for each variable
    cone: np.ndarray  # int32: groups of variables, falling
    is_reached: np.ndarray  # a flag for each group; zero between cones


@kernel
def certify_lines(folded: Folded, prepared: np.ndarray, lines: np.ndarray, meter: np.ndarray) -> None:
    dual, n = unpack(folded, pointer(prepared, 0), meter), folded.neurons
    for j in range(0, n, WIDTH):
        lower, upper = widen(load(dual.lower, j)), widen(load(dual.upper, j))
        store(lines, LOWER * n + j, lower)
        store(lines, UPPER * n + j, upper)
        for side in range(2):
            sign, slope = 1.0 - 2 * side, widen(load(dual.high_slope if side else dual.low_slope, j))
            least = least_term(kind_at(folded, j), splat(sign), sign * slope, lower, upper) + slope * 0
            store(lines, 2 * side * n + j, slope)
            constant = slope * load(folded.exact_bias, j) + sign * (least - abs(slope) * load(folded.error, j))
            store(lines, (2 * side + 1) * n + j, constant)
        charge(meter, EXACT_CURVE, 1 + 2 * price_of(kind_at(folded, j)))


@routine
def find_cone(sweep: Sweep, batch: np.ndarray, meter: Pointer) -> int:
    """Returns its length."""
    rows, groups, first_neuron, length = sweep.rows, sweep.groups, sweep.folded.inputs // GROUP, 0
    for row in batch:
        for block in range(rows.start[row], rows.start[row + 1]):
            sweep.is_reached[rows.column[block] // GROUP] = sweep.is_reached[rows.column[block] // GROUP + 1] = 1
    for group in range(len(sweep.is_reached) - 1, -1, -1):
        if sweep.is_reached[group]:
            sweep.is_reached[group], sweep.cone[length], length = 0, group, length + 1
            if group >= first_neuron:
                first, end = groups.start[group - first_neuron], groups.start[group - first_neuron + 1]
                for column in range(first, end):
                    sweep.is_reached[np.uintp(groups.place[np.uintp(column)]) // np.uintp(SPAN)] = 1
                charge(meter, STREAM, (end - first) // 4)
    return length


@inlined
def confined_cone(sweep: Sweep, length: int, slopes: Pointer) -> Confined:
    folded, first = sweep.folded, length
    while first and sweep.cone[first - 1] * GROUP < folded.inputs:
        first -= 1
    least, most = pointer(folded.box, 0), pointer(folded.box, folded.inputs)
    return in_a_cone(folded.ball, slopes, least, most, pointer(sweep.cone, first), length - first)


@inlined
def lay_out(sweep: Sweep, batch: np.ndarray, length: int, target: Pointer, meter: Pointer) -> None:
    """Each row in one of the first eight lanes, and its negative in one of the others."""
    rows = sweep.rows
    for place in range(length):
        clear(pointer(target, sweep.cone[place] * SPAN), SPAN)
    for lane in range(len(batch)):
        for block in range(rows.start[batch[lane]], rows.start[batch[lane] + 1]):
            own = pointer(target, rows.column[block] * WIDTH + lane)
            for member in range(WIDTH):
                own[member * WIDTH] = rows.values[block * WIDTH + member]
                own[member * WIDTH + GROUP] = -rows.values[block * WIDTH + member]
        charge(meter, VECTOR, rows.start[batch[lane] + 1] - rows.start[batch[lane]])


@linked
def exact_pass(
    sweep: Sweep, batch: np.ndarray, length: int, slot: np.ndarray, multiplier: Pointer, phase: Pointer, meter: Pointer
) -> Lanes:
    """A lower bound on each lane's row without its bias.

    A ReLU with a `slot` has there a float32 vector of multipliers, and one of phases: the sign to which each lane has
    split it, or zero. Every other neuron is replaced by its lines.
    """
    folded, lines, coefficient, terms = sweep.folded, sweep.lines, pointer(sweep.coefficient, 0), splat(0.0)
    lay_out(sweep, batch, length, coefficient, meter)
    for place in range(length):
        own, first = pointer(coefficient, sweep.cone[place] * SPAN), sweep.cone[place] * GROUP - folded.inputs
        for k in range(first, first + GROUP):
            a = load(own, (k - first) * WIDTH)
            if first < 0:
                terms = terms if len(folded.ball) else terms - abs(a)
            elif slot[k] < 0:
                terms += a * where(a >= 0, splat(lines[LOW_CONSTANT, k]), lines[HIGH_CONSTANT, k])
                store(own, (k - first) * WIDTH, a * where(a >= 0, splat(lines[LOW_SLOPE, k]), lines[HIGH_SLOPE, k]))
            else:
                chosen, sign = widen(load(multiplier, slot[k] * WIDTH)), load(phase, slot[k] * WIDTH)
                lower, upper = where(sign > 0, 0, splat(lines[LOWER, k])), where(sign < 0, 0, splat(lines[UPPER, k]))
                terms += least_term(kind_at(folded, k), a, chosen, lower, upper) + (a + chosen) * 0
                terms += chosen * folded.exact_bias[k] - abs(chosen) * folded.error[k]
                store(own, (k - first) * WIDTH, chosen)
        if first >= 0:
            columns = add_group(sweep.groups, sweep.groups.exact_entries, first // GROUP, own, coefficient)
            charge(meter, PRODUCT, 2 * GROUP * columns)
    charge(meter, VECTOR, 2 * length)
    return terms + least_in_ball(confined_cone(sweep, length, coefficient), meter).bound if len(folded.ball) else terms


@routine
def narrow_ends(sweep: Sweep, batch: np.ndarray, bounds: Lanes) -> None:
    for lane in range(len(batch)):
        row = batch[lane]
        least = bounds[lane] + sweep.bias[row] - sweep.error[row]
        most = sweep.bias[row] + sweep.error[row] - bounds[GROUP + lane]
        if sweep.intervals[row, 0] < least < np.inf:
            sweep.intervals[row, 0] = least
        if sweep.intervals[row, 1] > most > -np.inf:
            sweep.intervals[row, 1] = most
