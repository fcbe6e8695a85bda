"""The answers of the curves, one lane at a time."""

import math

import numpy as np

from rsb.compiled import WIDTH, Pointer, inlined, pointer, routine

from .. import requests as r
from .curves import CURVES
from .envelopes import NO_STRETCH, chord_slope, stretch_near, tangent_line
from .minima import least_of, value_and_slope

_IS_SOFT_RELU = np.array([curve.is_soft_relu for curve in CURVES])
_WELL_INSIDE = 0.1  # of the width, from either end


@inlined
def _blurred(curve: int, z: float, reach: float) -> float:
    if reach > 1e-4 and _IS_SOFT_RELU[curve]:  # other curves have no dead side, or a pole that a secant could span
        return (value_and_slope(curve, z + reach)[0] - value_and_slope(curve, z - reach)[0]) / (2 * reach)
    return min(max(value_and_slope(curve, z)[1], -1e15), 1e15)


@inlined
def _gap(curve: int, lower: float, upper: float) -> float:
    slope = chord_slope(curve, lower, upper)
    return -least_of(curve, -1.0, -slope, lower, upper) - least_of(curve, 1.0, slope, lower, upper)


@routine
def _line(request: int, curve: int, sign: float, lane: Pointer, knee: int, line: int) -> None:
    """`line` is the field of its slope, which that of its shift follows."""
    lower, upper = lane[r.LOWER], lane[r.UPPER]
    if request == r.ENCLOSE:
        lane[knee] = stretch_near(curve, sign, lower, upper, lane[r.TANGENT]) if lower < upper else NO_STRETCH
    if lane[knee] != NO_STRETCH:
        lane[line], lane[line + WIDTH] = tangent_line(curve, sign, lower, upper, lane[knee], lane[r.TANGENT])
    elif request == r.ENCLOSE:
        lane[line] = slope = chord_slope(curve, lower, upper)
        shift = sign * least_of(curve, sign, sign * slope, lower, upper)
        lane[line + WIDTH] = shift if math.isfinite(shift) else 0.0  # padding may lie on a pole


@routine
def serve_curve(request: int, curve: int, memory: Pointer) -> None:
    for index in range(1 if request in (r.ONE_VALUE, r.ONE_GAP) else WIDTH):
        lane = pointer(memory, index)
        first, second = lane[r.FIRST], lane[r.SECOND]
        if request == r.LEAST:
            lane[r.FIRST] = least_of(curve, first, second, lane[r.THIRD], lane[r.FOURTH])
        elif request in (r.ENCLOSE, r.PLACE):
            lane[r.TANGENT] = min(max(lane[r.TANGENT], first), second)
            _line(request, curve, 1.0, lane, r.LOW_KNEE, r.LOW_SLOPE)
            _line(request, curve, -1.0, lane, r.HIGH_KNEE, r.HIGH_SLOPE)
        elif request == r.SPLIT_POINT:
            at_zero = _IS_SOFT_RELU[curve] and min(-first, second) > _WELL_INSIDE * (second - first)
            lane[r.FIRST] = 0.0 if at_zero else first / 2 + second / 2
        elif request == r.BLURRED:
            lane[r.FIRST] = _blurred(curve, first, second)
        elif request == r.ONE_GAP:
            lane[r.FIRST] = _gap(curve, first, second)
        else:
            value, slope = value_and_slope(curve, first)
            lane[r.FIRST] = slope if request == r.DERIVATIVE else value
