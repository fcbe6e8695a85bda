"""1 / (1 + exp(-z)), which also serves for tanh. Both lines touch its envelopes at a point that is learned."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy  # loads `special`, which is slow to import, on first use

from rsb.compiled import (
    CURVE,
    WIDTH,
    Lanes,
    charge,
    floor,
    inlined,
    load,
    maximum,
    minimum,
    power_of_two,
    routine,
    splat,
    store,
    where,
    with_lane,
)

from .contract import Code, Line, Operator, State
from .tangents import move_tangent, tangent_gradient

_CURVATURE = 0.1  # above the largest |σ''|


def _exact(z: np.ndarray) -> np.ndarray:
    return scipy.special.expit(z)


def _linearised(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, ...]:
    middle = lower / 2 + upper / 2
    slope = _exact(middle) * _exact(-middle)
    return slope, _exact(middle) - slope * middle, _CURVATURE * (upper - lower) ** 2 / 8


def _batched_lines(own: Mapping[str, Any]) -> tuple[Line, Line]:
    lower, upper = own["lower"], own["upper"]
    chord = (upper.sigmoid() - lower.sigmoid()) / (upper - lower).clamp(min=1e-4)

    def line_below(lower: Any, knee: Any, tangent: Any) -> Line:
        touch = tangent.minimum(knee).maximum(lower)
        slope = (touch.sigmoid() * (-touch).sigmoid()).where(knee > lower, chord)
        return slope, touch.sigmoid() - slope * touch

    slope, shift = line_below(-upper, -own["high_knee"], -own["tangent"])
    return line_below(lower, own["low_knee"], own["tangent"]), (slope, 1 - shift)


@inlined
def _value(z: Lanes) -> Lanes:
    exponent = minimum(maximum(z * -1.4426950408889634, -60), 60)
    whole = floor(exponent + 0.5)
    rest = (exponent - whole) * 0.6931471805599453
    series = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * (1 / 24 + rest * (1 / 120 + rest * (1 / 720))))))
    return 1 / (1 + series * power_of_two(whole))


@inlined
def _derivative(z: Lanes, value: Lanes) -> Lanes:
    return value * (1 - value)


@inlined
def _blurred_derivative(z: Lanes, reach: Lanes) -> Lanes:
    tail = _value(-abs(z) / (1 + reach))
    return tail * (1 - tail)


@inlined
def _split_point(lower: Lanes, upper: Lanes) -> Lanes:
    return lower * 0.5 + upper * 0.5


@routine
def _knee(upper: Lanes) -> Lanes:
    """Where the sigmoid's tangent passes through its point at `upper`; `upper` itself if the curve is convex so far."""
    top = _value(upper)
    left, right = maximum(-abs(upper), -20), minimum(upper, 0)
    for _ in range(12):
        middle = (left + right) * 0.5
        height = _value(middle)
        below = height + height * (1 - height) * (upper - middle) <= top
        left, right = where(below, middle, left), where(below, right, middle)
    return where(upper > 0, left, upper)


@inlined
def _line_below(lower: Lanes, upper: Lanes, knee: Lanes, tangent: Lanes, chord: Lanes) -> tuple[Lanes, Lanes]:
    touch = maximum(minimum(tangent, knee), lower)
    height = _value(touch)
    slope = where(knee > lower, height * (1 - height), chord)
    return slope, height - slope * touch


@routine
def _place_lines(state: State, j: int) -> None:
    charge(state.meter, CURVE, 4)
    lower, upper, tangent = load(state.lower, j), load(state.upper, j), load(state.tangent, j)
    chord = (_value(upper) - _value(lower)) / maximum(upper - lower, 1e-4)
    slope, shift = _line_below(lower, upper, load(state.low_knee, j), tangent, chord)
    store(state.low_slope, j, slope)
    store(state.low_shift, j, shift)
    # σ(z) = 1 - σ(-z) turns a line below into a line above.
    slope, shift = _line_below(-upper, -lower, -load(state.high_knee, j), -tangent, chord)
    store(state.high_slope, j, slope)
    store(state.high_shift, j, 1 - shift)


@routine
def _enclose(state: State, j: int) -> None:
    lower, upper = load(state.lower, j), load(state.upper, j)
    charge(state.meter, CURVE, 60)  # a bisection waits for each value in turn
    store(state.low_knee, j, _knee(upper))
    store(state.high_knee, j, -_knee(-lower))
    store(state.tangent, j, minimum(maximum(load(state.tangent, j), lower), upper))
    _place_lines(state, j)


@inlined
def _turn_lines(state: State, j: int, step: float, direction: Lanes) -> None:
    move_tangent(state, j, step, direction)
    _place_lines(state, j)


@inlined
def _term(a: float, multiplier: float, z: float) -> float:
    return a / (1 + math.exp(-z)) - multiplier * z


@routine
def _least_of_one(a: float, multiplier: float, lower: float, upper: float) -> float:
    least = min(_term(a, multiplier, lower), _term(a, multiplier, upper))
    slope = multiplier / a if a != 0 else 0.0
    if 0 < slope < 0.25:
        # σ' equals the slope at ±z, and the local minimum is the one on the convex side of a·σ.
        z = 2 * math.log(1 + math.sqrt(1 - 4 * slope)) - math.log(4 * slope)
        least = min(least, _term(a, multiplier, min(max(-z if a > 0 else z, lower), upper)))
    return least


@inlined
def _least_term(a: Lanes, multiplier: Lanes, lower: Lanes, upper: Lanes) -> Lanes:
    least = splat(0.0)
    for lane in range(WIDTH):
        least = with_lane(least, lane, _least_of_one(a[lane], multiplier[lane], lower[lane], upper[lane]))
    return least


@inlined
def _exact_value(z: float) -> float:
    return 1 / (1 + math.exp(-z))


@inlined
def _gap(lower: float, upper: float) -> float:
    return min((upper - lower) ** 2 / 80, 0.5)


# On an interval narrower than 2e-3 the lines are within float32 rounding of the curve.
SIGMOID = Operator(
    "sigmoid", is_rectifier=False, is_never_negative=True, stake=0.15, narrowest=2e-3, runtime_error=1.0,
    exact=_exact, image=lambda lower, upper: (_exact(lower), _exact(upper)), linearised=_linearised,
    batched_lines=_batched_lines, price=4 * WIDTH,
)  # fmt: skip
CODE = Code(
    _value, _derivative, _blurred_derivative, _split_point, _enclose, _place_lines, tangent_gradient, _turn_lines,
    _least_term, _exact_value, _gap,
)  # fmt: skip
