"""Masks, which hide some of a Softmax's scores by making them minus infinity."""

import numpy as np

from .node import Node, Typed
from .selection import choose
from .tensor import Computed, Masked, Value, as_computed

_LOWEST_FLOAT32 = float(np.finfo(np.float32).min)  # exporters write it for minus infinity


def unmasked(value: Value) -> tuple[Value, np.ndarray]:
    """Finite values, and where they stand for minus infinity."""
    if isinstance(value, Masked):
        return Computed(value.shape, value.weight, value.bias, slots=value.slots), value.is_hidden.reshape(value.shape)
    if isinstance(value, Computed):
        return value, np.zeros(value.shape, bool)
    is_hidden = value.astype(float) <= _LOWEST_FLOAT32
    return np.where(is_hidden, 0, value), is_hidden


def _masked(value: Value, is_hidden: np.ndarray) -> Value:
    tensor = as_computed(value)
    is_hidden = np.broadcast_to(is_hidden, tensor.shape).ravel()
    if tensor.is_constant:
        return np.where(is_hidden, -np.inf, tensor.bias).reshape(tensor.shape)
    return Masked(tensor.shape, tensor.weight, tensor.bias, slots=tensor.slots, is_hidden=is_hidden)


def applied(node: Node) -> Typed | None:
    """The result of a node that feeds only Softmax, if it hides computed scores."""
    operands = {"Add": node.inputs(), "Where": node.inputs()[1:]}.get(node.operator, [])
    if not any(isinstance(operand, Computed) for operand in operands):
        return None
    (left, hidden_left), (right, hidden_right) = map(unmasked, operands)
    if not (hidden_left.any() or hidden_right.any()):
        return None
    if node.operator == "Add":
        scores = _masked(as_computed(left) + right, hidden_left | hidden_right)
    else:
        scores = _masked(choose(node.constant(0), left, right), np.where(node.constant(0), hidden_left, hidden_right))
    return Typed(scores, node.type_of(1))
