"""The lines that enclose each activation on its interval, and how a split narrows them.

Only the search uses these. A closed subproblem is confirmed against the activations themselves.
"""

import numpy as np

from rsb.compiled import WIDTH, Lanes, floor, inlined, load, maximum, minimum, power_of_two, routine, store, where

from .layout import Dual, Folded, is_sigmoid

NARROWEST_SIGMOID = 2e-3  # on a narrower interval the lines are within float32 rounding of the curve


@inlined
def sigmoid(z: Lanes) -> Lanes:
    exponent = minimum(maximum(z * -1.4426950408889634, -60), 60)
    whole = floor(exponent + 0.5)
    rest = (exponent - whole) * 0.6931471805599453
    series = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * (1 / 24 + rest * (1 / 120 + rest * (1 / 720))))))
    return 1 / (1 + series * power_of_two(whole))


@inlined
def activation(folded: Folded, first: int, z: Lanes) -> Lanes:
    return sigmoid(z) if is_sigmoid(folded, first) else maximum(z, 0)


@routine
def _knee(upper: Lanes) -> Lanes:
    """Where the sigmoid's tangent passes through its point at `upper`; `upper` itself if the curve is convex so far."""
    top = sigmoid(upper)
    left, right = maximum(-abs(upper), -20), minimum(upper, 0)
    for _ in range(12):
        middle = (left + right) * 0.5
        height = sigmoid(middle)
        below = height + height * (1 - height) * (upper - middle) <= top
        left, right = where(below, middle, left), where(below, right, middle)
    return where(upper > 0, left, upper)


@inlined
def _line_below(lower: Lanes, upper: Lanes, knee: Lanes, tangent: Lanes, chord: Lanes) -> tuple[Lanes, Lanes]:
    touch = maximum(minimum(tangent, knee), lower)
    height = sigmoid(touch)
    slope = where(knee > lower, height * (1 - height), chord)
    return slope, height - slope * touch


@routine
def place_tangents(dual: Dual, first: int) -> None:
    """Set the lines of a vector of sigmoids from their tangent points."""
    lower, upper, tangent = load(dual.lower, first), load(dual.upper, first), load(dual.tangent, first)
    chord = (sigmoid(upper) - sigmoid(lower)) / maximum(upper - lower, 1e-4)
    slope, shift = _line_below(lower, upper, load(dual.low_knee, first), tangent, chord)
    store(dual.low_slope, first, slope)
    store(dual.low_shift, first, shift)
    # σ(z) = 1 - σ(-z) turns a line below into a line above.
    slope, shift = _line_below(-upper, -lower, -load(dual.high_knee, first), -tangent, chord)
    store(dual.high_slope, first, slope)
    store(dual.high_shift, first, 1 - shift)


@inlined
def allowed_slope(slope: Lanes, lower: Lanes, upper: Lanes) -> Lanes:
    return where(upper > 0, where(lower < 0, minimum(maximum(slope, 0), 1), 1), 0)


@routine
def enclose(folded: Folded, dual: Dual, first: int) -> None:
    """Fit the lines of one vector of neurons to their intervals."""
    lower, upper = load(dual.lower, first), load(dual.upper, first)
    if is_sigmoid(folded, first):
        store(dual.low_knee, first, _knee(upper))
        store(dual.high_knee, first, -_knee(-lower))
        store(dual.tangent, first, minimum(maximum(load(dual.tangent, first), lower), upper))
        place_tangents(dual, first)
    else:
        slope = allowed_slope(upper / (upper - lower), lower, upper)
        store(dual.high_slope, first, slope)
        store(dual.high_shift, first, slope * maximum(-lower, 0))
        store(dual.low_slope, first, allowed_slope(load(dual.low_slope, first), lower, upper))


@inlined
def split_points(folded: Folded, dual: Dual, first: int) -> Lanes:
    middle = load(dual.lower, first) * 0.5 + load(dual.upper, first) * 0.5
    return middle if is_sigmoid(folded, first) else where(middle < 0, 0, 0)


@inlined
def splittable(folded: Folded, dual: Dual, first: int) -> Lanes:
    lower, upper, at = load(dual.lower, first), load(dual.upper, first), split_points(folded, dual, first)
    inside = (lower < at) & (at < upper)
    return inside & (upper - lower > NARROWEST_SIGMOID) if is_sigmoid(folded, first) else inside


@inlined
def intercepts(folded: Folded, dual: Dual, j: int) -> Lanes:
    """What each neuron's line costs the bound: its distance from the activation, times the coefficient."""
    a = load(dual.coefficient, folded.inputs + j)
    at = split_points(folded, dual, j)
    below = load(dual.low_slope, j) * at + load(dual.low_shift, j)
    above = load(dual.high_slope, j) * at + load(dual.high_shift, j)
    return abs(a * (activation(folded, j, at) - where(a >= 0, below, above)))


@routine
def narrow(folded: Folded, dual: Dual, neuron: int, side: int) -> None:
    """Keep the part of a neuron's interval above its split point (side 0) or below it (side 1)."""
    lane = neuron % WIDTH
    at = np.float32(split_points(folded, dual, neuron - lane)[lane])
    if side == 0:
        dual.lower[neuron] = max(at, dual.lower[neuron])
    else:
        dual.upper[neuron] = min(at, dual.upper[neuron])
    enclose(folded, dual, neuron - lane)
