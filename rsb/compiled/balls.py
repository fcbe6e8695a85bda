"""The least value of a linear function on the part of a box that lies in a ball.

A ball is Σ |w (x - c)|^p <= room, packed as the arrays c and w and then the numbers room and p. For any price μ >= 0,

    a·x >= Σ min over [least, most] of (a x + μ |w (x - c)|^p) - μ room.

So nothing about how the price was found can make the result wrong.
"""

from typing import NamedTuple

import numpy as np

from .jit import inlined, linked
from .lanes import (
    WIDTH,
    Lanes,
    Pointer,
    bits,
    load,
    maximum,
    minimum,
    narrowed,
    pointer,
    recast,
    splat,
    sqrt,
    store,
    total,
    where,
    widen,
)
from .work import VECTOR, charge

_ONE_FUNCTION, _IN_LANES, _IN_A_CONE = range(3)
_GROUP = 8  # inputs, as a cone lists them
_MOST_STEPS, _CLOSE = 12, 1e-6
_SLACK = 1e-9  # relative, and far above the rounding of a sum over all inputs


class Confined(NamedTuple):
    """Linear functions on a box and a ball."""

    ball: np.ndarray
    slopes: Pointer
    least: Pointer
    most: Pointer
    layout: int
    vectors: int
    cone: Pointer


class Least(NamedTuple):
    """The bound is reached between the points of two prices."""

    bound: Lanes
    low: Lanes
    high: Lanes
    share: Lanes  # of the low one


@inlined
def one_function(ball: np.ndarray, slopes: Pointer, least: Pointer, most: Pointer) -> Confined:
    """Each vector holds sixteen inputs, and all lanes of a result are the same."""
    return Confined(ball, slopes, least, most, _ONE_FUNCTION, len(ball) // 2 // WIDTH, _no_cone(ball))


@inlined
def in_lanes(ball: np.ndarray, slopes: Pointer, least: Pointer, most: Pointer) -> Confined:
    """Each input has a vector, with one function in each lane."""
    return Confined(ball, slopes, least, most, _IN_LANES, len(ball) // 2 - 1, _no_cone(ball))


@inlined
def in_a_cone(ball: np.ndarray, slopes: Pointer, least: Pointer, most: Pointer, cone: Pointer, groups: int) -> Confined:
    """Likewise, for functions that read only some groups of inputs."""
    return Confined(ball, slopes, least, most, _IN_A_CONE, groups * _GROUP, cone)


@inlined
def _no_cone(ball: np.ndarray) -> Pointer:
    return recast(pointer(ball, 0), np.int32)


@inlined
def _place(confined: Confined, k: int) -> int:
    return WIDTH * (confined.cone[k // _GROUP] * _GROUP + k % _GROUP if confined.layout == _IN_A_CONE else k)


@inlined
def _numbers(confined: Confined, k: int) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """The slope, centre, weight and both ends."""
    ball, at, inputs = confined.ball, _place(confined, k), len(confined.ball) // 2 - 1
    slope = widen(load(confined.slopes, at))
    if confined.layout == _ONE_FUNCTION:
        least, most = widen(load(confined.least, at)), widen(load(confined.most, at))
        return slope, load(ball, at), load(ball, inputs + at), least, most
    i = at // WIDTH
    return (
        slope,
        splat(ball[i]),
        splat(ball[inputs + i]),
        widen(splat(confined.least[i])),
        widen(splat(confined.most[i])),
    )


@inlined
def _is_round(confined: Confined) -> bool:
    return confined.ball[len(confined.ball) - 1] == 2


@inlined
def _summed(confined: Confined, terms: Lanes) -> Lanes:
    return splat(total(terms)) if confined.layout == _ONE_FUNCTION else terms


@inlined
def _minimiser(confined: Confined, k: int, price: Lanes) -> Lanes:
    a, centre, weight, least, most = _numbers(confined, k)
    if _is_round(confined):
        x = centre - a / (2 * price * weight * weight + 1e-300)
    else:
        x = where(abs(a) > price * weight, where(a > 0, least, most), centre)
    return minimum(maximum(x, least), most)


@linked
def _at_price(confined: Confined, price: Lanes, meter: Pointer) -> tuple[Lanes, Lanes]:
    """The function's value at the minimiser, and by how much that point passes the room."""
    value = used = splat(0.0)
    for k in range(confined.vectors):
        (a, centre, weight, _, _), x = _numbers(confined, k), _minimiser(confined, k, price)
        distance = abs(weight * (x - centre))
        value, used = value + a * x, used + (distance * distance if _is_round(confined) else distance)
    charge(meter, VECTOR, confined.vectors)
    return _summed(confined, value), _summed(confined, used) - confined.ball[len(confined.ball) - 2]


@linked
def _first_price(confined: Confined) -> tuple[Lanes, Lanes]:
    """One at which the minimiser lies in the ball, if any point does. Also the slopes' magnitudes, summed."""
    size = steepness = used = splat(0.0)
    for k in range(confined.vectors):
        a, centre, weight, least, most = _numbers(confined, k)
        nearest = minimum(maximum(centre, least), most)
        distance, can_move = abs(weight * (nearest - centre)), (weight > 0) & (where(a > 0, least, most) != nearest)
        gain, size = where(can_move, abs(a) / weight, 0.0), size + abs(a)
        if _is_round(confined):
            steepness, used = steepness + gain * gain, used + distance * distance
        else:
            steepness, used = maximum(steepness, gain), used + distance
    spare = confined.ball[len(confined.ball) - 2] - _summed(confined, used)
    if _is_round(confined):
        price = sqrt(_summed(confined, steepness) / maximum(spare, 1e-12)) / 2
    else:
        price = steepness * (1 + 1e-12)
        for lane in range(WIDTH * (confined.layout == _ONE_FUNCTION)):
            price = maximum(price, price[lane])
    size = _summed(confined, size)
    return where(spare < 0, price + 1e6 * (size + 1), price), size


@linked
def least_in_ball(confined: Confined, meter: Pointer) -> Least:
    """Its bound allows for rounding if the box lies in [-1, 1]. The next price is where two tangents meet."""
    (high, size), low = _first_price(confined), splat(0.0)
    low_value, low_excess = _at_price(confined, low, meter)
    high_value, high_excess = _at_price(confined, high, meter)
    room = abs(confined.ball[len(confined.ball) - 2])
    best = maximum(low_value, high_value + high * (high_excess - _SLACK * (high_excess + 3 * room)))
    for _ in range(_MOST_STEPS):
        price = minimum(maximum((high_value - low_value) / (low_excess - high_excess), low), high)
        is_open = (low_excess > 0) & (high_excess < 0) & (low_value + price * low_excess - best > _CLOSE * abs(best))
        if not bits(is_open):
            break
        value, excess = _at_price(confined, price, meter)
        best, is_low = maximum(value + price * (excess - _SLACK * (excess + 3 * room)), best), excess > 0
        low, high = where(is_low, price, low), where(is_low, high, price)
        low_value, high_value = where(is_low, value, low_value), where(is_low, high_value, value)
        low_excess, high_excess = where(is_low, excess, low_excess), where(is_low, high_excess, excess)
    share = where(low_excess > 0, minimum(maximum(high_excess / (high_excess - low_excess), 0.0), 1.0), 1.0)
    return Least(best - (_SLACK * size + 1e-250), low, high, share)


@inlined
def point_in_ball(confined: Confined, least: Least, k: int) -> Lanes:
    """One vector of the point at which the bound is reached."""
    inner = _minimiser(confined, k, least.high)
    return inner + least.share * (_minimiser(confined, k, least.low) - inner)


@linked
def move_into_ball(confined: Confined, point: Pointer, meter: Pointer) -> None:
    """Write that point in float32, laid out as the slopes are."""
    least = least_in_ball(confined, meter)
    for k in range(confined.vectors):
        store(point, _place(confined, k), narrowed(point_in_ball(confined, least, k)))
