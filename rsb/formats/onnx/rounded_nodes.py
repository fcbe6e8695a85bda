"""Executing a node so that the tape says how a run rounds it."""

from collections.abc import Sequence

import numpy as np

from ..rounding import EXACT, Doubt
from .computed_constants import Run, on_constants
from .doubts import as_addends, doubt_about
from .node import Context, Typed
from .precisions import as_stored, precision_for
from .recording import Recorder, is_recording, recorder, recording
from .roundings import approximate
from .schedule import Step
from .tensor import Computed, Value, as_computed

# A runtime cannot work these out beforehand from a fixed input, and may add their terms onto a computed tensor.
_FUSED_WITH_A_SUM = ("Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul")


def with_rounding(step: Step, inputs: Sequence[Typed | None], context: Context, run: Run) -> list[Typed]:
    tape, doubts = recorder().tape, doubt_about(inputs, context)
    if (
        context.has_fixed_inputs
        and step.operator in _FUSED_WITH_A_SUM
        and (first := inputs[0])
        and first.dtype.kind == "f"
    ):
        inputs = [Typed(as_computed(first.value), first.dtype), *inputs[1:]]
    if not any(typed and isinstance(typed.value, Computed) for typed in inputs):
        return on_constants(step, inputs, context, run)
    precision = precision_for(step, inputs, context)
    with recording(Recorder(tape, precision, step.place)):
        if precision.is_exact and doubts:
            # To move or compare a constant that is a little off is to move or compare numbers that are.
            doubt = as_addends(doubts)
            shaken = [typed and _shaken(typed, doubt) for typed in inputs]
            results = run(shaken, context)
            context.doubts.update({id(value): (value, doubt) for value, _ in results if isinstance(value, np.ndarray)})
            return [as_stored(step, _shaken(result, doubt), precision) for result in results]
        return [as_stored(step, result, precision) for result in run(inputs, context)]


def as_output(result: Typed, context: Context) -> Value:
    doubts = doubt_about([result], context) if is_recording() else []
    return approximate(as_computed(result.value), as_addends(doubts), EXACT) if doubts else result.value


def _shaken(typed: Typed, doubt: Doubt) -> Typed:
    if typed.dtype.kind != "f" or not isinstance(typed.value, Computed):
        return typed
    return Typed(approximate(typed.value, Doubt(2 * doubt.relative, 2 * doubt.absolute), EXACT), typed.dtype)
