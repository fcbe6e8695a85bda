"""The answers of the staircases: floor(z), and the step, which is 1 from z = 0 on and 0 below."""

import math

import numpy as np

from rsb.compiled import WIDTH, Pointer, inlined, pointer, routine

from .. import requests as r
from .kinds import FARTHEST_JUMP

_SLACK = 2.0**-50
_SHORTEST_RUN = 1e-3  # of the interval, so that a line that climbs a jump stays of a size with it


@inlined
def _level(is_step: bool, z: float) -> float:
    return min(max(np.floor(z) + 1, 0.0), 1.0) if is_step and z == z else np.floor(z)


@inlined
def _jumps(is_step: bool, lower: float, upper: float) -> tuple[float, float]:
    """The first and the last, if the ends have different levels."""
    return (0.0, 0.0) if is_step else (np.floor(lower) + 1, np.floor(upper))


@routine
def _least(is_step: bool, a: float, multiplier: float, lower: float, upper: float) -> float:
    reach = max(-lower, upper)
    if not (math.isfinite(a + multiplier + lower + upper) and (is_step or reach <= FARTHEST_JUMP)):
        return -np.inf
    low, high = _level(is_step, lower), _level(is_step, upper)
    least = min(a * low - multiplier * lower, a * high - multiplier * upper)
    if low < high:  # the corners between the first and the last jump lie on a line
        first, last = _jumps(is_step, lower, upper)
        least = min(least, a * low + min(a, 0.0) - multiplier * first, a * high - max(a, 0.0) - multiplier * last)
    return least - _SLACK * (abs(a) * (1 + max(-low, high)) + abs(multiplier) * reach)


@inlined
def _lines(is_step: bool, lane: Pointer) -> None:
    """The edges of the convex hull that lie over and under the tangent point."""
    lower, upper = lane[r.LOWER], lane[r.UPPER]
    z = lane[r.TANGENT] = min(max(lane[r.TANGENT], lower), upper)
    below = above = 0.0
    if _level(is_step, lower) < _level(is_step, upper):
        (first, last), shortest = _jumps(is_step, lower, upper), _SHORTEST_RUN * (upper - lower) + 1e-20
        below = 0.0 if z < first else 1.0 if z < last else 1 / max(upper - last, shortest)
        above = 1 / max(first - lower, shortest) if z < first else 1.0 if z < last else 0.0
    lane[r.LOW_SLOPE], lane[r.LOW_SHIFT] = below, _least(is_step, 1.0, below, lower, upper)
    lane[r.HIGH_SLOPE], lane[r.HIGH_SHIFT] = above, -_least(is_step, -1.0, -above, lower, upper)


@routine
def serve_stairs(request: int, is_step: bool, memory: Pointer) -> None:
    for index in range(1 if request in (r.ONE_VALUE, r.ONE_GAP) else WIDTH):
        lane = pointer(memory, index)
        first, second = lane[r.FIRST], lane[r.SECOND]
        if request == r.LEAST:
            lane[r.FIRST] = _least(is_step, first, second, lane[r.THIRD], lane[r.FOURTH])
        elif request in (r.VALUE, r.ONE_VALUE):
            lane[r.FIRST] = _level(is_step, first)
        elif request == r.BLURRED and is_step:
            lane[r.FIRST] = second / (math.pi * (first * first + second * second) + 1e-30)
        elif request == r.BLURRED:
            lane[r.FIRST] = (np.floor(first + second) - np.floor(first - second)) / (2 * second + 1e-30)
        elif request in (r.ENCLOSE, r.PLACE):
            _lines(is_step, lane)
        elif request == r.DERIVATIVE:
            lane[r.FIRST] = 0.0
        elif request == r.ONE_GAP:
            lane[r.FIRST] = _level(is_step, first) < _level(is_step, second)
        elif _level(is_step, first) < _level(is_step, second):  # else the split point stays the lower end
            lowest, highest = _jumps(is_step, first, second)
            lane[r.FIRST] = min(max(np.floor(first / 2 + second / 2 + 0.5), lowest), highest)
