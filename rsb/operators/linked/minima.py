"""The least of a f(z) - λ z on an interval, for any of the curves. Every proof about a curve rests on this.

Between two bends the slope is monotone, so the least value lies at an end, or where a rising slope passes zero.
"""

import math
from typing import Any

import numpy as np

from rsb.compiled import inlined, routine

from .curves import CURVES

_SLACK = 1e-12  # relative: above the error of a value, and what a slope's error can hide
_UNDERFLOW = 1e-300
_MOST_STEPS = 200
_FARTHEST_PHASE = 1e9  # beyond this, the bends of a periodic curve are not known well enough

_BENDS = np.full((len(CURVES), 1 + max(len(curve.bends) for curve in CURVES)), np.inf)
for _row, _curve in zip(_BENDS, CURVES, strict=True):
    _row[: len(_curve.bends)] = _curve.bends
PERIODS, _POLES = np.array([curve.period for curve in CURVES]), np.array([curve.has_pole for curve in CURVES])


def _among(first: int, end: int) -> Any:
    """Halves keep the chain of functions short, and numba compiles each link with all that it calls."""
    if end - first == 2:
        one, other = inlined(CURVES[first].at), inlined(CURVES[first + 1].at)
        return inlined(lambda curve, z: one(z) if curve == first else other(z))
    if end - first == 1:
        only = inlined(CURVES[first].at)
        return inlined(lambda curve, z: only(z))
    middle = first + (end - first + 2) // 4 * 2
    below, above = _among(first, middle), _among(middle, end)
    return inlined(lambda curve, z: below(curve, z) if curve < middle else above(curve, z))


_any_curve = _among(0, len(CURVES))


@routine
def value_and_slope(curve: int, z: float) -> tuple[float, float]:
    return _any_curve(curve, z)


@routine
def next_bend(curve: int, z: float) -> float:
    """The first above z, or infinity."""
    half = PERIODS[curve] / 2
    if half > 0:
        bend = _BENDS[curve, 0] + (np.floor((z - _BENDS[curve, 0]) / half) + 1) * half
        return bend if bend > z else bend + half
    place = 0
    while _BENDS[curve, place] <= z < np.inf:
        place += 1
    return _BENDS[curve, place]


@routine
def from_inside(curve: int, end: float, other_end: float) -> tuple[float, float]:
    """The value at an end of a piece, and the slope there on the piece's side of any kink."""
    value, slope = value_and_slope(curve, end)
    if _BENDS[curve, 0] <= end and next_bend(curve, end - _UNDERFLOW - abs(end) * 2.0**-51) <= end:
        slope = value_and_slope(curve, end + math.copysign(abs(end) * 2.0**-51 + _UNDERFLOW, other_end - end))[1]
    return value, slope


@inlined
def _below(a: float, multiplier: float, z: float, value: float) -> float:
    return a * value - multiplier * z - _SLACK * (abs(a * value) + abs(multiplier * z)) - _UNDERFLOW * abs(a)


@routine
def _least_on_piece(curve: int, a: float, multiplier: float, left: float, right: float) -> float:
    (at_left, falling), (at_right, rising) = from_inside(curve, left, right), from_inside(curve, right, left)
    if not math.isfinite(a * at_left + a * at_right):
        return -np.inf
    falling, rising = a * falling - multiplier, a * rising - multiplier
    least = min(_below(a, multiplier, left, at_left), _below(a, multiplier, right, at_right))
    if not falling < 0 < rising:
        return least
    # It is convex, so the tangent at any point is below it. The Illinois rule closes in on a level one.
    enough = (right - left) * (1e-11 * min(-falling, rising) + 1e-15 * abs(multiplier))
    last_side, width, bound = 0, right - left, -np.inf
    for step in range(_MOST_STEPS):
        z = left + (right - left) * (falling / (falling - rising))
        if not left < z < right or (step % 3 == 2 and right - left > width / 2):
            z = left / 2 + right / 2
        if step % 3 == 2:
            width = right - left
        value, slope = value_and_slope(curve, z)
        slope = a * slope - multiplier
        if slope < 0:
            left, falling, rising, last_side = z, slope, rising / 2 if last_side < 0 else rising, -1
        else:
            right, rising, falling, last_side = z, slope, falling / 2 if last_side > 0 else falling, 1
        loss = abs(slope) * (right - left)
        bound = _below(a, multiplier, z, value) - loss
        if not loss > enough:
            break
    return min(least, bound) if math.isfinite(bound) else -np.inf


@routine
def least_of(curve: int, a: float, multiplier: float, lower: float, upper: float) -> float:
    """It is -inf if the interval reaches outside the curve's domain."""
    if a == 0:
        return -max(multiplier * lower, multiplier * upper)
    if not (math.isfinite(a + multiplier + lower + upper) and lower <= upper):
        return -np.inf
    reach = max(-lower, upper)
    if (_POLES[curve] and lower <= 0 <= upper) or (PERIODS[curve] and reach > _FARTHEST_PHASE):
        return -np.inf
    if PERIODS[curve] and multiplier > 0:  # each period is lower than the one before
        lower = max(lower, upper - 1.01 * PERIODS[curve])
    elif PERIODS[curve]:
        upper = min(upper, lower + 1.01 * PERIODS[curve])
    least = np.inf
    while True:
        right = min(next_bend(curve, lower), upper)
        least = min(least, _least_on_piece(curve, a, multiplier, lower, right))
        if right == upper:
            return least - 1e-15 * abs(multiplier) * reach
        lower = right
