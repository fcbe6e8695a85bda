"""QuantizeLinear and DequantizeLinear."""

from typing import NamedTuple

import numpy as np
from onnx import helper

from ..rounding import Doubt, precision_of
from .activations import clipped
from .node import Node, Operator, Typed
from .recording import computing_in, is_recording
from .refusal import Refusal
from .roundings import approximate
from .tensor import Computed, as_weights

QUANTISE, DEQUANTISE = "QuantizeLinear", "DequantizeLinear"
FLOAT = np.dtype(np.float32)
UNIT = precision_of(FLOAT).inner.unit

_CODES = np.dtype(np.int8), np.dtype(np.uint8)  # around wider ones, onnxruntime quantises to 8 bits as it runs
_LEAST_SCALE, _LARGEST_SCALE = 2.0**-80, 2.0**20  # so that the multiplier of an integer kernel is a normal number
_LEAST_COMPUTED_SCALE = 2.0**-20  # onnxruntime drops a Clip that comes within 2⁻²³ of the quantiser's range
# In steps. An integer kernel works out its own multiplier, and may add the zero point before it rounds.
_REQUANTISING = Doubt(8 * UNIT, 16 * 256 * UNIT)


class Grid(NamedTuple):
    """A code stands for (code - zero) · scale. The arrays are flat, with one element unless there is an axis."""

    scale: np.ndarray
    zero: np.ndarray
    axis: int | None

    def is_same(self, other: "Grid") -> bool:
        is_comparable = self.axis is None and other.axis is None and self.zero.dtype == other.zero.dtype
        return is_comparable and bool(self.scale == other.scale) and bool(self.zero == other.zero)

    def aligned(self, ndim: int) -> tuple[np.ndarray, np.ndarray]:
        shape = () if self.axis is None else (-1, *[1] * (ndim - 1 - self.axis))
        return self.scale.reshape(shape), self.zero.reshape(shape).astype(np.int32)

    def codes_of(self, values: np.ndarray) -> np.ndarray:
        (scale, zero), ends = self.aligned(values.ndim), np.iinfo(self.zero.dtype)
        return np.clip(np.rint(values.astype(FLOAT) / scale) + zero, ends.min, ends.max).astype(self.zero.dtype)


def read_grid(node: Node) -> Grid:
    value, scale, is_quantiser = node.input(0), node.constant(1).ravel(), node.operator == QUANTISE
    if node.type_of(1) != FLOAT or (is_quantiser and node.type_of(0) != FLOAT):
        raise Refusal("only FLOAT tensors and scales are supported; quantise the float32 network")
    dtype = node.type_of(2) if node.has_input(2) else np.dtype(np.uint8) if is_quantiser else node.type_of(0)
    zero = node.constant(2).ravel().astype(dtype) if node.has_input(2) else np.zeros(1, dtype)
    is_bias = dtype == np.int32 and not (is_quantiser or isinstance(value, Computed) or zero.any())
    if not is_bias and (dtype not in _CODES or not (is_quantiser or dtype == node.type_of(0))):
        raise Refusal("only codes of 8 bits are supported, and a constant INT32 bias with a zero point of 0")
    if not (node.has_input(2) or is_bias or dtype == np.uint8):  # the quantisers that onnxruntime adds would be UINT8
        raise Refusal(f"codes of type {dtype} need a zero point")
    least = _LEAST_COMPUTED_SCALE if isinstance(value, Computed) else _LEAST_SCALE
    if not ((least <= scale) & (scale <= _LARGEST_SCALE)).all():
        raise Refusal(f"a scale must lie between {least:.2g} and {_LARGEST_SCALE:.2g}")

    node.without_effect("saturate")  # it concerns 8-bit floats
    node.choice("block_size", (0,))
    node.choice("precision", (0, helper.np_dtype_to_tensor_dtype(FLOAT)))
    node.choice("output_dtype", (0, helper.np_dtype_to_tensor_dtype(dtype if is_quantiser else FLOAT)))
    axis = node.attribute("axis", 1)
    node.refuse_unread_attributes()
    if scale.size == zero.size == 1:
        return Grid(scale.astype(FLOAT), zero, None)
    if axis not in range(-value.ndim, value.ndim) or not {scale.size, zero.size} <= {1, value.shape[axis]}:
        raise Refusal(f"{scale.size} scales and {zero.size} zero points do not fit axis {axis} of shape {value.shape}")
    return Grid(
        np.resize(scale, value.shape[axis]).astype(FLOAT), np.resize(zero, value.shape[axis]), axis % value.ndim
    )


def _quantise(node: Node) -> Typed:
    value, grid, builder = node.input(0), read_grid(node), node.builder
    if not isinstance(value, Computed):
        return Typed(grid.codes_of(as_weights(value)), grid.zero.dtype)
    (scale, zero), ends = grid.aligned(value.ndim), np.iinfo(grid.zero.dtype)
    steps = value * (1 / as_weights(scale))
    if is_recording():  # the allowance lets a tie go either way, so one floor will do
        whole = builder.activate(approximate(steps, _REQUANTISING, precision_of(FLOAT)) + 0.5, "floor")
    else:
        whole = builder.activate(steps * 0.5 + 0.25, "floor") - builder.activate(steps * -0.5 + 0.25, "floor")
    return Typed(clipped(whole + zero, ends.min, ends.max, builder), grid.zero.dtype)


def _dequantise(node: Node) -> Typed:
    value = node.input(0)
    scale, zero = read_grid(node).aligned(value.ndim)
    if not isinstance(value, Computed):
        return Typed((value - zero).astype(FLOAT) * scale, FLOAT)
    steps = value - zero
    with computing_in(precision_of(FLOAT)):
        return Typed(steps * scale, FLOAT)


OPERATORS: dict[str, Operator] = {QUANTISE: _quantise, DEQUANTISE: _dequantise}
