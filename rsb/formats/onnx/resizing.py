"""Resize and Upsample. Coordinates are worked out in float32, as onnxruntime does, so the same pixels are chosen."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .limits import TENSOR_ELEMENTS, WEIGHTS
from .node import Node, Operator
from .recording import doubting, exactly
from .refusal import Refusal
from .tensor import Computed, Value

_TIE = 1e-6  # a coordinate this close to the middle of two pixels is a tie


@dataclass(frozen=True)
class _Axis:
    index: int
    length: int
    resized: int
    scale: np.float32
    start: np.float32  # of the region of interest, as a share of the length
    end: np.float32


# From an axis and its coordinates to positions along it and their factors, both [resized, taps].
_Sampler = Callable[[_Axis, np.ndarray], tuple[np.ndarray, np.ndarray]]


def _symmetric(x: np.ndarray, axis: _Axis) -> np.ndarray:
    offset = axis.length / 2 * (1 - axis.resized / (axis.scale * axis.length))
    return (offset + (x.astype(float) + 0.5) / axis.scale - 0.5).astype(np.float32)


def _cropped(x: np.ndarray, axis: _Axis) -> np.ndarray:
    last = axis.length - 1
    if axis.resized == 1:
        return x + (axis.start + axis.end) / 2 * last
    return axis.start * last + x * (axis.end - axis.start) * last / (axis.resized - 1)


_COORDINATES: dict[str, Callable[[np.ndarray, _Axis], np.ndarray]] = {
    "half_pixel": lambda x, axis: (x + 0.5) / axis.scale - 0.5,
    "half_pixel_symmetric": _symmetric,
    "pytorch_half_pixel": lambda x, axis: (x + 0.5) / axis.scale - 0.5 if axis.resized > 1 else x,
    "align_corners": lambda x, axis: x * (axis.length - 1) / max(axis.resized - 1, 1),
    "asymmetric": lambda x, axis: x / axis.scale,
    "tf_half_pixel_for_nn": lambda x, axis: (x + 0.5) / axis.scale,
    "tf_crop_and_resize": _cropped,
}

_ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5 - _TIE),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5 + _TIE),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _nearest(rounding: str | None, axis: _Axis, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    positions = _ROUNDINGS[rounding or ("ceil" if axis.scale < 1 else "floor")](coordinates)[:, None]
    return positions, np.ones(positions.shape)


def _cubic(a: float, distance: np.ndarray) -> np.ndarray:
    near, far = ((a + 2) * distance - (a + 3)) * distance**2 + 1, a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def _interpolating(
    kernel: Callable[[np.ndarray], np.ndarray], radius: int, antialias: bool, exclude_outside: bool
) -> _Sampler:
    def sample(axis: _Axis, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stretch = max(1 / float(axis.scale), 1.0) if antialias else 1.0
        reach = math.ceil(radius * stretch)
        WEIGHTS.check_shape((axis.resized, 2 * reach))
        positions = np.floor(coordinates)[:, None] + np.arange(1 - reach, reach + 1)
        factors = kernel(np.abs(positions - coordinates[:, None]) / stretch)
        if exclude_outside:
            factors = factors * ((positions >= 0) & (positions < axis.length))
        return positions, factors / factors.sum(axis=1, keepdims=True)

    return sample


def _read_sampler(node: Node) -> _Sampler:
    mode = node.choice("mode", ("nearest", "linear", "cubic"))
    rounding = node.choice("nearest_mode", tuple(_ROUNDINGS)) if node.opset > 10 else None
    options = node.flag("antialias"), node.flag("exclude_outside")
    cubic = partial(_cubic, node.attribute("cubic_coeff_a", -0.75))
    if mode == "nearest":
        return partial(_nearest, rounding)
    if mode == "linear":
        return _interpolating(lambda distance: np.maximum(1 - distance, 0), 1, *options)
    return _interpolating(cubic, 2, *options)


def _read_scales(node: Node) -> np.ndarray:
    if node.opset < 7:
        return np.array([1, 1, node.attribute("height_scale"), node.attribute("width_scale")], np.float32)
    if node.opset < 9:
        return np.array(node.attribute("scales"), np.float32)
    index = 1 if node.opset < 11 else 2
    return np.array(node.constant(index) if node.has_input(index) else [], np.float32).ravel()


def _read_axes(node: Node, shape: tuple[int, ...], is_cropped: bool) -> list[_Axis]:
    indices = normalize_axis_tuple(node.attribute("axes", range(len(shape))), len(shape))
    lengths = np.array([shape[index] for index in indices], np.float32)
    policy = node.choice("keep_aspect_ratio_policy", ("stretch", "not_larger", "not_smaller"))
    scales, sizes = _read_scales(node), np.array(node.integers("sizes", 3, []))
    if sorted([len(scales), len(sizes)]) != [0, len(indices)]:
        raise Refusal(f"either scales or sizes must hold a number for each of {len(indices)} axes")
    if len(scales):
        if is_cropped:
            raise Refusal("tf_crop_and_resize with scales is not supported: ONNX and onnxruntime differ on it")
        sizes = np.floor(scales * lengths)
    else:
        scales = sizes.astype(np.float32) / lengths
        if policy != "stretch":
            scales[:] = scales.min() if policy == "not_larger" else scales.max()
            sizes = np.floor(scales * lengths + 0.5)
    if not (sizes >= 1).all():
        raise Refusal(f"the scales {scales.tolist()} leave nothing of shape {shape}")
    corners = node.constant(1).reshape(2, -1) if is_cropped else np.outer([0, 1], np.ones(len(indices)))
    rows = zip(indices, sizes, scales, *corners.astype(np.float32), strict=True)
    return [_Axis(index, shape[index], int(size), *rest) for index, size, *rest in rows]


def _resize(node: Node) -> Value:
    tensor, sample = node.computed(0), _read_sampler(node)
    mode = node.choice("coordinate_transformation_mode", tuple(_COORDINATES)) if node.opset > 10 else "asymmetric"
    is_cropped, fill = mode == "tf_crop_and_resize", node.attribute("extrapolation_value", 0.0)
    is_inside = np.ones((), bool)
    for axis in _read_axes(node, tensor.shape, is_cropped):
        if axis.scale == 1 and (axis.start, axis.end) == (0, 1):
            continue
        TENSOR_ELEMENTS.check(tensor.size // axis.length * axis.resized)
        coordinates = _COORDINATES[mode](np.arange(axis.resized, dtype=np.float32), axis).astype(float)
        tensor = _sampled(tensor, axis, *sample(axis, coordinates), node)
        is_inside = is_inside & _along(axis, tensor, (coordinates >= 0) & (coordinates <= axis.length - 1))
    return tensor * is_inside + fill * ~is_inside if is_cropped else tensor


def _sampled(tensor: Computed, axis: _Axis, positions: np.ndarray, factors: np.ndarray, node: Node) -> Computed:
    WEIGHTS.check(tensor.size // axis.length * positions.size)
    taps = tensor.positions().take(positions.clip(0, axis.length - 1).astype(int), axis.index)
    taps = np.moveaxis(taps, axis.index + 1, -1)
    # A runtime works the weights out in float32, from coordinates that are rounded. The nearest needs none.
    with exactly() if positions.shape[1] == 1 else doubting(0, 2.0**-24 * 8 * (axis.length + 4)):
        return tensor.weighted_sums(taps, _along(axis, tensor, factors), node.builder.deadline)


def _along(axis: _Axis, tensor: Computed, values: np.ndarray) -> np.ndarray:
    """Shaped so that its first axis broadcasts along that axis of the tensor."""
    return values.reshape(len(values), *[1] * (tensor.ndim - axis.index - 1), *values.shape[1:])


OPERATORS: dict[str, Operator] = {"Resize": _resize, "Upsample": _resize}
