"""Non-linear operators, written with ReLU and sigmoid neurons."""

import math
from functools import reduce

import numpy as np

from ..rounding import Clipped, Doubt
from .arithmetic import reduction_groups
from .builder import Builder
from .limits import WEIGHTS
from .node import Node, Operator
from .recording import exactly, recorder
from .refusal import Refusal
from .roundings import approximate, known_as, through, unless_lost
from .tensor import Computed, Masked, Value, as_weights, join_flat

ABSENT = -1
DISTANT = 1e4  # a constant past this is kept out of sums in which it would cancel

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_MOST_WEIGHTS_IN_A_SKIP = 500_000


@exactly()
def maximum(tensor: Computed, groups: np.ndarray, builder: Builder) -> Computed:
    """The largest element at each group of positions along the last axis, which may hold ABSENT.

    A balanced tournament with max(a, b) = a + relu(b - a): n elements take ceil(log2(n)) layers.
    """
    players: np.ndarray = groups.reshape(-1, groups.shape[-1]).astype(np.int64)
    players = np.take_along_axis(players, np.argsort(players == ABSENT, axis=1, kind="stable"), axis=1)
    while (players[:, 1:] != ABSENT).any():
        players = np.pad(players, ((0, 0), (0, players.shape[1] % 2)), constant_values=ABSENT)
        first, second = players[:, 0::2], players[:, 1::2]
        paired = second != ABSENT
        unpaired = ~paired & (first != ABSENT)
        # Overlapping windows meet the same pair, and share its neuron.
        matches, match_of = np.unique(first[paired] * tensor.size + second[paired], return_inverse=True)
        byes, bye_of = np.unique(first[unpaired], return_inverse=True)
        a, b = tensor.take(matches // tensor.size), tensor.take(matches % tensor.size)
        tensor = join_flat([builder.maximum(a, b), tensor.take(byes)])
        players = np.full(first.shape, ABSENT)
        players[paired], players[unpaired] = match_of, len(matches) + bye_of
    return tensor.take(players[:, 0].reshape(groups.shape[:-1]))


def _relu_of_each(tensors: list[Computed], builder: Builder) -> list[Computed]:
    """One layer for several tensors of the same shape."""
    neurons = builder.relu(join_flat(tensors))
    return [neurons.take(tensor.positions() + part * tensor.size) for part, tensor in enumerate(tensors)]


def leaky(tensor: Computed, slope: np.ndarray | float, builder: Builder) -> Computed:
    precision, slopes = recorder().precision, as_weights(slope)
    flushed = precision.stored.tiny * float(np.abs(slopes).max(initial=0))
    doubt = Doubt(precision.inner.unit + precision.doubt + precision.stored.unit * precision.is_narrow, flushed)
    return approximate(_leaky(tensor, slopes, builder), doubt, precision)


@exactly()
def _leaky(tensor: Computed, slopes: np.ndarray, builder: Builder) -> Computed:
    if tensor.weight.nnz <= _MOST_WEIGHTS_IN_A_SKIP:
        return tensor * slopes + builder.relu(tensor) * (1 - slopes)
    # Skip upon skip would fill the matrices of a deep convolutional network, so spend a second neuron instead.
    positive, negative = _relu_of_each([tensor, -tensor], builder)
    return positive - negative * slopes


def magnitude(tensor: Computed, builder: Builder) -> Computed:
    return known_as(_leaky(tensor, np.array(-1.0), builder), "magnitude", tensor)


def _abs(node: Node) -> Value:
    value = node.input(0)
    return magnitude(value, node.builder) if isinstance(value, Computed) else np.abs(value)


def _prelu(node: Node) -> Value:
    tensor, slope = node.computed(0), node.constant(1)
    if node.opset < 7 and slope.size > 1:
        raise Refusal("several slopes are supported only from opset 7, which defines how they broadcast")
    return leaky(tensor, slope, node.builder)


def tanh(tensor: Computed, builder: Builder) -> Computed:
    return builder.activate(tensor * 2.0, "sigmoid") * 2.0 - 1.0


def _clip(node: Node) -> Value:
    value = node.input(0)
    low, high = node.number("min", 1, -math.inf), node.number("max", 2, math.inf)
    if math.isnan(low) or math.isnan(high):
        raise Refusal("a bound is not a number")
    low = min(low, high)
    if not isinstance(value, Computed):
        return np.clip(value, low, high).astype(value.dtype)
    return clipped(value, low, high, node.builder)


def _hard_sigmoid(node: Node) -> Value:
    alpha, beta = node.attribute("alpha", float(np.float32(0.2))), node.attribute("beta", 0.5)
    return clipped(node.computed(0) * alpha + beta, 0.0, 1.0, node.builder)


@exactly()
def clipped(value: Computed, low: float, high: float, builder: Builder) -> Computed:
    result = _clipped(value, low, high, builder)
    return result if result is value else through(Clipped(low, high), result, value, rounds=False)


def _clipped(value: Computed, low: float, high: float, builder: Builder) -> Computed:
    # Exporters write the largest float32 for "no bound".
    has_low, has_high = low > -_LARGEST_FLOAT32, high < _LARGEST_FLOAT32
    if not has_low:
        return value - builder.relu(value - high) if has_high else value
    # low + relu(x - low) is the sparser form, but a distant bound would round x away.
    distant = low < -DISTANT
    arguments = [-value + low if distant else value - low, *([value - high] if has_high else [])]
    lower, *upper = _relu_of_each(arguments, builder)
    raised = lower + (value if distant else low)
    return raised - upper[0] if upper else raised


def _global_max_pool(node: Node) -> Value:
    tensor = node.computed(0)
    return maximum(tensor, tensor.positions().reshape(*tensor.shape[:2], *[1] * (tensor.ndim - 2), -1), node.builder)


def _at_least(tensor: Computed, bounds: np.ndarray, builder: Builder) -> Computed:
    """One neuron for each element that has a bound, in the forms that `clipped` takes."""
    tensor = tensor.broadcast_to(np.broadcast_shapes(tensor.shape, bounds.shape))
    bounds = np.broadcast_to(bounds, tensor.shape).astype(float)
    is_bounded, is_distant = ~(bounds <= -_LARGEST_FLOAT32), bounds < -DISTANT
    arguments = (tensor - np.where(is_bounded, bounds, 0)) * np.where(is_distant, -1.0, 1.0)
    neurons = join_flat([np.zeros(1), builder.relu(arguments.take(np.flatnonzero(is_bounded)))])
    excess = neurons.take(np.cumsum(is_bounded).reshape(tensor.shape) * is_bounded)
    raised = excess + tensor * is_distant + np.where(is_distant, 0, bounds)
    return known_as(raised, "maximum", tensor, bounds.clip(min=-_LARGEST_FLOAT32))


def _extreme(node: Node) -> Value:
    sign, extreme = (1.0, np.maximum) if node.operator == "Max" else (-1.0, np.minimum)
    shape = np.broadcast_shapes(*(value.shape for value in node.inputs()))
    WEIGHTS.check_shape(shape)
    constants = [value for value in node.inputs() if not isinstance(value, Computed)]
    tensors = [value.broadcast_to(shape) * sign for value in node.inputs() if isinstance(value, Computed)]
    if not tensors:
        return reduce(extreme, constants)
    joined = join_flat(tensors)
    result = maximum(joined, np.moveaxis(joined.positions().reshape(len(tensors), *shape), 0, -1), node.builder)
    if constants:
        result = _at_least(result, np.asarray(reduce(extreme, constants), float) * sign, node.builder)
    return result * sign


def _reduce_extreme(node: Node) -> Value:
    value, tensor, is_max = node.input(0), node.computed(0), node.operator == "ReduceMax"
    groups = reduction_groups(node, tensor)
    if isinstance(value, Masked):
        largest = maximum(value.shown(), np.where(value.shown_among(groups), groups, ABSENT), node.builder)
        return unless_lost(largest, value)
    if isinstance(value, Computed):
        return maximum(tensor, groups, node.builder) if is_max else -maximum(-tensor, groups, node.builder)
    return (np.max if is_max else np.min)(value.ravel()[groups], axis=-1)


OPERATORS: dict[str, Operator] = {
    "Abs": _abs,
    "Clip": _clip,
    "GlobalMaxPool": _global_max_pool,
    "HardSigmoid": _hard_sigmoid,
    "LeakyRelu": lambda node: leaky(node.computed(0), node.attribute("alpha", float(np.float32(0.01))), node.builder),
    "Max": _extreme,
    "Min": _extreme,
    "PRelu": _prelu,
    "ReduceMax": _reduce_extreme,
    "ReduceMin": _reduce_extreme,
    "Relu": lambda node: node.builder.relu(node.computed(0)),
    "Sigmoid": lambda node: node.builder.activate(node.computed(0), "sigmoid"),
    "Tanh": lambda node: tanh(node.computed(0), node.builder),
}
