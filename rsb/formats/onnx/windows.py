"""Operators that slide a window over the spatial axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .activations import ABSENT, maximum
from .limits import TENSOR_ELEMENTS, WEIGHTS
from .node import Node, Operator
from .refusal import Refusal
from .tensor import Computed, Value, as_weights


@dataclass(frozen=True)
class _Axis:
    length: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    windows: int


@dataclass(frozen=True)
class _Windows:
    shape: tuple[int, ...]  # the result's spatial axes
    positions: np.ndarray  # [windows, taps] within one channel; 0 where not `inside`
    inside: np.ndarray  # [windows, taps]: on the input
    inside_padded: np.ndarray  # [windows, taps]: on the input or its padding; ceil_mode can reach past both


def _read_axes(node: Node, lengths: Sequence[int], kernel: Sequence[int], ceil_mode: bool) -> list[_Axis]:
    rank = len(lengths)
    if rank == 0:
        raise Refusal("the input needs a batch axis, a channel axis and at least one spatial axis")
    strides, dilations = node.attribute("strides", [1] * rank), node.attribute("dilations", [1] * rank)
    pads = node.attribute("pads", [0] * 2 * rank)
    for name, values, count, least in (
        ("kernel_shape", kernel, rank, 1),
        ("strides", strides, rank, 1),
        ("dilations", dilations, rank, 1),
        ("pads", pads, 2 * rank, 0),
    ):
        if len(values) != count or not least <= min(values) <= max(values) <= TENSOR_ELEMENTS.most:
            raise Refusal(f"attribute {name}={list(values)} does not fit spatial shape {tuple(lengths)}")
    auto_pad = node.choice("auto_pad", ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"))
    if auto_pad != "NOTSET" and any(pads):
        raise Refusal(f"attribute pads={pads} contradicts auto_pad={auto_pad}")
    if auto_pad == "VALID" and ceil_mode:
        raise Refusal("ceil_mode=1 with auto_pad=VALID is not supported: ONNX and onnxruntime differ on it")

    axes = []
    for axis, (length, taps, stride, dilation) in enumerate(zip(lengths, kernel, strides, dilations, strict=True)):
        reach = (taps - 1) * dilation + 1
        before, after = pads[axis], pads[rank + axis]
        if auto_pad.startswith("SAME"):
            total = max((length - 1) // stride * stride + reach - length, 0)
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            after = total - before
        slack = length + before + after - reach
        windows = (-(-slack // stride) if ceil_mode else slack // stride) + 1
        if ceil_mode and (windows - 1) * stride >= length + before:
            windows -= 1  # it would start past the input
        if windows < 1:
            raise Refusal(f"a window of {reach} does not fit an axis of length {length}")
        axes.append(_Axis(length, taps, stride, dilation, before, after, windows))
    return axes


def _slide(axes: Sequence[_Axis], result_planes: int, planes_per_window: int) -> _Windows:
    shape = tuple(axis.windows for axis in axes)
    TENSOR_ELEMENTS.check_shape((result_planes, *shape))
    WEIGHTS.check_shape((result_planes, *shape, planes_per_window, *(axis.kernel for axis in axes)))
    positions, inside, inside_padded = np.zeros((), np.int64), np.ones((), bool), np.ones((), bool)
    grid = np.ix_(*map(np.arange, shape), *(np.arange(axis.kernel) for axis in axes))
    for axis, window, tap in zip(axes, grid, grid[len(axes) :], strict=False):
        coordinate = window * axis.stride + tap * axis.dilation - axis.before
        positions = positions * axis.length + coordinate
        inside = inside & (coordinate >= 0) & (coordinate < axis.length)
        inside_padded = inside_padded & (coordinate < axis.length + axis.after)
    flat = (math.prod(shape), -1)
    positions = np.where(inside, positions, 0).astype(np.int32)
    return _Windows(shape, positions.reshape(flat), inside.reshape(flat), inside_padded.reshape(flat))


def _plane_starts(tensor: Computed) -> np.ndarray:
    """The first position of each channel of each batch element."""
    return np.arange(math.prod(tensor.shape[:2]), dtype=np.int32) * math.prod(tensor.shape[2:])


def _conv(node: Node) -> Value:
    tensor, filters, groups = node.computed(0), as_weights(node.constant(1)), node.attribute("group", 1)
    if tensor.ndim != filters.ndim or tensor.ndim < 3:
        raise Refusal(f"weights of shape {filters.shape} do not fit an input of shape {tensor.shape}")
    (batch, channels, *lengths), (count, depth, *kernel) = tensor.shape, filters.shape
    if groups < 1 or channels != depth * groups or count % groups:
        raise Refusal(f"weights of shape {filters.shape} with group={groups} do not fit {channels} channels")
    node.choice("kernel_shape", (kernel,))
    windows = _slide(_read_axes(node, lengths, kernel, ceil_mode=False), batch * count, depth)

    # Both broadcast to [batch, group, filter in the group, window, channel in the group, tap].
    positions = _plane_starts(tensor).reshape(batch, groups, 1, 1, depth, 1) + windows.positions[:, None]
    factors = filters.reshape(groups, count // groups, 1, depth, -1) * windows.inside[:, None]
    sums = tensor.weighted_sums(
        positions.reshape(*positions.shape[:-2], -1), factors.reshape(*factors.shape[:-2], -1), node.builder.deadline
    ).reshape((batch, count, *windows.shape))
    return sums + node.constant(2).reshape(count, *[1] * len(lengths)) if node.has_input(2) else sums


def _pool_windows(node: Node, tensor: Computed) -> tuple[_Windows, np.ndarray]:
    """The windows, and their positions in the tensor as [batch and channel, window, tap]."""
    axes = _read_axes(node, tensor.shape[2:], node.attribute("kernel_shape"), node.flag("ceil_mode"))
    windows = _slide(axes, math.prod(tensor.shape[:2]), 1)
    if not windows.inside.any(axis=1).all():
        raise Refusal("a window that holds only padding is not supported")
    return windows, _plane_starts(tensor)[:, None, None] + windows.positions


def _average_pool(node: Node) -> Value:
    tensor = node.computed(0)
    windows, positions = _pool_windows(node, tensor)
    counted = windows.inside_padded if node.flag("count_include_pad") else windows.inside
    averages = tensor.weighted_sums(positions, windows.inside / counted.sum(axis=1)[:, None], node.builder.deadline)
    return averages.reshape(tensor.shape[:2] + windows.shape)


def _max_pool(node: Node) -> Value:
    node.without_effect("storage_order")  # it concerns the indices output, which is refused
    tensor = node.computed(0)
    windows, positions = _pool_windows(node, tensor)
    maxima = maximum(tensor, np.where(windows.inside, positions, ABSENT), node.builder)
    return maxima.reshape(tensor.shape[:2] + windows.shape)


OPERATORS: dict[str, Operator] = {"AveragePool": _average_pool, "Conv": _conv, "MaxPool": _max_pool}
