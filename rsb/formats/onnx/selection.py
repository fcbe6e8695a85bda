"""Operators that choose elements by a mask or by indices."""

import numpy as np

from .limits import TENSOR_ELEMENTS, WEIGHTS
from .node import Node, Operator
from .tensor import Computed, Value, join_flat


def _choose(mask: np.ndarray, where_true: Value, where_false: Value) -> Value:
    shape = np.broadcast_shapes(mask.shape, where_true.shape, where_false.shape)
    if not (isinstance(where_true, Computed) or isinstance(where_false, Computed)):
        WEIGHTS.check_shape(shape)
        return np.where(mask, where_true, where_false)
    TENSOR_ELEMENTS.check_shape(shape)
    first, second = (np.arange(value.size).reshape(value.shape) for value in (where_true, where_false))
    return join_flat([where_true, where_false]).take(np.where(mask, first, second + first.size))


def _where(node: Node) -> Value:
    return _choose(node.constant(0), node.input(1), node.input(2))


OPERATORS: dict[str, Operator] = {"Where": _where}
