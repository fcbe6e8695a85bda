"""Constants that the graph computes. A run rounds those in its own way, so the importer's values are in doubt."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..rounding import Allowances, Doubt, Inputs, Precision, Tape
from .builder import Builder
from .ledger import Ledger
from .node import Context, Typed
from .recording import Recorder, recording
from .refusal import Refusal
from .tensor import Computed, Value

_MOST_DOUBT = 0.01
# onnxruntime takes a spelt-out GELU for the real one if its constants come this near.
_GELU_CONSTANTS, _NEAR = (
    np.array([math.sqrt(2), 1, 0.5, math.sqrt(2 / math.pi), 0.044715, 0.044715 * math.sqrt(2 / math.pi), 3]),
    3e-5,
)


def doubt_about(inputs: Sequence[Typed | None], context: Context) -> list[tuple[np.ndarray, Doubt]]:
    """For those inputs that are in doubt."""
    found = []
    for typed in inputs:
        if typed and typed.dtype.kind == "f" and isinstance(value := typed.value, np.ndarray):
            if id(value) in context.doubts:
                found.append(context.doubts[id(value)])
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


def doubts_of_results(
    values: Sequence[Value],
    first: Typed,
    precision: Precision,
    context: Context,
    run: Callable[[Typed, Context], list[Typed]],
) -> list[Doubt]:
    """Of a node on constants, by running it again with its first input as the input of a network."""
    assert isinstance(first.value, np.ndarray)
    tape, size, given = Tape(), first.value.size, first.value.astype(float).reshape(-1, 1)
    is_finite = np.isfinite(given)  # a mask may hold minus infinity, which nothing rounds
    given = np.where(is_finite, given, 1)
    doubt = as_addends(doubt_about([first], context))
    reach = doubt.absolute + doubt.relative * np.abs(given)
    builder = Builder(size, context.builder.deadline)
    with recording(Recorder(tape, precision)):
        tape.record(Inputs(np.array(np.inf)), size, (), "", False)
        results = run(
            Typed(builder.variables(first.value.shape, 0), first.dtype),
            replace(context, builder=builder, ledger=Ledger()),
        )
        slots = [result.value.recorded() if isinstance(result.value, Computed) else None for result in results]
    allowances = Allowances(tape, given - reach, given + reach, np.zeros(size, bool))
    return [
        Doubt(0.0, 0.0) if own is None else _doubt(np.ravel(value), *allowances.of(own)[:2], precision)  # type: ignore[arg-type]
        for value, own in zip(values, slots, strict=True)
    ]


def _doubt(values: np.ndarray, lower: np.ndarray, upper: np.ndarray, precision: Precision) -> Doubt:
    is_finite = np.isfinite(values)
    values = values[is_finite].astype(float)
    errors = np.maximum(upper[is_finite, 0] - values, values - lower[is_finite, 0])
    if np.isnan(errors).any():
        raise Refusal("a run may overflow in computing this constant; fold it first")
    relative = min(float((errors / np.abs(values)).max(initial=0, where=values != 0)), 256 * precision.stored.unit)
    return Doubt(relative, float((errors - relative * (1 + 1e-9) * np.abs(values)).max(initial=0)))
