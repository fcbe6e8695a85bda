"""The precision in which a run computes and stores the results of each node."""

from collections.abc import Sequence

import numpy as np
from onnx import AttributeProto

from ..rounding import EXACT, Precision, precision_of
from . import constants, element_types, labels, layout, logic, quantisers, selection
from .doubts import as_addends, as_factors, doubt_about
from .node import Context, Typed
from .recording import recorder
from .roundings import stored
from .schedule import Step
from .tensor import Computed

MOVING = frozenset({*layout.OPERATORS, *element_types.OPERATORS})
_CHOOSING = ("Abs", "Clip", "GlobalMaxPool", "Max", "MaxPool", "Min", "ReduceMax", "ReduceMin", "Relu")
UNROUNDED = MOVING.union(
    _CHOOSING,
    ("Ceil", "Floor", "Round", "Sign"),
    (
        f"ai.onnx.ml.{name}"
        for name in ("ArrayFeatureExtractor", "Binarizer", "Imputer", "LabelEncoder", "OneHotEncoder", "ZipMap")
    ),
    *(module.OPERATORS for module in (constants, labels, logic, selection)),
    quantisers.OPERATORS,  # they say themselves how they round
)
_LINEAR_IN_EACH = ("Add", "Conv", "ConvTranspose", "Gemm", "MatMul", "Mean", "Mul", "Sub", "Sum")  # of their constants
_STORING = ("LogSoftmax", "Neg", "Softmax")  # these see to the stored type of a float themselves
_FLOAT = np.dtype(np.float32)


def precision_for(step: Step, inputs: Sequence[Typed | None], context: Context) -> Precision:
    if step.operator in UNROUNDED or inputs[0] is None:
        return EXACT
    precision = precision_of(_FLOAT if step.operator.startswith("ai.onnx.ml") else inputs[0].dtype)
    if precision.is_narrow and any(map(_is_lost_when_narrow, step.proto.attribute)):
        precision = precision.doubting(precision.stored.unit)
    doubts = doubt_about(inputs, context, step.operator)
    return (
        precision.doubting(*(as_addends if step.operator in _LINEAR_IN_EACH else as_factors)(doubts))
        if doubts
        else precision
    )


def _is_lost_when_narrow(attribute: AttributeProto) -> bool:
    """A runtime may cast an attribute to the tensor's type."""
    is_number = attribute.type == AttributeProto.FLOAT and attribute.name not in ("epsilon", "momentum")
    return is_number and np.ldexp(np.frexp(attribute.f)[0], 8) % 1 != 0


def as_stored(step: Step, result: Typed, precision: Precision) -> Typed:
    value, dtype = result
    if not isinstance(value, Computed) or value.head:
        return result
    if dtype.kind in "iu" and (step.operator == "Abs" or not (precision.is_exact or "ai.onnx.ml" in step.operator)):
        return Typed(stored(value, precision_of(dtype)), dtype)
    # A choice among numbers that are still wide is wide too, and one reader may get it so and another rounded.
    tape, own = recorder().tape, precision_of(dtype)
    is_wide = not precision.is_exact or (step.operator not in MOVING and tape is not None and tape.has_rounded)
    return Typed(stored(value, own), dtype) if own.is_narrow and is_wide and step.operator not in _STORING else result
