"""Masks, which hide some scores from a Softmax or a maximum by making them minus infinity."""

import numpy as np

from .arithmetic import quotient
from .builder import Builder
from .node import Node, Typed
from .refusal import Refusal
from .selection import choose
from .tensor import Computed, Masked, Value, as_computed

LOWEST_FLOAT32 = float(np.finfo(np.float32).min)  # exporters write it for minus infinity
_LEAST_SCALE = 1e-6  # of masked scores, so that the lowest float32 stays far below any other


def unmasked(value: Value, builder: Builder) -> tuple[Value, np.ndarray]:
    """Finite values, and where they stand for minus infinity."""
    if isinstance(value, Masked):
        return value.shown(), value.is_hidden.reshape(value.shape)
    if isinstance(value, Computed):
        return value, np.zeros(value.shape, bool)
    is_hidden = value.astype(float) <= (LOWEST_FLOAT32 if builder.takes_lowest else -np.inf)
    builder.took_lowest |= bool(np.isfinite(value[is_hidden]).any())
    return np.where(is_hidden, 0, value), is_hidden


def applied(node: Node) -> Typed | None:
    """The result of a node that may mask, if it hides computed scores."""
    is_masked = any(isinstance(operand, Masked) for operand in node.inputs())
    if is_masked and node.operator in ("Div", "Max", "Mul"):
        return Typed(_clamped(node) if node.operator == "Max" else _scaled(node), node.type_of(0))
    operands = {"Add": node.inputs(), "Where": node.inputs()[1:]}.get(node.operator, [])
    if not any(isinstance(operand, Computed) for operand in operands):
        return None
    (left, hidden_left), (right, hidden_right) = (unmasked(operand, node.builder) for operand in operands)
    if not (is_masked or hidden_left.any() or hidden_right.any()):
        return None
    if node.operator == "Add":
        return Typed(_masked(node, as_computed(left) + right, hidden_left | hidden_right), node.type_of(1))
    if isinstance(condition := node.input(0), Computed):
        raise Refusal("a mask of minus infinity must be a constant; fix the inputs that it depends on")
    is_hidden = np.where(condition, hidden_left, hidden_right)
    return Typed(_masked(node, choose(condition, left, right), is_hidden), node.type_of(1))


def _masked(node: Node, value: Value, is_hidden: np.ndarray, factor: float = 1.0) -> Value:
    tensor = as_computed(value)
    is_hidden = np.broadcast_to(is_hidden, tensor.shape).ravel()
    scale = factor * min((one.scale for one in node.inputs() if isinstance(one, Masked)), default=1.0)
    if not scale > _LEAST_SCALE:
        raise Refusal("masked scores may be scaled only by positive constants of an ordinary size")
    if tensor.is_constant:
        return np.where(is_hidden, -np.inf, tensor.bias).reshape(tensor.shape)
    return Masked(tensor.shape, tensor.weight, tensor.bias, slots=tensor.slots, is_hidden=is_hidden, scale=scale)


def _scaled(node: Node) -> Value:
    own = int(node.operator == "Mul" and isinstance(node.input(1), Masked))
    (shown, is_hidden), factors = unmasked(node.input(own), node.builder), node.constant(1 - own)
    if node.operator == "Mul":
        return _masked(node, as_computed(shown) * factors, is_hidden, min(float(factors.min()), 1.0))
    return _masked(node, quotient(as_computed(shown), factors), is_hidden, min(float((1 / factors).min()), 1.0))


def _clamped(node: Node) -> Value:
    """Some transformers raise their masked scores to the lowest float32."""
    scores, *others = sorted(node.inputs(), key=lambda operand: not isinstance(operand, Masked))
    if not all(isinstance(other, np.ndarray) and unmasked(other, node.builder)[1].all() for other in others):
        raise Refusal("masked scores may be raised only to the lowest float32")
    return as_computed(scores).broadcast_to(np.broadcast_shapes(*(operand.shape for operand in node.inputs())))
