"""Comparisons and Boolean operators. A computed truth value is 0 or 1, and is made of steps."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .builder import Builder
from .gates import gate
from .limits import WEIGHTS
from .node import Node, Operator, Typed
from .recording import exactly
from .tensor import Computed, Value, as_computed

TRUTH = np.dtype(bool)


@exactly()
def is_at_least_zero(value: Computed, is_whole: bool, builder: Builder) -> Computed:
    """Between whole numbers the step is put halfway, where bounds can tell the two sides apart."""
    return gate(value + 0.5 * is_whole, builder)


@exactly()
def is_positive(value: Computed, is_whole: bool, builder: Builder) -> Computed:
    return -is_at_least_zero(-value, is_whole, builder) + 1.0


def is_zero(value: Computed, is_whole: bool, builder: Builder) -> Computed:
    return is_at_least_zero(value, is_whole, builder) - is_positive(value, is_whole, builder)


def _both(left: Computed, right: Computed, builder: Builder) -> Computed:
    return builder.relu(left + right - 1.0)


def _binary(
    on_constants: np.ufunc, on_computed: Callable[[Computed, Computed, bool, Builder], Computed], node: Node
) -> Typed:
    left, right = node.input(0), node.input(1)
    WEIGHTS.check_shape(np.broadcast_shapes(left.shape, right.shape))
    if not (isinstance(left, Computed) or isinstance(right, Computed)):
        return Typed(on_constants(left, right), TRUTH)
    return Typed(on_computed(as_computed(left), as_computed(right), node.type_of(0).kind != "f", node.builder), TRUTH)


def _not(node: Node) -> Value:
    value = node.input(0)
    return -value + 1.0 if isinstance(value, Computed) else np.logical_not(value)


def _is_infinite(node: Node) -> Typed:
    value, is_positive, is_negative = node.constant(0), node.flag("detect_positive", 1), node.flag("detect_negative", 1)
    return Typed((value == np.inf) & is_positive | (value == -np.inf) & is_negative, TRUTH)


def _thresholded_relu(node: Node) -> Value:
    excess = node.computed(0) - (alpha := node.attribute("alpha", 1.0))
    rise = node.builder.relu(excess)
    return rise + is_positive(excess, False, node.builder) * alpha if alpha else rise


OPERATORS: dict[str, Operator] = {
    "And": partial(_binary, np.logical_and, lambda a, b, _, builder: _both(a, b, builder)),
    "Equal": partial(_binary, np.equal, lambda a, b, *rest: is_zero(a - b, *rest)),
    "Greater": partial(_binary, np.greater, lambda a, b, *rest: is_positive(a - b, *rest)),
    "GreaterOrEqual": partial(_binary, np.greater_equal, lambda a, b, *rest: is_at_least_zero(a - b, *rest)),
    "IsInf": _is_infinite,
    "IsNaN": lambda node: Typed(np.isnan(node.constant(0)), TRUTH),
    "Less": partial(_binary, np.less, lambda a, b, *rest: is_positive(b - a, *rest)),
    "LessOrEqual": partial(_binary, np.less_equal, lambda a, b, *rest: is_at_least_zero(b - a, *rest)),
    "Not": _not,
    "Or": partial(_binary, np.logical_or, lambda a, b, _, builder: a + b - _both(a, b, builder)),
    "ThresholdedRelu": _thresholded_relu,
    "Xor": partial(_binary, np.logical_xor, lambda a, b, _, builder: a + b - _both(a, b, builder) * 2.0),
}
