"""Masks, which hide some scores from a Softmax or a maximum by making them minus infinity."""

import numpy as np

from .arithmetic import quotient
from .node import Node, Typed
from .refusal import Refusal
from .selection import choose
from .tensor import Computed, Masked, Value, as_computed

LOWEST_FLOAT32 = float(np.finfo(np.float32).min)  # exporters write it for minus infinity
_MOST_SCALING = 1e6  # of masked scores, so that the lowest float32 stays far below any other


def unmasked(value: Value) -> tuple[Value, np.ndarray]:
    """Finite values, and where they stand for minus infinity."""
    if isinstance(value, Masked):
        return value.shown(), value.is_hidden.reshape(value.shape)
    if isinstance(value, Computed):
        return value, np.zeros(value.shape, bool)
    is_hidden = value.astype(float) <= LOWEST_FLOAT32
    return np.where(is_hidden, 0, value), is_hidden


def _masked(value: Value, is_hidden: np.ndarray) -> Value:
    tensor = as_computed(value)
    is_hidden = np.broadcast_to(is_hidden, tensor.shape).ravel()
    if tensor.is_constant:
        return np.where(is_hidden, -np.inf, tensor.bias).reshape(tensor.shape)
    return Masked(tensor.shape, tensor.weight, tensor.bias, slots=tensor.slots, is_hidden=is_hidden)


def applied(node: Node) -> Typed | None:
    """The result of a node that may mask, if it hides computed scores."""
    if node.operator in ("Div", "Mul") and any(isinstance(operand, Masked) for operand in node.inputs()):
        return Typed(_scaled(node), node.type_of(0))
    operands = {"Add": node.inputs(), "Where": node.inputs()[1:]}.get(node.operator, [])
    if not any(isinstance(operand, Computed) for operand in operands):
        return None
    (left, hidden_left), (right, hidden_right) = map(unmasked, operands)
    if not any(isinstance(one, Masked) for one in operands) and not (hidden_left.any() or hidden_right.any()):
        return None
    if node.operator == "Add":
        scores = _masked(as_computed(left) + right, hidden_left | hidden_right)
    elif isinstance(condition := node.input(0), Computed):
        if all(np.isfinite(one).all() for one in operands if not isinstance(one, Computed)) and Masked not in map(
            type, operands
        ):
            return None
        raise Refusal("a mask of minus infinity must be a constant; fix the inputs that it depends on")
    else:
        scores = _masked(choose(condition, left, right), np.where(condition, hidden_left, hidden_right))
    return Typed(scores, node.type_of(1))


def _scaled(node: Node) -> Value:
    left, right = node.input(0), node.input(1)
    scores, factors = (right, left) if node.operator == "Mul" and isinstance(right, Masked) else (left, right)
    if isinstance(factors, Computed) or not 1 / _MOST_SCALING < factors.min() <= factors.max() < _MOST_SCALING:
        raise Refusal("masked scores may be scaled only by positive constants of an ordinary size")
    shown, is_hidden = unmasked(scores)
    return _masked(
        as_computed(shown) * factors if node.operator == "Mul" else quotient(as_computed(shown), factors), is_hidden
    )
