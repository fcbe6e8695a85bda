"""Executing a node so that the tape says how a run rounds it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from onnx import AttributeProto

from ..rounding import EXACT, Doubt, Precision, precision_of
from . import constants, element_types, labels, layout, logic, selection
from .computed_constants import as_addends, as_factors, doubt_about, doubts_of_results
from .node import Context, Typed
from .recording import Recorder, is_recording, recorder, recording
from .roundings import approximate, stored
from .schedule import Step
from .tensor import Computed, Value, as_computed

Run = Callable[[Sequence[Typed | None], Context], list[Typed]]

_UNROUNDED = frozenset(
    {
        "Abs",
        "Ceil",
        "Clip",
        "Floor",
        "GlobalMaxPool",
        "Max",
        "MaxPool",
        "Min",
        "ReduceMax",
        "ReduceMin",
        "Relu",
        "Round",
    }
    | {"Sign", "ai.onnx.ml.ArrayFeatureExtractor", "ai.onnx.ml.Binarizer", "ai.onnx.ml.Imputer", "ai.onnx.ml.ZipMap"}
    | {*constants.OPERATORS, *element_types.OPERATORS, *labels.OPERATORS, *layout.OPERATORS, *logic.OPERATORS}
    | {*selection.OPERATORS}
)
_LINEAR_IN_EACH = ("Add", "Mean", "Mul", "Sub", "Sum")  # of their constants
_STORING = ("LogSoftmax", "Neg", "Softmax")  # these see to the stored type of a float themselves
_FLOAT = np.dtype(np.float32)


def with_rounding(step: Step, inputs: Sequence[Typed | None], context: Context, run: Run) -> list[Typed]:
    tape, doubts = recorder().tape, doubt_about(inputs, context)
    if not any(typed and isinstance(typed.value, Computed) for typed in inputs):
        return _on_constants(step, inputs, context, run)
    precision = _precision(step, inputs, context)
    with recording(Recorder(tape, precision, step.place)):
        if precision.is_exact and doubts:
            # To move or compare a constant that is a little off is to move or compare numbers that are.
            doubt = as_addends(doubts)
            shaken = [typed and _shaken(typed, doubt) for typed in inputs]
            return [_shaken(result, doubt) for result in run(shaken, context)]
        return [_as_stored(step, result, precision) for result in run(inputs, context)]


def as_output(result: Typed, context: Context) -> Value:
    doubts = doubt_about([result], context) if is_recording() else []
    return approximate(as_computed(result.value), as_addends(doubts), EXACT) if doubts else result.value


def _precision(step: Step, inputs: Sequence[Typed | None], context: Context) -> Precision:
    if step.operator in _UNROUNDED or inputs[0] is None:
        return EXACT
    precision = precision_of(_FLOAT if step.operator.startswith("ai.onnx.ml") else inputs[0].dtype)
    if precision.is_narrow and any(map(_is_lost_when_narrow, step.proto.attribute)):
        precision = precision.doubting(precision.stored.unit)
    doubts = doubt_about(inputs, context)
    return (
        precision.doubting(*(as_addends if step.operator in _LINEAR_IN_EACH else as_factors)(doubts))
        if doubts
        else precision
    )


def _is_lost_when_narrow(attribute: AttributeProto) -> bool:
    """A runtime may cast an attribute to the tensor's type."""
    is_number = attribute.type == AttributeProto.FLOAT and attribute.name not in ("epsilon", "momentum")
    return is_number and np.ldexp(np.frexp(attribute.f)[0], 8) % 1 != 0


def _as_stored(step: Step, result: Typed, precision: Precision) -> Typed:
    value, dtype = result
    if not isinstance(value, Computed) or value.head:
        return result
    if dtype.kind in "iu" and (step.operator == "Abs" or not (precision.is_exact or "ai.onnx.ml" in step.operator)):
        return Typed(stored(value, precision_of(dtype)), dtype)
    return Typed(stored(value, precision), dtype) if precision.is_narrow and step.operator not in _STORING else result


def _shaken(typed: Typed, doubt: Doubt) -> Typed:
    if typed.dtype.kind != "f" or not isinstance(typed.value, Computed):
        return typed
    return Typed(approximate(typed.value, Doubt(2 * doubt.relative, 2 * doubt.absolute), EXACT), typed.dtype)


def _on_constants(step: Step, inputs: Sequence[Typed | None], context: Context, run: Run) -> list[Typed]:
    with recording(Recorder()):
        results = run(inputs, context)
    if not any(dtype.kind == "f" and value.size for value, dtype in results):
        return results
    if step.operator in _UNROUNDED or step.operator == "Neg":
        doubts = [_of_moved(step, inputs, result, context) for result in results]
    else:
        first, *others = inputs
        assert first is not None
        own = replace(context, doubts={key: one for key, one in context.doubts.items() if key != id(first.value)})
        precision = _precision(
            step, inputs, context if any(one and one.value is first.value for one in others) else own
        )

        def again(given: Typed, scratch: Context) -> list[Typed]:
            return [_as_stored(step, result, precision) for result in run([given, *others], scratch)]

        doubts = doubts_of_results([value for value, _ in results], first, precision, context, again)
    for (value, _), doubt in zip(results, doubts, strict=True):
        if any(doubt) and isinstance(value, np.ndarray):
            context.doubts[id(value)] = value, doubt  # the value stays alive, so that its id stays its own
    return results


def _of_moved(step: Step, inputs: Sequence[Typed | None], result: Typed, context: Context) -> Doubt:
    doubt, value, kind = as_addends(doubt_about(inputs, context)), result.value, precision_of(result.dtype).stored
    assert isinstance(value, np.ndarray)
    if step.operator == "Range" and (value % 1).any():  # a runtime adds the step again and again
        return Doubt(doubt.relative, doubt.absolute + value.size * kind.unit * float(np.abs(value).max()))
    if step.operator in element_types.OPERATORS and inputs[0] and (any(doubt) or np.any(inputs[0].value != value)):
        is_small = bool(((np.abs(value) < kind.tiny) & (inputs[0].value != 0)).any())
        return Doubt(doubt.relative + 1.01 * kind.unit, doubt.absolute + kind.tiny * is_small)
    return doubt
