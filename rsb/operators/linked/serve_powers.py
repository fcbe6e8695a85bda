"""The answers of z and z². Products need many of both, so they work on whole vectors and in closed form."""

from rsb.compiled import Pointer, load, maximum, minimum, routine, store, where

from .. import requests as r

_SLACK = 2.0**-50


@routine
def serve_identity(request: int, memory: Pointer) -> None:
    """Its value is its argument, and its split point the lower end, which is never split."""
    if request == r.LEAST:
        slope = load(memory, r.FIRST) - load(memory, r.SECOND)
        least = minimum(slope * load(memory, r.THIRD), slope * load(memory, r.FOURTH))
        store(memory, r.FIRST, least - _SLACK * abs(least))
    elif request == r.ENCLOSE:
        for line in (r.LOW_SLOPE, r.HIGH_SLOPE):
            store(memory, line, 1)
            store(memory, line + r.SECOND, 0)
    elif request in (r.DERIVATIVE, r.BLURRED, r.ONE_GAP):
        store(memory, r.FIRST, 0 if request == r.ONE_GAP else 1)


@routine
def serve_square(request: int, memory: Pointer) -> None:
    first, second = load(memory, r.FIRST), load(memory, r.SECOND)
    if request == r.LEAST:
        a, multiplier, lower, upper = first, second, load(memory, r.THIRD), load(memory, r.FOURTH)
        z = minimum(maximum(multiplier / (2 * a), lower), upper)
        z = where(a > 0, z, where(a * (lower + upper) < multiplier, upper, lower))
        # Where rounding could pick the wrong end, the two differ by no more than this slack.
        reach = where(a > 0, abs(z), 2 * maximum(-lower, upper))
        store(memory, r.FIRST, (a * z - multiplier) * z - _SLACK * (abs(a) * reach + abs(multiplier)) * reach)
    elif request in (r.ENCLOSE, r.PLACE):
        touch = minimum(maximum(load(memory, r.TANGENT), first), second)
        store(memory, r.TANGENT, touch)
        store(memory, r.LOW_SLOPE, 2 * touch)
        store(memory, r.LOW_SHIFT, -touch * touch)
        store(memory, r.HIGH_SLOPE, first + second)
        store(memory, r.HIGH_SHIFT, -first * second)
    elif request == r.SPLIT_POINT:
        store(memory, r.FIRST, first / 2 + second / 2)
    elif request == r.ONE_GAP:
        memory[r.FIRST] = (memory[r.SECOND] - memory[r.FIRST]) ** 2 / 4
    elif request == r.ONE_VALUE:
        memory[r.FIRST] *= memory[r.FIRST]
    else:
        store(memory, r.FIRST, first * first if request == r.VALUE else 2 * first)
