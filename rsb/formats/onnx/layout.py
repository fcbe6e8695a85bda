"""Operators that only move, copy or relabel elements."""

import math
from collections.abc import Callable, Iterable
from itertools import accumulate, pairwise

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .limits import TENSOR_ELEMENTS, WEIGHTS
from .node import Node, Operator
from .refusal import Refusal
from .tensor import Computed, Value, join_flat

# These return their first input's elements in the same order, so they may follow a Softmax head.
ORDER_KEEPING = frozenset({"Cast", "CastLike", "Dropout", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})


def move(value: Value, rearrange: Callable[[np.ndarray], np.ndarray]) -> Value:
    if isinstance(value, Computed):
        return value.take(np.asarray(rearrange(value.positions())))
    return rearrange(value)


def check_result_shape(value: Value, shape: Iterable[int]) -> None:
    (TENSOR_ELEMENTS if isinstance(value, Computed) else WEIGHTS).check_shape(shape)


def _dropout(node: Node) -> Value:
    node.without_effect("ratio", "seed")
    if node.opset < 7:
        node.choice("is_test", (1,), default=0)
    if node.has_input(2) and node.constant(2).any():
        raise Refusal("training_mode is not supported; export the network in evaluation mode")
    return node.input(0)


def _flatten(node: Node) -> Value:
    value, axis = node.input(0), node.attribute("axis", 1)
    if abs(axis) > value.ndim:
        raise Refusal(f"attribute axis={axis} does not fit shape {value.shape}")
    return value.reshape((math.prod(value.shape[:axis]), math.prod(value.shape[axis:])))


def _reshape(node: Node) -> Value:
    value, shape = node.input(0), node.integers("shape", 1)
    if not node.flag("allowzero"):
        shape = [length or value.shape[axis] for axis, length in enumerate(shape)]
    return value.reshape(shape)


def _squeeze(node: Node) -> Value:
    value, axes = node.input(0), node.integers("axes", 1, None)
    return value.reshape(np.broadcast_to(0, value.shape).squeeze(tuple(axes) if axes else None).shape)


def _unsqueeze(node: Node) -> Value:
    value = node.input(0)
    return value.reshape(np.expand_dims(np.broadcast_to(0, value.shape), node.integers("axes", 1)).shape)


def _transpose(node: Node) -> Value:
    return move(node.input(0), lambda array: array.transpose(node.attribute("perm", None)))


def _expand(node: Node) -> Value:
    value = node.input(0)
    shape = np.broadcast_shapes(value.shape, tuple(node.integers("shape", 1)))
    check_result_shape(value, shape)
    return move(value, lambda array: np.broadcast_to(array, shape))


def _tile(node: Node) -> Value:
    value, repeats = node.input(0), node.integers("repeats", 1)
    check_result_shape(value, (length * count for length, count in zip(value.shape, repeats, strict=True)))
    return move(value, lambda array: np.tile(array, repeats))


def _depth_to_space(node: Node) -> Value:
    value, block = node.input(0), node.attribute("blocksize")
    batch, _, height, width = value.shape
    if node.choice("mode", ("DCR", "CRD")) == "DCR":
        blocks, order = value.reshape((batch, block, block, -1, height, width)), (0, 3, 4, 1, 5, 2)
    else:
        blocks, order = value.reshape((batch, -1, block, block, height, width)), (0, 1, 4, 2, 5, 3)
    return move(blocks, lambda array: array.transpose(order).reshape(batch, -1, height * block, width * block))


def _space_to_depth(node: Node) -> Value:
    value, block = node.input(0), node.attribute("blocksize")
    batch, channels, height, width = value.shape
    blocks = value.reshape((batch, channels, height // block, block, width // block, block))
    return move(
        blocks, lambda array: array.transpose(0, 3, 5, 1, 2, 4).reshape(batch, -1, height // block, width // block)
    )


def _slice(node: Node) -> Value:
    value, starts, ends = node.input(0), node.integers("starts", 1), node.integers("ends", 2)
    axes = normalize_axis_tuple(node.integers("axes", 3, range(len(starts))), value.ndim)
    steps = node.integers("steps", 4, [1] * len(starts))
    slices = [slice(None)] * value.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backwards from before the first element, ONNX starts at it, where Python takes nothing.
        slices[axis] = slice(max(start, -value.shape[axis]), end, step)
    return move(value, lambda array: array[tuple(slices)])


def _split(node: Node) -> list[Value]:
    value, parts = node.input(0), len(node.outputs)
    axis = normalize_axis_index(node.attribute("axis", 0), value.ndim)
    node.choice("num_outputs", (parts,))
    length = value.shape[axis]
    even = -(-length // parts)
    sizes = node.integers("split", 1, None) or [even] * (parts - 1) + [length - even * (parts - 1)]
    if len(sizes) != parts or sum(sizes) != length or min(sizes) < 0:
        raise Refusal(f"cannot split an axis of length {length} into {parts} parts of sizes {sizes}")

    def part(start: int, stop: int) -> Value:
        return move(value, lambda array: array.take(np.arange(start, stop), axis))

    return [part(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


def _concat(node: Node) -> Value:
    values = node.inputs()
    axis = node.attribute("axis", 1) if node.opset < 4 else node.attribute("axis")
    constants = [value for value in values if not isinstance(value, Computed)]
    if len(constants) == len(values):
        WEIGHTS.check(sum(constant.size for constant in constants))
        return np.concatenate(constants, axis)
    joined = join_flat(values)
    pieces = np.split(joined.positions(), list(accumulate(value.size for value in values[:-1])))
    shaped = [piece.reshape(value.shape) for piece, value in zip(pieces, values, strict=True)]
    return joined.take(np.concatenate(shaped, axis))


def _pad(node: Node) -> Value:
    value, pads = node.input(0), node.integers("paddings" if node.opset < 2 else "pads", 1)
    mode, fill = node.choice("mode", ("constant", "reflect", "edge", "wrap")), node.number("value", 2, 0.0)
    axes = normalize_axis_tuple(node.integers("axes", 3, range(value.ndim)), value.ndim)
    if len(pads) != 2 * len(axes):
        raise Refusal(f"pads={pads} must hold two numbers for each of {len(axes)} axes")
    crop, widths = [slice(None)] * value.ndim, [(0, 0)] * value.ndim
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        crop[axis] = slice(max(-before, 0), after if after < 0 else None)
        widths[axis] = (max(before, 0), max(after, 0))
    check_result_shape(value, (length + sum(width) for length, width in zip(value.shape, widths, strict=True)))
    if mode != "constant":
        return move(value, lambda array: np.pad(array[tuple(crop)], widths, mode))
    if not isinstance(value, Computed):
        return np.pad(value[tuple(crop)], widths, constant_values=fill)
    positions = np.pad(value.positions()[tuple(crop)], widths, constant_values=value.size)
    return join_flat([value, np.array([fill])]).take(positions)


OPERATORS: dict[str, Operator] = {
    "Concat": _concat,
    "DepthToSpace": _depth_to_space,
    "Dropout": _dropout,
    "Expand": _expand,
    "Flatten": _flatten,
    "Identity": lambda node: node.input(0),
    "Pad": _pad,
    "Reshape": _reshape,
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
