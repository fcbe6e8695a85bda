"""The range of every variable in float64, and how one row or one activation narrows it.

A comparison with NaN is false, and `minimum` and `maximum` then give their second operand, so NaN narrows nothing.
"""

from typing import NamedTuple

import numpy as np

from rsb.bounds.kernel import Folded, is_curved, kind_at
from rsb.compiled import (
    EXACT_CURVE,
    STREAM,
    VECTOR,
    WIDTH,
    Lanes,
    Pointer,
    Workspace,
    bits,
    borrow,
    charge,
    charge_rows,
    inlined,
    linked,
    load,
    maximum,
    minimum,
    pointer,
    routine,
    splat,
    store,
    total,
    where,
    widen,
)
from rsb.operators import least_term, price_of

_SLACK = 2.0**-48  # relative: above the rounding of a few operations, or of one value of a curve
_UNDERFLOW = 1e-300
_BISECTIONS = 10


class Ranges(NamedTuple):
    """Pointers into one float64 array."""

    least: Pointer  # [variables] each
    most: Pointer
    lower: Pointer  # [neurons] each: the interval of z
    upper: Pointer
    spare: Pointer  # [2 * variables]
    meter: Pointer


@linked
def _least_value(folded: Folded, j: int, sign: float, lower: Lanes, upper: Lanes, meter: Pointer) -> Lanes:
    """At most the least of sign · f on each interval. It does not take f to be monotone."""
    charge(meter, VECTOR, 1)
    least = least_term(kind_at(folded, j), splat(sign), splat(0.0), lower, upper)
    if not is_curved(folded, j):
        return least
    charge(meter, EXACT_CURVE, price_of(kind_at(folded, j)) // 2)
    return least - _SLACK * abs(least) - _UNDERFLOW


@routine
def narrow_outputs(folded: Folded, ranges: Ranges, j: int) -> None:
    """Of one vector of neurons, to the image of their intervals."""
    lower, upper, at = load(ranges.lower, j), load(ranges.upper, j), folded.inputs + j
    store(ranges.least, at, maximum(_least_value(folded, j, 1.0, lower, upper, ranges.meter), load(ranges.least, at)))
    store(ranges.most, at, minimum(-_least_value(folded, j, -1.0, lower, upper, ranges.meter), load(ranges.most, at)))


@linked
def ranges_of(folded: Folded, state: np.ndarray, space: Workspace) -> Ranges:
    d, n = folded.inputs, folded.neurons
    memory, meter = pointer(borrow(space, 4 * d + 6 * n, np.float64), 0), pointer(space.meter, 0)
    rest = pointer(memory, 2 * (d + n))
    ranges = Ranges(memory, pointer(memory, d + n), rest, pointer(rest, n), pointer(rest, 2 * n), meter)
    charge(meter, STREAM, 4 * (d + n) // WIDTH)
    for i in range(0, d, WIDTH):
        store(ranges.least, i, widen(load(folded.box, i)))
        store(ranges.most, i, widen(load(folded.box, d + i)))
    for j in range(0, n, WIDTH):
        store(ranges.lower, j, widen(load(state, j)))
        store(ranges.upper, j, widen(load(state, n + j)))
        store(ranges.least, d + j, -np.inf)
        store(ranges.most, d + j, np.inf)
        narrow_outputs(folded, ranges, j)
    return ranges


@routine
def _shaved(folded: Folded, ranges: Ranges, j: int, end: Lanes, other: Lanes) -> Lanes:
    """Move an end towards the other, over a stretch on which a curve stays out of its output's range."""
    least, most = load(ranges.least, folded.inputs + j), load(ranges.most, folded.inputs + j)
    for turn in range(_BISECTIONS + 1):
        trial = end * 0.5 + other * 0.5 if turn else end
        low, high = minimum(end, trial), maximum(end, trial)
        is_above = _least_value(folded, j, 1.0, low, high, ranges.meter) > most
        is_out = is_above | (-_least_value(folded, j, -1.0, low, high, ranges.meter) < least)
        if turn:
            end, other = where(is_out, trial, end), where(is_out, other, trial)
        elif not bits(is_out):
            break
    return end


@routine
def narrow_intervals(folded: Folded, ranges: Ranges, j: int) -> None:
    """Of one vector of neurons, to where their outputs are in range."""
    lower, upper = load(ranges.lower, j), load(ranges.upper, j)
    if is_curved(folded, j):
        lower = _shaved(folded, ranges, j, lower, upper)
        upper = _shaved(folded, ranges, j, upper, lower)
    else:
        least, most = load(ranges.least, folded.inputs + j), load(ranges.most, folded.inputs + j)
        lower, upper = where(least > 0, maximum(least, lower), lower), minimum(most, upper)
    charge(ranges.meter, VECTOR, 1)
    store(ranges.lower, j, lower)
    store(ranges.upper, j, upper)


@inlined
def _terms(ranges: Ranges, weight: Lanes, first: int) -> tuple[Lanes, Lanes]:
    """The least and the most that one vector of variables adds to a row."""
    one, other = weight * load(ranges.least, first), weight * load(ranges.most, first)
    return where(weight > 0, one, other), where(weight > 0, other, one)


@linked
def row_reach(folded: Folded, ranges: Ranges, neuron: int) -> tuple[float, float, float]:
    """The least and the most of a neuron's row before any allowance for rounding, and the widest of its terms."""
    rows, least, most, widest = folded.exact_rows, splat(0.0), splat(0.0), splat(0.0)
    charge_rows(rows, 3, 2 * (rows.start[neuron + 1] - rows.start[neuron]), ranges.meter)
    for block in range(rows.start[neuron], rows.start[neuron + 1]):
        low, high = _terms(ranges, load(rows.values, block * WIDTH), rows.column[block])
        least, most, widest = least + low, most + high, maximum(high - low, widest)
    largest = 0.0
    for lane in range(WIDTH):
        largest = max(largest, widest[lane])
    return total(least) + folded.exact_bias[neuron], total(most) + folded.exact_bias[neuron], largest


@routine
def least_of(ranges: Ranges, weights: Pointer, count: int) -> float:
    """Of a dense row over the first `count` variables."""
    least = splat(0.0)
    charge(ranges.meter, STREAM, 4 * count // WIDTH)
    for i in range(0, count, WIDTH):
        least += _terms(ranges, load(weights, i), i)[0]
    return total(least)


@routine
def clip(ranges: Ranges, weight: Lanes, first: int, room: float) -> None:
    """Narrow one vector of variables, where no term of a row can be more than `room` above its least."""
    charge(ranges.meter, VECTOR, 1)
    least, most = load(ranges.least, first), load(ranges.most, first)
    reach = room / abs(weight) * (1 + _SLACK) + _SLACK * (abs(least) + abs(most)) + _UNDERFLOW
    store(ranges.most, first, where(weight > 0, minimum(least + reach, most), most))
    store(ranges.least, first, where(weight < 0, maximum(most - reach, least), least))
