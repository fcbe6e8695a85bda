"""The lines of any of the curves. With the sign -1, the line below -f gives the one above f.

A line is the tangent at the nearest point of a stretch on which the curve is its own convex envelope. If there is no
such stretch, it has the slope of the chord.
"""

import numpy as np

from rsb.compiled import inlined, routine

from .minima import from_inside, least_of, next_bend, value_and_slope

NO_STRETCH = -1.0
# A stretch is kept as one whole float32: the number of its piece, and its ends as steps along that piece.
_PIECES, _STEPS = 16, 1024
_TOLERANCE = 1e-9  # of a line's terms


@inlined
def _along(left: float, right: float, step: int) -> float:
    return left + (right - left) * step / (_STEPS - 1)


@routine
def _tangent(curve: int, sign: float, left: float, right: float, z: float) -> tuple[float, float]:
    """Of sign · f, at a point of a piece. It keeps off the ends, where the curve may have a kink or no slope."""
    z = min(max(z, left + 1e-6 * (right - left)), right - 1e-6 * (right - left))
    value, slope = value_and_slope(curve, z)
    return sign * slope, sign * (value - slope * z)


@routine
def _last_clear_step(
    curve: int, sign: float, left: float, right: float, start: int, lower: float, upper: float
) -> float:
    """Going from one end of a convex piece, the last step whose tangent is below the curve on an interval ahead."""
    clear, blocked = (-1, _STEPS) if start == 0 else (_STEPS, -1)
    while abs(blocked - clear) > 1 and lower < upper:
        step = (clear + blocked) // 2
        slope, shift = _tangent(curve, sign, left, right, _along(left, right, step))
        if least_of(curve, sign, slope, lower, upper) >= shift - _TOLERANCE * (abs(shift) + abs(slope * upper)):
            clear = step
        else:
            blocked = step
    return clear if lower < upper else _STEPS - 1 - start


@routine
def stretch_near(curve: int, sign: float, lower: float, upper: float, z: float) -> float:
    best, nearest, left = NO_STRETCH, np.inf, lower
    for piece in range(_PIECES):
        right = min(next_bend(curve, left), upper)
        if sign * from_inside(curve, left, right)[1] < sign * from_inside(curve, right, left)[1]:
            last = _last_clear_step(curve, sign, left, right, 0, right, upper)
            first = _last_clear_step(curve, sign, left, right, _STEPS - 1, lower, left) if last >= 0 else _STEPS
            distance = max(_along(left, right, first) - z, z - _along(left, right, last))
            if first <= last and distance < nearest:
                best, nearest = (piece * _STEPS + first) * _STEPS + last, distance
        if not right < upper:
            break
        left = right
    return best


@routine
def tangent_line(curve: int, sign: float, lower: float, upper: float, stretch: float, z: float) -> tuple[float, float]:
    code, left = int(stretch), lower
    for _ in range(code // _STEPS**2):
        left = next_bend(curve, left)
    right = min(next_bend(curve, left), upper)
    z = min(max(z, _along(left, right, code // _STEPS % _STEPS)), _along(left, right, code % _STEPS))
    slope, shift = _tangent(curve, sign, left, right, z)
    return sign * slope, sign * shift


@routine
def chord_slope(curve: int, lower: float, upper: float) -> float:
    if upper - lower > 1e-9 * max(-lower, upper):
        return (value_and_slope(curve, upper)[0] - value_and_slope(curve, lower)[0]) / (upper - lower)
    return 0.0
