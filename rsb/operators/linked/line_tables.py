"""The lines of linked operators in torch. The compiled code draws them at a few tangents, and torch picks among those.

So a curve is defined once, and a batch still learns where its lines touch.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rsb.compiled import EXACT_CURVE, WIDTH, padded, spend

from .. import requests as r
from ..contract import Line, Operator

_STEPS = 8  # between the ends of an interval; on a parabola, the nearest line loses a 64th of the chord's gap at most
_KEPT = [field // WIDTH for field in (r.TANGENT, r.LOW_SLOPE, r.LOW_SHIFT, r.HIGH_SLOPE, r.HIGH_SHIFT)]


def line_table(operator: Operator, kind: int, lower: np.ndarray, upper: np.ndarray) -> dict[str, np.ndarray]:
    """The fields that `batched_lines` reads besides those of a state, for float32 intervals of any shape."""
    if operator.batched_lines is not tabulated_lines:
        return {}
    # Subproblems of one tree share most of their intervals.
    intervals, places = np.unique((lower + 1j * upper).ravel(), return_inverse=True)
    intervals = intervals.astype(complex)
    tangents = np.linspace(intervals.real, intervals.imag, _STEPS + 1, axis=1).astype(np.float32)  # as in a state
    fields = np.zeros((_KEPT[-1] + 1, padded(tangents.size)))
    for field, values in (r.LOWER, intervals.real[:, None]), (r.UPPER, intervals.imag[:, None]), (r.TANGENT, tangents):
        fields[field // WIDTH, : tangents.size] = np.broadcast_to(values, tangents.shape).ravel()
    memory, serve = np.ascontiguousarray(fields.reshape(len(fields), -1, WIDTH).swapaxes(0, 1)), r.SERVICE.link()
    for address in range(memory.ctypes.data, memory.ctypes.data + memory.nbytes, memory[0].nbytes):
        serve(r.ENCLOSE, kind, 1, address)
    spend(EXACT_CURVE, len(memory) * (1 + operator.price))
    with np.errstate(over="ignore"):
        table = memory[:, _KEPT].swapaxes(1, 2).reshape(-1, len(_KEPT)).astype(np.float32)
    return {"table": table, "first_line": places.reshape(lower.shape) * (_STEPS + 1)}


def tabulated_lines(own: Mapping[str, Any]) -> tuple[Line, Line]:
    lines = _nearest(own)
    return lines[1:3], lines[3:]


def _nearest(own: Mapping[str, Any]) -> Any:
    share = ((own["tangent"] - own["lower"]) / (own["upper"] - own["lower"])).nan_to_num(0).clamp(0, 1)
    return own["table"][own["first_line"] + (share * _STEPS).round().long()].unbind(-1)
