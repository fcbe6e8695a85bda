"""Cuts: facets of the convex hull of one ReLU over the box of the variables that it reads.

For any slopes s, h = max(w·v + b, 0) <= s·v + max(max(-s·v), max((w - s)·v + b)), with both maxima over the box. That
constant is computed in float64, so nothing about how the slopes were found can make a cut wrong. The facet that is
lowest at a point takes s = w on the variables that lie nearest to their worst end there.
"""

import numpy as np

from rsb.bounds.kernel import (
    MEAN_MEMORY,
    SQUARE_MEMORY,
    Folded,
    Objective,
    Scratch,
    backward,
    beta_scale_of,
    copy_state,
    forward,
    step_neurons,
    unpack,
)
from rsb.compiled import (
    STREAM,
    VECTOR,
    WIDTH,
    Blocks,
    Lanes,
    Pointer,
    charge,
    clear,
    inlined,
    linked,
    load,
    maximum,
    pointer,
    routine,
    splat,
    store,
    total,
    where,
    widen,
)

_BISECTIONS = 10
_ROUNDING = 2.0**-50  # for each term of a sum, relative to the sum of the terms' magnitudes


@linked
def average_point(
    folded: Folded,
    objective: Objective,
    scratch: Scratch,
    state: np.ndarray,
    iterations: int,
    rate: float,
    point: np.ndarray,
) -> None:
    """The mean of the points of some more steps, which approaches the relaxation's own minimiser."""
    copy_state(pointer(state, 0), pointer(scratch.state, 0), len(state), scratch.meter)
    dual, moments = unpack(folded, pointer(scratch.state, 0), scratch.meter), pointer(scratch.optimiser, 0)
    clear(moments, 4 * folded.neurons)
    clear(pointer(point, 0), len(point))
    beta_scale, first_bias, second_bias = beta_scale_of(folded, dual), 1.0, 1.0
    for iteration in range(iterations):
        first_bias, second_bias = first_bias * MEAN_MEMORY, second_bias * SQUARE_MEMORY
        forward(folded, dual)
        for i in range(0, len(point), WIDTH):
            store(point, i, load(point, i) + (widen(load(dual.point, i)) - load(point, i)) / (iteration + 1))
        step_neurons(folded, dual, moments, rate * np.sqrt(1 - second_bias) / (1 - first_bias), beta_scale, 0.0)
        backward(folded, objective, dual)
        charge(dual.meter, STREAM, 3 * len(point) // WIDTH)


@inlined
def _place_and_mass(rows: Blocks, block: int, least: Pointer, most: Pointer, point: Pointer) -> tuple[Lanes, Lanes]:
    """How far each variable lies from its worst end to its best, and how much that whole way adds to z."""
    column, weight = rows.column[block], load(rows.values, block * WIDTH)
    low, high, at = load(least, column), load(most, column), load(point, column)
    return where(weight > 0, at - low, high - at) / (high - low + 1e-300), abs(weight) * (high - low)


@routine
def _mass_below(rows: Blocks, row: int, least: Pointer, most: Pointer, point: Pointer, limit: float) -> float:
    summed = splat(0.0)
    for block in range(rows.start[row], rows.start[row + 1]):
        place, mass = _place_and_mass(rows, block, least, most, point)
        summed += where(place < limit, mass, 0)
    return total(summed)


@linked
def write_facets(
    folded: Folded, neurons: np.ndarray, least: Pointer, most: Pointer, point: Pointer, cuts: Blocks,
    found: np.ndarray, meter: np.ndarray,
) -> None:  # fmt: skip
    """Write a row h - s·v for each neuron, and in `found` its constant, its value at the point and its size.

    A row has the blocks of the neuron's own and one more. With its constant, it is at most zero on the box.
    """
    rows, used = folded.exact_rows, 0
    for index in range(len(neurons)):
        neuron, top = neurons[index], splat(0.0)
        first, end = rows.start[neuron], rows.start[neuron + 1]
        for block in range(first, end):
            weight, column = load(rows.values, block * WIDTH), rows.column[block]
            top += maximum(weight * load(least, column), weight * load(most, column))
        wanted, low, high = total(top) + folded.exact_bias[neuron], -1.0, 2.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (
                (middle, high) if _mass_below(rows, neuron, least, most, point, middle) < wanted else (low, middle)
            )
        below = _mass_below(rows, neuron, least, most, point, low)
        share = (wanted - below) / (_mass_below(rows, neuron, least, most, point, high) - below + 1e-300)
        share = min(share, 1.0) if share > 0 else 0.0

        if_off = if_on = value = size = splat(0.0)
        for block in range(first, end):
            weight, column = load(rows.values, block * WIDTH), rows.column[block]
            place = _place_and_mass(rows, block, least, most, point)[0]
            slope = where(place < low, weight, where(place < high, share * weight, 0))
            at_least, at_most = load(least, column), load(most, column)
            if_off += maximum(-slope * at_least, -slope * at_most)
            if_on += maximum((weight - slope) * at_least, (weight - slope) * at_most)
            value -= slope * load(point, column)
            size += abs(weight) * maximum(abs(at_least), abs(at_most))
            cuts.column[used] = column
            store(cuts.values, used * WIDTH, -slope)
            used += 1
        own = folded.inputs + neuron
        cuts.column[used] = own - own % WIDTH
        store(cuts.values, used * WIDTH, 0)
        cuts.values[used * WIDTH + own % WIDTH] = 1
        used += 1
        cuts.start[index + 1] = used

        magnitude = total(size) + abs(folded.exact_bias[neuron]) + most[own]
        constant = max(total(if_off), total(if_on) + folded.exact_bias[neuron] + folded.error[neuron])
        constant += _ROUNDING * (end - first + WIDTH) * magnitude
        found[index, 0], found[index, 1], found[index, 2] = (
            -constant,
            total(value) + point[own] - constant,
            2 * magnitude,
        )
        charge(meter, VECTOR, (_BISECTIONS + 6) * (end - first))
