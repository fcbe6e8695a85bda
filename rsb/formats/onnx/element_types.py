"""The type of each tensor's elements. Whole numbers are imported as real ones, which suits only some operators."""

from collections.abc import Sequence

import numpy as np
from onnx import helper

from . import layout, selection
from .file import NUMBER_TYPES, type_name
from .node import Node, Operator
from .refusal import Refusal
from .tensor import Computed, Value

_SOURCES = ("Constant", "ConstantOfShape", "Shape", "Size")
_TYPED_BY_INPUT = {"CastLike": 1, "Where": 1}

# On these types a sum or a product wraps around only where it would be a fault of the network.
_WIDE_INTEGERS = (np.dtype(np.int32), np.dtype(np.int64))
_WITHOUT_ROUNDING = frozenset({"Add", "MatMul", "Mul", "Neg", "ReduceSum", "Sub"})
_WITHOUT_ARITHMETIC = frozenset(
    {"Cast", "CastLike", "Clip", "MaxPool", "ReduceMax", "Relu", "Shape", "Size"}
    | layout.OPERATORS.keys()
    | selection.OPERATORS.keys()
)


def check_types(operator: str, inputs: Sequence[Value | None], types: Sequence[np.dtype | None]) -> None:
    """Refuse an operator that would round or wrap the whole numbers that it computes."""
    for index, (value, dtype) in enumerate(zip(inputs, types, strict=True)):
        if dtype is None or dtype.kind == "f" or not isinstance(value, Computed) or operator in _WITHOUT_ARITHMETIC:
            continue
        if not (operator in _WITHOUT_ROUNDING and dtype in _WIDE_INTEGERS):
            raise Refusal(f"input {index} is a computed tensor of type {_name(dtype)}; cast it to FLOAT first")


def type_of_result(node: Node, result: Value) -> np.dtype:
    if node.operator in _SOURCES:
        assert not isinstance(result, Computed)
        return result.dtype
    if node.operator == "Equal":
        return np.dtype(bool)
    return _target(node) if node.operator == "Cast" else node.type_of(_TYPED_BY_INPUT.get(node.operator, 0))


def _name(dtype: np.dtype) -> str:
    return type_name(helper.np_dtype_to_tensor_dtype(dtype))


def _target(node: Node) -> np.dtype:
    target = node.attribute("to")
    if target not in NUMBER_TYPES:
        raise Refusal(f"attribute to={type_name(target)} is not supported")
    return NUMBER_TYPES[target]


def _cast(node: Node, target: np.dtype) -> Value:
    node.without_effect("saturate", "round_mode")  # they concern 8-bit floats, which are refused
    value, source = node.input(0), node.type_of(0)
    if not isinstance(value, Computed):
        return value.astype(target)
    if target.kind == "f" or np.can_cast(source, target) or (source.kind != "f" and target in _WIDE_INTEGERS):
        return value
    raise Refusal(f"a cast of a computed tensor from {_name(source)} to {_name(target)} is not supported")


OPERATORS: dict[str, Operator] = {
    "Cast": lambda node: _cast(node, _target(node)),
    "CastLike": lambda node: _cast(node, node.type_of(1)),
}
