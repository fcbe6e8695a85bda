"""Norms, and the operators that divide by them."""

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from onnx import TensorProto

from ..rounding import Normalised, precision_of
from .activations import magnitude
from .arithmetic import reduction_groups
from .builder import OUTWARD, Builder
from .node import Node, Operator
from .recording import computing_in, exactly, is_rounding, recorder
from .refusal import Refusal
from .roundings import stored, through
from .tensor import Computed, Value

_EPSILON = float(np.float32(1e-5))
PRECISIONS = (1, 10, 11, 16)  # the floating-point types, in which a node may ask to be computed


def normalised(tensor: Computed, groups: np.ndarray, epsilon: float, is_centred: bool, builder: Builder) -> Computed:
    """Each element over the root of epsilon plus its group's mean square, or less the mean if `is_centred`.

    `groups` holds each position once, with a group along the last axis.
    """
    count, members = groups.shape[-1], tensor.take(groups)

    def mean(values: Computed) -> Computed:
        return values.weighted_sums(values.positions()[..., None, :], 1 / count, builder.deadline)

    with exactly():
        given = members = builder.named(members)
        means = [builder.named(mean(members))] if is_centred else []
        members = builder.named(members - means[0]) if is_centred else members
        scale = builder.activate(mean(builder.activate(members, "square")) + epsilon, "rsqrt", (epsilon, math.inf))
        result = builder.product(members, scale)
        if epsilon > 0:  # or a group can be 0 / 0
            reach = math.sqrt(count - is_centred) * OUTWARD
            result = builder.named(result, (-reach, reach))
    result = through(Normalised(count, recorder().precision), result, given, scale, *means)
    return result.take(np.argsort(groups, axis=None).reshape(tensor.shape))


def _stashed(node: Node, groups: np.ndarray, is_centred: bool) -> Computed:
    """The normalised input, in the type that the node asks for. That is float32 even for a float64 tensor."""
    tensor, precision = node.computed(0), recorder().precision
    stash = node.choice("stash_type", PRECISIONS)
    if is_rounding() and stash != TensorProto.DOUBLE and node.type_of(0) == np.float64:
        precision = precision_of(np.dtype(np.float32)).doubting(precision.doubt)
        tensor = stored(tensor, precision)
    with computing_in(precision):
        result = normalised(tensor, groups, node.attribute("epsilon", _EPSILON), is_centred, node.builder)
    return stored(result, precision) if precision.is_narrow else result


def _layer(node: Node) -> Value:
    tensor, is_centred = node.computed(0), node.operator == "LayerNormalization"
    axis = normalize_axis_index(node.attribute("axis", -1), tensor.ndim)
    result = _stashed(node, tensor.positions().reshape(-1, math.prod(tensor.shape[axis:])), is_centred)
    result = node.builder.product(result, node.computed(1))
    return result + node.input(2) if node.has_input(2) else result


def _by_channels(node: Node) -> Value:
    tensor = node.computed(0)
    batch, channels = tensor.shape[:2]
    count = node.attribute("num_groups") if node.operator == "GroupNormalization" else channels
    if count < 1 or channels % count:
        raise Refusal(f"attribute num_groups={count} does not divide {channels} channels")
    result = _stashed(node, tensor.positions().reshape(batch * count, -1), True)
    # Before opset 21, the channels of a group share their scale and their shift.
    result = result.reshape((batch, count if node.opset < 21 else channels, -1))
    scale, shift = (node.computed(index).reshape((-1, 1)) for index in (1, 2))
    return (node.builder.product(result, scale) + shift).reshape(tensor.shape)


def _sums_of_squares(tensor: Computed, groups: np.ndarray, builder: Builder) -> Computed:
    return builder.activate(tensor, "square").weighted_sums(groups, 1.0, builder.deadline)


def _lp(node: Node) -> Value:
    builder, tensor = node.builder, node.builder.named(node.computed(0))
    axis = normalize_axis_index(node.attribute("axis", -1), tensor.ndim)
    groups = np.expand_dims(np.moveaxis(tensor.positions(), axis, -1), axis)
    if node.choice("p", (2, 1)) == 2:
        scale = builder.activate(_sums_of_squares(tensor, groups, builder), "rsqrt", (0.0, math.inf))
    else:
        magnitudes = magnitude(tensor, builder)
        scale = builder.activate(magnitudes.weighted_sums(groups, 1.0, builder.deadline), "reciprocal", (0.0, math.inf))
    return builder.named(builder.product(tensor, scale), (-OUTWARD, OUTWARD))


def _reduce_squares(node: Node) -> Value:
    if node.type_of(0).kind != "f":
        raise Refusal("integer inputs are not supported")
    tensor = node.computed(0)
    sums = _sums_of_squares(tensor, reduction_groups(node, tensor), node.builder)
    return node.builder.activate(sums, "sqrt", (0.0, math.inf)) if node.operator == "ReduceL2" else sums


OPERATORS: dict[str, Operator] = {
    "GroupNormalization": _by_channels,
    "InstanceNormalization": _by_channels,
    "LayerNormalization": _layer,
    "LpNormalization": _lp,
    "RMSNormalization": _layer,
    "ReduceL2": _reduce_squares,
    "ReduceSumSquare": _reduce_squares,
}
