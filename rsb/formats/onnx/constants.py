"""Operators that make constants, or are supported only on them."""

import math

import numpy as np

from .limits import WEIGHTS
from .node import Node, Operator
from .refusal import Refusal
from .tensor import Value

_LITERALS = {
    "value": None,
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def _constant(node: Node) -> Value:
    for name, dtype in _LITERALS.items():
        if (value := node.attribute(name, None)) is not None:
            return np.asarray(value, dtype)
    node.refuse_unread_attributes()
    raise Refusal("attribute value is missing")


def _constant_of_shape(node: Node) -> Value:
    shape = node.integers("shape", 0)
    WEIGHTS.check_shape(shape)
    return np.full(shape, np.reshape(node.attribute("value", np.float32(0)), ()))


def _range(node: Node) -> Value:
    start, limit, delta = (node.constant(index).item() for index in range(3))
    WEIGHTS.check(math.ceil((limit - start) / delta))
    return np.arange(start, limit, delta).astype(node.constant(0).dtype)


def _shape(node: Node) -> Value:
    return np.array(node.input(0).shape[node.attribute("start", 0) : node.attribute("end", None)], np.int64)


def _modulus(node: Node) -> Value:
    if not node.constant(1).all():
        raise Refusal("division by zero")
    WEIGHTS.check_shape(np.broadcast_shapes(node.constant(0).shape, node.constant(1).shape))
    return (np.fmod if node.flag("fmod") else np.mod)(node.constant(0), node.constant(1))


OPERATORS: dict[str, Operator] = {
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Mod": _modulus,
    "NonZero": lambda node: np.array(np.nonzero(node.constant(0)), np.int64),
    "Range": _range,
    "Shape": _shape,
    "Size": lambda node: np.array(node.input(0).size, np.int64),
}
