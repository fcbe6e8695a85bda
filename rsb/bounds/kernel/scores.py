"""The heuristics' scores of every neuron, and shortlists of the best. A neuron that is no candidate scores -1."""

import numpy as np

from rsb.compiled import (
    METER,
    WIDTH,
    Lanes,
    Pointer,
    bits,
    inlined,
    kernel,
    linked,
    load,
    lowest_bit,
    maximum,
    minimum,
    pointer,
    store,
    where,
)

from .layout import Dual, Folded, charge_pass, unpack
from .lines import activation, intercepts, split_points, splittable

INTERCEPT, POLARITY, BABSR_MAX, BABSR_MIN = range(4)
MINIMUM, MEAN, MAXIMUM = range(3)
_LEAST_SHARE = 0.1  # of the largest intercept, for a place on the shortlist


@inlined
def _polarity(folded: Folded, dual: Dual, j: int) -> Lanes:
    lower, upper, at = load(dual.lower, j), load(dual.upper, j), split_points(folded, dual, j)
    return (upper - at) * (at - lower) / (upper - lower)


@inlined
def _babsr(folded: Folded, dual: Dual, j: int, bias: Lanes, largest: bool) -> Lanes:
    """The change of slope on each side is from chord to chord, which for a ReLU gives BaBSR's s - 1 and s."""
    lower, upper, at = load(dual.lower, j), load(dual.upper, j), split_points(folded, dual, j)
    bottom, middle, top = activation(folded, j, lower), activation(folded, j, at), activation(folded, j, upper)
    slope, stake = (top - bottom) / (upper - lower), bias * load(dual.coefficient, folded.inputs + j)
    above, below = stake * (slope - (top - middle) / (upper - at)), stake * (slope - (middle - bottom) / (at - lower))
    return abs((maximum(above, below) if largest else minimum(above, below)) - intercepts(folded, dual, j))


@linked
def score(folded: Folded, dual: Dual, kind: int, bias: Pointer, scores: Pointer) -> None:
    charge_pass(folded, dual.meter, 2, 0)
    for j in range(0, folded.neurons, WIDTH):
        if kind == INTERCEPT:
            values = intercepts(folded, dual, j)
        elif kind == POLARITY:
            values = _polarity(folded, dual, j)
        else:
            values = _babsr(folded, dual, j, load(bias, j), kind == BABSR_MAX)
        store(scores, j, where(splittable(folded, dual, j), maximum(values, 0), -1))


@linked
def take_best(scores: Pointer, neurons: int, wanted: int, chosen: Pointer) -> int:
    """Write up to `wanted` candidates to `chosen`, best first, and return how many."""
    count, threshold = 0, np.float32(-1)
    for j in range(0, neurons if wanted else 0, WIDTH):
        pending = bits(load(scores, j) > threshold)
        while pending:
            neuron = j + lowest_bit(pending)
            pending &= pending - 1
            if scores[neuron] > threshold:
                count = min(count + 1, wanted)
                place = count - 1
                while place > 0 and scores[chosen[place - 1]] < scores[neuron]:
                    chosen[place] = chosen[place - 1]
                    place -= 1
                chosen[place] = neuron
                if count == wanted:
                    threshold = scores[chosen[count - 1]]
    return count


@linked
def shortlist(
    folded: Folded,
    dual: Dual,
    bias: Pointer,
    scores: Pointer,
    by_intercept: int,
    by_other: int,
    other: int,
    chosen: Pointer,
) -> int:
    """The best candidates by intercept, followed by the best by another score that are not among them."""
    score(folded, dual, INTERCEPT, bias, scores)
    count = take_best(scores, folded.neurons, by_intercept, chosen)
    # Lookahead can favour a sigmoid that is already all but linear, again and again.
    while count > 1 and scores[chosen[count - 1]] < _LEAST_SHARE * scores[chosen[0]]:
        count -= 1
    first = count
    if by_other:
        score(folded, dual, other, bias, scores)
        for k in range(first, first + take_best(scores, folded.neurons, by_other, pointer(chosen, first))):
            is_new = True
            for earlier in range(first):
                is_new &= chosen[earlier] != chosen[k]
            chosen[count] = chosen[k]
            count += is_new
    return count


@inlined
def reduced(above: float, below: float, reduction: int) -> float:
    if reduction == MEAN:
        return (above + below) / 2
    return min(above, below) if reduction == MINIMUM else max(above, below)


@kernel
def _write_intercepts(folded: Folded, state: np.ndarray, scores: np.ndarray, meter: np.ndarray) -> None:
    score(folded, unpack(folded, pointer(state, 0), meter), INTERCEPT, pointer(scores, 0), pointer(scores, 0))


def intercepts_of(folded: Folded, state: np.ndarray) -> np.ndarray:
    found = np.empty(folded.neurons, np.float32)
    _write_intercepts.call(folded, state, found, METER.counts)
    return found
