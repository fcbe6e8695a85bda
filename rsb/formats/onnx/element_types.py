"""The type of each tensor's elements. Whole numbers are imported as real ones, which suits only some operators."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, helper

from ..rounding import BFLOAT16, WIDEST_WHOLE, is_bfloat16, precision_of
from . import classical, labels, layout, logic, quantisers, selection
from .file import NUMBER_TYPES, TEXT, type_name
from .node import Node, Operator, Typed
from .recording import is_recording
from .refusal import Refusal
from .roundings import stored
from .softmax import without_head
from .tensor import Computed, Value, as_computed

_SOURCES = ("Constant", "ConstantOfShape", "NonZero", "Shape", "Size")

# On these types a sum or a product seldom wraps around. Where it may, the tape says so.
_WIDE_INTEGERS = (np.dtype(np.int32), np.dtype(np.int64))
_WITHOUT_ROUNDING = frozenset({"Abs", "Add", "CumSum", "MatMul", "Mul", "Neg", "ReduceL1", "ReduceSum", "Sub"})
_MOVING = frozenset({"Shape", "Size", "ai.onnx.ml.ArrayFeatureExtractor", *layout.OPERATORS, *selection.OPERATORS})
_WITHOUT_ARITHMETIC = frozenset(
    {"ai.onnx.ml.LabelEncoder", "ai.onnx.ml.OneHotEncoder"}
    | {"Cast", "CastLike", "Clip", "Max", "MaxPool", "Min", "ReduceMax", "ReduceMin", "Relu", "Sign"}
    | {*_MOVING, *classical.OPERATORS, *labels.OPERATORS, *logic.OPERATORS, *quantisers.OPERATORS}
)


def check_types(operator: str, inputs: Sequence[Typed | None]) -> None:
    """Refuse an operator that would round or wrap the whole numbers that it computes, or that would read a name."""
    for index, typed in enumerate(inputs):
        if typed is None or typed.dtype.kind == "f" or operator in _MOVING:
            continue
        if typed.dtype == TEXT:
            raise Refusal(f"input {index} has the unsupported type STRING")
        is_exact = operator in _WITHOUT_ARITHMETIC or (operator in _WITHOUT_ROUNDING and typed.dtype in _WIDE_INTEGERS)
        if isinstance(typed.value, Computed) and not is_exact:
            raise Refusal(f"input {index} is a computed tensor of type {_name(typed.dtype)}; cast it to FLOAT first")


def with_type(node: Node, result: Value | Typed) -> Typed:
    if isinstance(result, Typed):
        return result
    is_source = node.operator in _SOURCES and not isinstance(result, Computed)
    return Typed(result, np.asarray(result).dtype if is_source else node.type_of(0))


def _name(dtype: np.dtype) -> str:
    return type_name(helper.np_dtype_to_tensor_dtype(dtype))


def _target(node: Node) -> np.dtype:
    target = node.attribute("to")
    if target == TensorProto.BFLOAT16:
        return BFLOAT16
    if target not in NUMBER_TYPES:
        raise Refusal(f"attribute to={type_name(target)} is not supported")
    return NUMBER_TYPES[target]


def _holds_all(node: Node, value: Computed, target: np.dtype) -> bool:
    """Whether the type holds every number that the tensor can have."""
    source, kind = node.type_of(0), precision_of(target).stored
    if source.kind == "f":
        own = precision_of(source).stored
        return own.unit >= kind.unit and own.largest <= kind.largest
    outcomes = node.ledger.outcomes(value).values()
    if len(outcomes) == value.size:
        largest = max((np.abs(outcome.values).max() for outcome in outcomes), default=0)
    else:
        largest = 1 if source.kind == "b" else min(np.iinfo(source).max, WIDEST_WHOLE)
    return bool(largest <= (2.0**kind.bits if target.kind == "f" else kind.largest))


def cast(node: Node, target: np.dtype) -> Typed:
    node.without_effect("saturate", "round_mode")  # they concern 8-bit floats, which are refused
    value, source, builder = node.input(0), node.type_of(0), node.builder
    if not isinstance(value, Computed):
        held = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16) if is_bfloat16(target) else target
        return Typed(value.astype(held).astype(target), target)
    if target.kind == "f" or np.can_cast(source, target) or (source.kind != "f" and target in _WIDE_INTEGERS):
        if not is_recording() or _holds_all(node, value, target):
            return Typed(value, target)
        return Typed(stored(as_computed(without_head(value, builder, node.ledger)), precision_of(target)), target)
    value = as_computed(without_head(value, builder, node.ledger))
    if target == logic.TRUTH:
        return Typed(-logic.is_zero(value, source.kind != "f", builder) + 1.0, target)
    if target in _WIDE_INTEGERS:  # towards zero
        above, below = (builder.activate(builder.relu(side), "floor") for side in (value, -value))
        return Typed(stored(above - below, precision_of(target)), target)
    raise Refusal(f"a cast of a computed tensor from {_name(source)} to {_name(target)} is not supported")


OPERATORS: dict[str, Operator] = {
    "Cast": lambda node: cast(node, _target(node)),
    "CastLike": lambda node: cast(node, node.type_of(1)),
}
