"""The linked operators as Python sees them. Their arrays go through the same compiled code as the kernels' vectors."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from rsb.compiled import WIDTH, padded

from .. import requests as r
from ..contract import Line, Operator
from . import kinds
from .curves import CURVES, Curve
from .line_tables import tabulated_lines
from .service import serve

r.SERVICE.provide(serve)


def _answers(request: int, kind: int, *arguments: np.ndarray | float) -> np.ndarray:
    arrays = np.broadcast_arrays(*arguments)
    size, spare = arrays[0].size, np.zeros(padded(arrays[0].size))
    memory = np.zeros((len(spare) // WIDTH, r.ARGUMENTS // WIDTH, WIDTH))
    for place, array in enumerate(arrays):
        spare[:size] = array.ravel()
        memory[:, place] = spare.reshape(-1, WIDTH)
    r.SERVICE.link()(request, kind, len(memory), memory.ctypes.data)
    return memory[:, 0].ravel()[:size].reshape(arrays[0].shape)


def _strip(kind: int, slope: np.ndarray | float, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The range of f(z) - slope · z."""
    return _answers(r.LEAST, kind, 1.0, slope, lower, upper), -_answers(r.LEAST, kind, -1.0, -slope, lower, upper)


def _curve_image(curve: Curve, kind: int, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    least, most = _strip(kind, 0.0, lower, upper)
    return np.where(curve.is_never_negative & np.isfinite(least), least.clip(0), least), most


def _square_image(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.square(np.clip(0, lower, upper)), np.square(np.maximum(-lower, upper))


def _floor_image(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_near = np.maximum(-lower, upper) <= kinds.FARTHEST_JUMP
    return np.where(is_near, np.floor(lower), -np.inf), np.where(is_near, np.floor(upper), np.inf)


def _step(z: np.ndarray) -> np.ndarray:
    return np.heaviside(z, 1.0)


def _linearised(kind: int, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, ...]:
    slope = np.nan_to_num(_answers(r.DERIVATIVE, kind, lower / 2 + upper / 2), posinf=0, neginf=0)
    ends = np.array(_strip(kind, slope, lower, upper))
    least, most = np.where((lower == 0) & (upper == 0) & np.isinf(ends), 0, ends)  # padding may lie on a pole
    return slope, least / 2 + most / 2, most / 2 - least / 2


def _identity_lines(own: Mapping[str, Any]) -> tuple[Line, Line]:
    return (line := (own["high_slope"], own["high_shift"])), line


def _square_lines(own: Mapping[str, Any]) -> tuple[Line, Line]:
    return (2 * own["tangent"], -own["tangent"].square()), (own["high_slope"], own["high_shift"])


def _operator(name: str, kind: int, **members: Any) -> Operator:
    shared: dict[str, Any] = {
        "is_rectifier": False, "is_never_negative": False, "narrowest": 0.0, "runtime_error": 0.0, "price": 1,
        "linearised": partial(_linearised, kind), "batched_lines": tabulated_lines,
    }  # fmt: skip
    return Operator(name, is_linked=True, **(shared | members))


def _curve(kind: int, curve: Curve) -> Operator:
    return _operator(
        curve.name, kind, is_never_negative=curve.is_never_negative, narrowest=curve.narrowest, runtime_error=4.0,
        exact=partial(_answers, r.VALUE, kind), image=partial(_curve_image, curve, kind), price=4 * WIDTH,
    )  # fmt: skip


LINKED = (
    _operator(
        "identity", kinds.IDENTITY, narrowest=np.inf, exact=np.copy, image=lambda lower, upper: (lower, upper),
        batched_lines=_identity_lines,
    ),
    _operator(
        "square", kinds.SQUARE, is_never_negative=True, narrowest=1e-4, runtime_error=1.0, exact=np.square,
        image=_square_image, batched_lines=_square_lines,
    ),
    _operator(
        "step", kinds.STEP, is_never_negative=True, jumps_within=0.0, price=4, exact=_step,
        image=lambda lower, upper: (_step(lower), _step(upper)),
    ),
    _operator("floor", kinds.FLOOR, jumps_within=kinds.FARTHEST_JUMP, price=4, exact=np.floor, image=_floor_image),
    *(_curve(kind, curve) for kind, curve in enumerate(CURVES, kinds.FIRST_CURVE)),
)  # fmt: skip
