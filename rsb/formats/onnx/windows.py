"""Operators that slide a window over the spatial axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..convolution import PADDING
from .activations import ABSENT, maximum
from .arithmetic import matrix_product
from .limits import TENSOR_ELEMENTS, WEIGHTS
from .node import Node, Operator
from .refusal import Refusal
from .tensor import Computed, Value, as_computed, as_weights, join_flat, stack

_FEWEST_SHARING_FILTERS = 8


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


def _read_spacing(
    node: Node, lengths: Sequence[int], kernel: Sequence[int]
) -> tuple[list[int], list[int], list[int], str]:
    """The attributes strides, dilations, pads and auto_pad."""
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
    return strides, dilations, pads, auto_pad


def _split_padding(total: int, auto_pad: str) -> tuple[int, int]:
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return before, total - before


def _read_axes(node: Node, lengths: Sequence[int], kernel: Sequence[int], ceil_mode: bool) -> list[_Axis]:
    strides, dilations, pads, auto_pad = _read_spacing(node, lengths, kernel)
    if auto_pad == "VALID" and ceil_mode:
        raise Refusal("ceil_mode=1 with auto_pad=VALID is not supported: ONNX and onnxruntime differ on it")

    axes = []
    for axis, (length, taps, stride, dilation) in enumerate(zip(lengths, kernel, strides, dilations, strict=True)):
        reach = (taps - 1) * dilation + 1
        before, after = pads[axis :: len(lengths)]
        if auto_pad.startswith("SAME"):
            before, after = _split_padding(max((length - 1) // stride * stride + reach - length, 0), auto_pad)
        slack = length + before + after - reach
        windows = (-(-slack // stride) if ceil_mode else slack // stride) + 1
        if ceil_mode and (windows - 1) * stride >= length + before:
            windows -= 1  # it would start past the input
        if windows < 1:
            raise Refusal(f"a window of {reach} does not fit an axis of length {length}")
        axes.append(_Axis(length, taps, stride, dilation, before, after, windows))
    return axes


def _read_transposed_axes(node: Node, lengths: Sequence[int], kernel: Sequence[int]) -> list[_Axis]:
    strides, dilations, pads, auto_pad = _read_spacing(node, lengths, kernel)
    extras, wanted = node.attribute("output_padding", [0] * len(lengths)), node.attribute("output_shape", None)
    if len(extras) != len(lengths) or min(extras) < 0:
        raise Refusal(f"attribute output_padding={extras} does not fit spatial shape {tuple(lengths)}")
    if wanted is not None and len(wanted) not in (len(lengths), len(lengths) + 2):
        raise Refusal(f"attribute output_shape={wanted} does not fit spatial shape {tuple(lengths)}")

    axes = []
    for axis, (length, taps, stride, dilation) in enumerate(zip(lengths, kernel, strides, dilations, strict=True)):
        full = (length - 1) * stride + (taps - 1) * dilation + 1 + extras[axis]
        before, after = pads[axis :: len(lengths)]
        if wanted is not None or auto_pad.startswith("SAME"):
            windows = min(length * stride, full) if wanted is None else wanted[axis - len(lengths)]
            before, after = _split_padding(max(full - windows, 0), auto_pad)
        else:
            windows = full - before - after
        if windows < 1:
            raise Refusal(f"the padding leaves nothing of an axis of length {full}")
        axes.append(_Axis(length, taps, stride, dilation, before, after, windows))
    return axes


def _spread(axes: Sequence[_Axis], result_planes: int, planes_per_window: int) -> tuple[np.ndarray, ...]:
    """What reaches each pixel of a transposed convolution: positions, their taps, and which of them count.

    All are [pixels, slots]. A stride lets only some taps reach a pixel, so there are fewer slots than taps.
    """
    TENSOR_ELEMENTS.check_shape((result_planes, *(axis.windows for axis in axes)))
    positions, taps, counts = np.zeros((1, 1), np.int32), np.zeros((1, 1), np.int32), np.ones((1, 1), bool)
    for axis in axes:
        WEIGHTS.check_shape((axis.windows, axis.kernel))
        offsets = np.arange(axis.windows)[:, None] + axis.before - np.arange(axis.kernel) * axis.dilation
        sources, remainders = np.divmod(offsets, axis.stride)
        reaches = (remainders == 0) & (sources >= 0) & (sources < axis.length)
        slots = np.argsort(~reaches, axis=1, kind="stable")[:, : max(reaches.sum(axis=1).max(), 1)]
        sources, reaches = (np.take_along_axis(array, slots, axis=1) for array in (sources * reaches, reaches))
        WEIGHTS.check_shape((result_planes, planes_per_window, positions.size, slots.size))
        shape = (len(positions) * axis.windows, -1)
        positions = (positions[:, None, :, None] * axis.length + sources[:, None]).reshape(shape)
        taps = (taps[:, None, :, None] * axis.kernel + slots[:, None]).reshape(shape)
        counts = (counts[:, None, :, None] & reaches[:, None]).reshape(shape)
    return positions, taps, counts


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


def _read_filters(node: Node, is_transposed: bool) -> tuple[Computed, np.ndarray]:
    """The input, and the weights as [group, filter in the group, channel in the group, *kernel].

    Of weights that are computed, it gives the positions.
    """
    tensor, given, groups = node.computed(0), node.input(1), node.attribute("group", 1)
    filters = given.positions() if isinstance(given, Computed) else as_weights(given)
    if tensor.ndim != filters.ndim or tensor.ndim < 3:
        raise Refusal(f"weights of shape {filters.shape} do not fit an input of shape {tensor.shape}")
    channels, expected = tensor.shape[1], len(filters) if is_transposed else filters.shape[1] * groups
    if groups < 1 or channels != expected or len(filters) % groups:
        raise Refusal(f"weights of shape {filters.shape} with group={groups} do not fit {channels} channels")
    node.choice("kernel_shape", (list(filters.shape[2:]),))
    filters = filters.reshape(groups, -1, *filters.shape[1:])
    return tensor, filters.swapaxes(1, 2) if is_transposed else filters


def _filtered(node: Node, tensor: Computed, taps: np.ndarray, factors: np.ndarray, shape: Sequence[int]) -> Value:
    """`factors` is [group, filter in the group, window, channel in the group, tap], and `taps` is [window, tap]."""
    batch, (groups, count, _, depth, _) = tensor.shape[0], factors.shape
    positions = _plane_starts(tensor).reshape(batch, groups, 1, 1, depth, 1) + taps[:, None]
    sums = tensor.weighted_sums(
        positions.reshape(*positions.shape[:-2], -1), factors.reshape(*factors.shape[:-2], -1), node.builder.deadline
    ).reshape((batch, groups * count, *shape))
    return _with_bias(node, sums)


def _by_table(node: Node, tensor: Computed, filters: np.ndarray, axes: Sequence[_Axis]) -> Callable[..., Value] | None:
    """None if it is unrolled. With many small groups, that form is no larger than the operator's table."""
    if isinstance(node.input(1), Computed):
        return _by_computed_filters
    node.builder.expect_unrolled(tensor.shape[0] * filters.size * math.prod(axis.windows for axis in axes))
    groups, count = filters.shape[:2]
    stays = not node.builder.unrolls and not tensor.is_constant and (groups == 1 or count >= _FEWEST_SHARING_FILTERS)
    return _convolved if stays else None


def _convolved(node: Node, tensor: Computed, taps: np.ndarray, filters: np.ndarray, shape: Sequence[int]) -> Value:
    """`taps` is [window, tap], with PADDING where a tap reads nothing."""
    batch, (groups, count, depth, *_) = tensor.shape[0], filters.shape
    tensor, planes = node.builder.plain(tensor), tensor.positions().reshape(batch, groups, depth, -1)
    parts = (tensor.take(planes[:, group]) for group in range(groups))
    sums = stack([node.builder.convolve(part, taps, own) for part, own in zip(parts, filters, strict=True)])
    return _with_bias(node, sums.take(sums.positions().transpose(1, 0, 3, 2)).reshape((batch, groups * count, *shape)))


def _by_computed_filters(
    node: Node, tensor: Computed, taps: np.ndarray, positions: np.ndarray, shape: Sequence[int]
) -> Value:
    """A product of two matrices: the filters, and the patches. The arguments are as for `_convolved`."""
    batch, (groups, count, depth, *_) = tensor.shape[0], positions.shape
    TENSOR_ELEMENTS.check_shape((batch, groups, depth, *taps.shape))
    pixels = _plane_starts(tensor).reshape(batch, groups, depth, 1, 1) + taps.T
    places = np.where(taps.T == PADDING, tensor.size, pixels).reshape(batch, groups, -1, len(taps))
    patches = join_flat([tensor, np.zeros(1)]).take(places)
    sums = matrix_product(node.computed(1).take(positions.reshape(groups, count, -1)), patches, node.builder)
    return _with_bias(node, as_computed(sums).reshape((batch, groups * count, *shape)))


def _with_bias(node: Node, sums: Computed) -> Value:
    return sums + node.input(2).reshape((sums.shape[1], *[1] * (sums.ndim - 2))) if node.has_input(2) else sums


def _conv(node: Node) -> Value:
    tensor, filters = _read_filters(node, is_transposed=False)
    (batch, _, *lengths), (groups, count, depth, *kernel) = tensor.shape, filters.shape
    axes = _read_axes(node, lengths, kernel, ceil_mode=False)
    if by_table := _by_table(node, tensor, filters, axes):
        windows = _slide(axes, batch, depth)
        return by_table(node, tensor, np.where(windows.inside, windows.positions, PADDING), filters, windows.shape)
    windows = _slide(axes, batch * groups * count, depth)
    factors = filters.reshape(groups, count, 1, depth, -1) * windows.inside[:, None]
    return _filtered(node, tensor, windows.positions, factors, windows.shape)


def _conv_transpose(node: Node) -> Value:
    tensor, filters = _read_filters(node, is_transposed=True)
    (batch, _, *lengths), (groups, count, depth, *kernel) = tensor.shape, filters.shape
    axes = _read_transposed_axes(node, lengths, kernel)
    shape = [axis.windows for axis in axes]
    if by_table := _by_table(node, tensor, filters, axes):
        positions, taps, counts = _spread(axes, batch, depth)
        WEIGHTS.check_shape((len(taps), *kernel))
        table = np.full((len(taps), math.prod(kernel)), PADDING)
        table[np.nonzero(counts)[0], taps[counts]] = positions[counts]
        return by_table(node, tensor, table, filters, shape)
    positions, taps, counts = _spread(axes, batch * groups * count, depth)
    factors = filters.reshape(groups, count, depth, -1)[..., taps].swapaxes(2, 3) * counts[:, None]
    return _filtered(node, tensor, positions, factors, shape)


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


OPERATORS: dict[str, Operator] = {
    "AveragePool": _average_pool,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxPool": _max_pool,
}
