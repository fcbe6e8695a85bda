"""How far a run's value of a constant may lie from the importer's."""

import math
from collections.abc import Sequence

import numpy as np

from ..rounding import Doubt
from .node import Context, Typed
from .refusal import Refusal

_MOST_DOUBT = 0.01
# onnxruntime takes a spelt-out GELU for the real one if its constants come this near.
_GELU_CONSTANTS, _NEAR = (
    np.array([math.sqrt(2), 1, 0.5, math.sqrt(2 / math.pi), 0.044715, 0.044715 * math.sqrt(2 / math.pi), 3]),
    3e-5,
)


def doubt_about(inputs: Sequence[Typed | None], context: Context, operator: str = "") -> list[tuple[np.ndarray, Doubt]]:
    """For those inputs that are in doubt."""
    found, idle = [], {"Add": (0,), "Sub": (0,), "Mul": (1,), "Div": (1,)}.get(operator, ())
    for typed in inputs:
        if typed and typed.dtype.kind == "f" and isinstance(value := typed.value, np.ndarray):
            if id(value) in context.doubts:
                found.append(context.doubts[id(value)])
            elif value.size == 1 and value.dtype == np.float64 and value.astype(np.float32).item() in idle:
                # onnxruntime drops a product with what float32 takes for 1, and a sum with what it takes for 0.
                distance, is_factor = abs(value.item() - round(value.item())), value.item() > 0.5
                found += [(value, Doubt(2 * distance * is_factor, distance * (not is_factor)))] if distance else []
            elif context.may_spell_gelu and value.size == 1:
                distance = np.abs(value.item() / _GELU_CONSTANTS - 1).min()
                found += [(value, Doubt(distance, 0.0))] if 2.0**-24 < distance < _NEAR else []
    return found


def as_addends(doubts: Sequence[tuple[np.ndarray, Doubt]]) -> Doubt:
    return Doubt(*(max((doubt[part] for _, doubt in doubts), default=0.0) for part in range(2)))


def as_factors(doubts: Sequence[tuple[np.ndarray, Doubt]]) -> Doubt:
    """With no absolute part."""
    relative = sum(
        doubt.relative + (doubt.absolute and doubt.absolute / np.abs(value).min(initial=np.inf).astype(float))
        for value, doubt in doubts
    )
    if not relative < _MOST_DOUBT:
        raise Refusal("the graph computes one of its constants with heavy cancellation; fold that constant first")
    return Doubt(1.1 * relative, 0.0)
