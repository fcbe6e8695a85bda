"""Narrowing all ranges in turn until they stop moving. Each step is in float64 and is its own confirmation.

A row's `error` covers one sum over the row. It is taken twice here, which also covers the comparison with an end.
"""

import math

import numpy as np

from rsb.bounds.kernel import Folded, Objective, is_curved, relax_vector
from rsb.certificates import is_noting
from rsb.compiled import (
    STREAM,
    TIGHTENED,
    WIDTH,
    Lanes,
    Pointer,
    Workspace,
    bits,
    charge,
    copy,
    inlined,
    linked,
    load,
    pointer,
    routine,
    splat,
    store,
    total,
    where,
    widen,
)

from .noting import begin_propagation, end_propagation, note_aim, note_interval, note_row
from .ranges import Ranges, clip, least_of, narrow_intervals, narrow_outputs, ranges_of, row_reach

_MOST_ROUNDS = 32
_LEAST_PROGRESS = 0.05  # of one round: the sum of what each interval lost, as a share of its width at the root


@inlined
def _is_crossed(least: Pointer, most: Pointer, first: int) -> bool:
    return bits(load(least, first) > load(most, first)) != 0


@inlined
def _clip(folded: Folded, ranges: Ranges, weight: Lanes, first: int, room: float) -> None:
    """A certificate knows the output of a curve only by its argument."""
    if not (is_noting(ranges.meter) and first >= folded.inputs and is_curved(folded, first - folded.inputs)):
        clip(ranges, weight, first, room)


@routine
def _forwards(folded: Folded, ranges: Ranges) -> bool:
    """Like each step below, it returns False if it shows that there is no counterexample."""
    for j in range(0, folded.neurons, WIDTH):
        for k in range(j, j + WIDTH):
            least, most, _ = row_reach(folded, ranges, k)
            least, most = least - 2 * folded.error[k], most + 2 * folded.error[k]
            if math.isfinite(most - least):
                ranges.lower[k], ranges.upper[k] = max(least, ranges.lower[k]), min(most, ranges.upper[k])
                if is_noting(ranges.meter):
                    note_interval(folded, ranges, k)
        if _is_crossed(ranges.lower, ranges.upper, j):
            return False
        narrow_outputs(folded, ranges, j)
        if _is_crossed(ranges.least, ranges.most, folded.inputs + j):
            return False
    return True


@routine
def _backwards(folded: Folded, ranges: Ranges) -> bool:
    rows = folded.exact_rows
    for j in range(folded.neurons - WIDTH, -1, -WIDTH):
        narrow_intervals(folded, ranges, j)
        for k in range(j, j + WIDTH):
            least, most, widest = row_reach(folded, ranges, k)
            if not math.isfinite(most - least):
                continue
            # After the first side has clipped, the second one's room is too large, which is safe.
            for sign, distance in (1.0, ranges.upper[k] - least), (-1.0, most - ranges.lower[k]):
                room = distance + 2 * folded.error[k]
                if 0 <= room < widest:
                    for block in range(rows.start[k], rows.start[k + 1]):
                        _clip(folded, ranges, sign * load(rows.values, block * WIDTH), rows.column[block], room)
                if is_noting(ranges.meter) and room < max(widest, 0.0):
                    note_row(folded, ranges, k, sign, room < 0)
                if room < 0:
                    return False
    return True


@routine
def _at_most_zero(folded: Folded, ranges: Ranges, weights: Pointer, count: int, constant: float) -> bool:
    """Impose a dense row over the first `count` variables. The constant allows for all rounding."""
    room = -(constant + least_of(ranges, weights, count))
    if not math.isfinite(room):
        return True
    if room < 0:
        return False
    for i in range(0, count, WIDTH):
        _clip(folded, ranges, load(weights, i), i, room)
    return True


@routine
def _substitute(folded: Folded, ranges: Ranges, coefficient: Pointer, multipliers: Pointer) -> float:
    """Replace each neuron in a row by a line below its term, and return the constant that is left."""
    terms, one = splat(0.0), splat(1.0)
    for j in range(folded.neurons - WIDTH, -1, -WIDTH):
        at = folded.inputs + j
        a, lower, upper = load(coefficient, at), load(ranges.lower, j), load(ranges.upper, j)
        store(multipliers, j, 0)
        if not bits(~(a == 0)):
            continue
        if is_curved(folded, j):
            slope = (load(ranges.most, at) - load(ranges.least, at)) / (upper - lower + 1e-9)
        else:
            chord = where(upper > 0, where(lower < 0, upper / (upper - lower), one), 0)
            slope = where(a < 0, chord, where(upper + lower > 0, one, 0))
        store(multipliers, j, a * slope)
        terms += relax_vector(folded, j, lower, upper, a * slope, coefficient, ranges.meter)
    return total(terms)


@routine
def _from_the_goal(folded: Folded, objective: Objective, ranges: Ranges) -> bool:
    """Impose each row as it is, and then its linear bound, which sees terms that cancel, on the inputs."""
    variables = folded.inputs + folded.neurons
    multipliers = pointer(ranges.spare, variables)
    for row in range(len(objective.bias)):
        weights, constant = pointer(objective.exact_rows, row * variables), objective.bias[row]
        constant -= 2 * objective.error[row]
        is_left = _at_most_zero(folded, ranges, weights, variables, constant)
        if is_noting(ranges.meter):
            note_aim(folded, ranges, row, multipliers, 0, not is_left)
        if not is_left:
            return False
        copy(weights, ranges.spare, variables)
        charge(ranges.meter, STREAM, 2 * variables // WIDTH)
        constant += _substitute(folded, ranges, ranges.spare, multipliers)
        is_left = _at_most_zero(folded, ranges, ranges.spare, folded.inputs, constant)
        if is_noting(ranges.meter):
            note_aim(folded, ranges, row, multipliers, folded.neurons, not is_left)
        if not is_left:
            return False
    return True


@routine
def _extent(folded: Folded, ranges: Ranges) -> float:
    summed = splat(0.0)
    charge(ranges.meter, STREAM, 4 * (folded.inputs + folded.neurons) // WIDTH)
    for i in range(0, folded.inputs, WIDTH):
        summed += (load(ranges.most, i) - load(ranges.least, i)) * 0.5
    for j in range(0, folded.neurons, WIDTH):
        summed += (load(ranges.upper, j) - load(ranges.lower, j)) / widen(load(folded.width, j))
    return total(summed)


@routine
def _keep(source: Pointer, target: Pointer, count: int, sign: float, meter: Pointer) -> None:
    """Round lower ends (sign 1) or upper ends (sign -1) outward to float32, and keep those that are better."""
    charge(meter, STREAM, count // 2)
    for i in range(count):
        end = np.float32(source[i])
        if sign * end > sign * source[i]:
            end = np.float32(source[i] - sign * (abs(source[i]) * 2.0**-23 + 1e-37))
        if sign * end > sign * target[i]:
            target[i] = end
            charge(meter, TIGHTENED, 1)


@routine
def _until_still(folded: Folded, objective: Objective, ranges: Ranges) -> bool:
    extent = _extent(folded, ranges)
    if not _forwards(folded, ranges):
        return False
    for _ in range(_MOST_ROUNDS):
        if not (_from_the_goal(folded, objective, ranges) and _backwards(folded, ranges) and _forwards(folded, ranges)):
            return False
        before, extent = extent, _extent(folded, ranges)
        if not before - extent > _LEAST_PROGRESS:
            break
    return True


@linked
def propagate(folded: Folded, objective: Objective, state: np.ndarray, neurons: int, space: Workspace) -> bool:
    """Narrow `folded.box` and the intervals of the first `neurons` in place. False if no counterexample is left."""
    ranges = ranges_of(folded, state, space)
    if is_noting(ranges.meter):
        begin_propagation(folded, ranges)
    is_left = _until_still(folded, objective, ranges)
    if is_noting(ranges.meter):
        end_propagation(ranges, not is_left)
    if not is_left:
        return False
    _keep(ranges.least, pointer(folded.box, 0), folded.inputs, 1.0, ranges.meter)
    _keep(ranges.most, pointer(folded.box, folded.inputs), folded.inputs, -1.0, ranges.meter)
    _keep(ranges.lower, pointer(state, 0), neurons, 1.0, ranges.meter)
    _keep(ranges.upper, pointer(state, folded.neurons), neurons, -1.0, ranges.meter)
    return True
