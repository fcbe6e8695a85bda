"""Sums, products and quotients."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..rounding import InAnyOrder, MovedFactor
from .builder import Builder
from .limits import WEIGHTS
from .node import Node, Operator
from .recording import doubting, is_rounding, record, recorder
from .refusal import Refusal
from .roundings import through
from .tensor import Computed, Value, as_computed, as_weights, join_flat, stack

_FEWEST_WEIGHTS_OF_AN_OPERATOR = 50_000  # in a large network, such a dense layer is a convolution of one pixel


def reduction_groups(node: Node, tensor: Computed) -> np.ndarray:
    """Positions in the shape of a reduction's result, with a last axis over the elements that it merges."""
    axes, keep = node.integers("axes", 1, []), node.flag("keepdims", 1)
    if not node.flag("noop_with_empty_axes") and not axes:
        axes = range(tensor.ndim)
    axes = sorted(normalize_axis_tuple(axes, tensor.ndim))
    shape = [1 if axis in axes else length for axis, length in enumerate(tensor.shape) if keep or axis not in axes]
    return np.moveaxis(tensor.positions(), axes, range(-len(axes), 0)).reshape(*shape, -1)


def knockout(players: Computed, match: Callable[[Computed, Computed], Computed]) -> Computed:
    """Merge the last axis in pairs, so that n elements take ceil(log2(n)) rounds."""
    while (count := players.shape[-1]) > 1:
        positions = players.positions()
        winners = match(players.take(positions[..., : count - 1 : 2]), players.take(positions[..., 1::2]))
        byes = winners.size + positions[..., count - count % 2 :]
        players = join_flat([winners, players]).take(np.concatenate([winners.positions(), byes], axis=-1))
    return players.reshape(players.shape[:-1])


def _first(value: Value) -> Value:
    """Of two operands. Within a node that reads the input, constants round like anything else."""
    return as_computed(value) if is_rounding() else value


def _plus(left: Value, right: Value) -> Value:
    left = left if isinstance(right, Computed) else _first(left)
    if isinstance(left, Computed):
        return left + right
    if isinstance(right, Computed):
        return right + left
    WEIGHTS.check_shape(np.broadcast_shapes(left.shape, right.shape))
    return left + right


def times(left: Value, right: Value, builder: Builder) -> Value:
    if isinstance(right, Computed):
        return builder.product(left, right) if isinstance(left, Computed) else right * left
    left = _first(left)
    WEIGHTS.check_shape(np.broadcast_shapes(left.shape, right.shape))
    return left * right


def _operands(node: Node) -> tuple[Value, Value]:
    left, right = node.input(0), node.input(1)
    # Before opset 7, `axis` says where the second operand's axes line up with the first's.
    if node.opset < 7 and node.flag("broadcast") and (axis := node.attribute("axis", None)) is not None:
        # onnxruntime cannot run these opsets, and the version converter gets only the two ends right.
        if axis not in (0, left.ndim - right.ndim):
            raise Refusal(f"attribute axis={axis} is not supported; export with opset 7 or later")
        right = right.reshape(right.shape + (1,) * (left.ndim - right.ndim - axis))
    return left, right


def total(node: Node) -> Value:
    """Of all of its inputs, in any order."""
    values = node.inputs()
    if len(values) < 3 or not is_rounding():
        return reduce(_plus, values)
    shape = np.broadcast_shapes(*(value.shape for value in values))
    terms = stack([as_computed(value).broadcast_to(shape) for value in values])
    return terms.weighted_sums(np.moveaxis(terms.positions(), 0, -1), 1.0, node.builder.deadline)


def _subtract(node: Node) -> Value:
    left, right = _operands(node)
    is_lowest_possible = isinstance(left, Computed) and not isinstance(right, Computed)  # its negative may wrap around
    return left - right if is_lowest_possible else _plus(left, -right)


def quotient(tensor: Computed, divisors: np.ndarray) -> Computed:
    with doubting(0 if (np.abs(np.frexp(as_weights(divisors))[0]) == 0.5).all() else 1):
        return tensor * (1 / as_weights(divisors))


def _divide(node: Node) -> Value:
    left, right = _operands(node)
    if isinstance(right, Computed):
        return times(left, node.builder.activate(right, "reciprocal"), node.builder)
    if not right.all():
        raise Refusal("division by zero")
    if isinstance(left, Computed):
        return quotient(left, right)
    WEIGHTS.check_shape(np.broadcast_shapes(left.shape, right.shape))
    # ONNX rounds integer quotients towards zero.
    return left / right if left.dtype.kind == "f" else (left - np.fmod(left, right)) // right


def _plain(value: Value) -> Value:
    """An array, if it does not depend on the network's input."""
    return value.bias.reshape(value.shape) if isinstance(value, Computed) and value.is_constant else value


def matrix_product(left: Value, right: Value, builder: Builder) -> Value:
    product, (tape, precision, _) = _matrix_product(left, right, builder), recorder()
    if tape is None or not isinstance(product, Computed):
        return product
    factor = math.prod(tape.factor_of(one.recorded()) for one in (left, right) if isinstance(one, Computed))
    return product if factor == 1 else through(MovedFactor(factor, precision), product)


def _matrix_product(left: Value, right: Value, builder: Builder) -> Value:
    if not left.ndim or not right.ndim or left.shape[-1] != right.shape[-min(right.ndim, 2)]:
        raise Refusal(f"cannot multiply shapes {left.shape} and {right.shape}")
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    shape = (*batch, *left.shape[-2:-1], *(right.shape[-1:] if right.ndim > 1 else ()))

    def rows(array: np.ndarray) -> np.ndarray:
        return np.atleast_2d(array)[..., :, None, :]

    def columns(array: np.ndarray) -> np.ndarray:
        return array if array.ndim == 1 else array.swapaxes(-1, -2)[..., None, :, :]

    deadline, left, right = builder.deadline, _plain(left), _plain(right)
    if not isinstance(right, Computed) and (isinstance(left, Computed) or left.any()):
        left = _first(left)
    if isinstance(left, Computed):
        if isinstance(right, Computed):
            left, right = builder.named(left), builder.named(right)
            terms = builder.product_of_names(left.take(rows(left.positions())), right.take(columns(right.positions())))
            return builder.named(terms.weighted_sums(terms.positions(), 1.0, deadline).reshape(shape))
        if not builder.unrolls and right.ndim == 2 and right.size >= _FEWEST_WEIGHTS_OF_AN_OPERATOR and left.weight.nnz:
            pixels = builder.plain(left).reshape((-1, len(right), 1))
            return builder.convolve(pixels, np.zeros((1, 1), int), as_weights(right).T[..., None]).reshape(shape)
        return left.weighted_sums(rows(left.positions()), columns(right), deadline).reshape(shape)
    if isinstance(right, Computed):
        return right.weighted_sums(columns(right.positions()), rows(left), deadline).reshape(shape)
    WEIGHTS.check_shape(shape)
    return left @ right


def _gemm(node: Node) -> Value:
    def matrix(index: int, transposed: str) -> Value:
        value = node.input(index)
        if value.ndim != 2:
            raise Refusal(f"input {index} must be a matrix, but has shape {value.shape}")
        if not node.flag(transposed):
            return value
        return value.take(value.positions().T) if isinstance(value, Computed) else value.T

    def scaled(value: Value, factor: float) -> Value:
        return value if factor == 1 else times(value, as_weights(factor), node.builder)

    if node.opset < 7:
        node.without_effect("broadcast")
    alpha, beta = node.attribute("alpha", 1.0), node.attribute("beta", 1.0)
    product = scaled(matrix_product(matrix(0, "transA"), matrix(1, "transB"), node.builder), alpha)
    return _plus(product, scaled(node.input(2), beta)) if node.has_input(2) else product


def _batch_normalization(node: Node) -> Value:
    node.without_effect("momentum")
    node.choice("spatial", (1,))
    node.choice("training_mode", (0,))
    if node.opset < 7:
        node.choice("is_test", (1,), default=0)
    if any(node.outputs[1:]):
        raise Refusal("training mode is not supported; export the network in evaluation mode")
    tensor = node.computed(0)
    shape = (-1, *[1] * (tensor.ndim - 2))
    scale, shift = (
        (one if isinstance(one, Computed) else as_weights(one)).reshape(shape) for one in map(node.input, (1, 2))
    )
    mean, variance = (as_weights(node.constant(index)).reshape(shape) for index in (3, 4))
    epsilon = node.attribute("epsilon", float(np.float32(1e-5)))
    root = np.sqrt(variance + epsilon)

    def normalised() -> Computed:
        if isinstance(scale, Computed):
            factors = node.builder.named(scale * (1 / root))
            return node.builder.product(tensor, factors) - factors * mean + shift
        factor = scale / root
        if is_rounding() or isinstance(shift, Computed):
            return tensor * factor - mean * factor + shift
        return tensor * factor + (shift - mean * factor)

    if not is_rounding():
        return normalised()
    # A runtime may work the factor out in the stored type, and then subtract the mean first or last.
    precision = recorder().precision
    units = 6 + 2 * precision.stored.tiny / float((variance + epsilon).min())  # that sum may be subnormal
    with doubting((units * precision.stored.unit + 3 * precision.doubt) / precision.inner.unit):
        return normalised()


def _reduce(node: Node) -> Value:
    value, tensor = node.input(0), node.computed(0)
    groups = reduction_groups(node, tensor)
    if not isinstance(value, Computed) and value.dtype.kind != "f":
        if node.operator == "ReduceMean":
            raise Refusal("integer inputs are not supported")
        return value.ravel()[groups].sum(axis=-1, dtype=value.dtype)
    factor = 1 / groups.shape[-1] if node.operator == "ReduceMean" else 1.0
    return tensor.weighted_sums(groups, factor, node.builder.deadline)


def _reduce_product(node: Node) -> Value:
    value, groups = node.input(0), reduction_groups(node, node.computed(0))
    if isinstance(value, Computed):
        factors = value.take(groups)
        products = knockout(factors, node.builder.product)
        if not is_rounding() or groups.shape[-1] < 3:
            return products
        entry = InAnyOrder(recorder().precision.inner)
        return replace(products, slots=record(entry, products.size, products.recorded(), factors.recorded()))
    return value.ravel()[groups].prod(axis=-1, dtype=value.dtype)


def _global_average_pool(node: Node) -> Value:
    tensor = node.computed(0)
    groups = tensor.positions().reshape(*tensor.shape[:2], *[1] * (tensor.ndim - 2), -1)
    return tensor.weighted_sums(groups, 1 / math.prod(tensor.shape[2:]), node.builder.deadline)


OPERATORS: dict[str, Operator] = {
    "Add": lambda node: _plus(*_operands(node)),
    "BatchNormalization": _batch_normalization,
    "Div": _divide,
    "Gemm": _gemm,
    "GlobalAveragePool": _global_average_pool,
    "MatMul": lambda node: matrix_product(node.input(0), node.input(1), node.builder),
    "Mul": lambda node: times(*_operands(node), node.builder),
    "Neg": lambda node: -node.input(0),
    "ReduceMean": _reduce,
    "ReduceProd": _reduce_product,
    "ReduceSum": _reduce,
    "Sub": _subtract,
    "Sum": total,
}
