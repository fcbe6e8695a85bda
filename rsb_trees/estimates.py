"""An imported network on many rows or on a box, with room for the rounding of onnxruntime."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rsb.formats import Affine, Layer, Network
from rsb.support import Deadline

_ROUNDING = 2.0**-24
_HALF_ROUNDING, _LARGEST_HALF, _LEAST_HALF = 2.0**-11, 65504, 2.0**-14
_SIGMOID_ERROR = 1e-5  # onnxruntime approximates it
_SOFTMAX_TIE = 1e-5  # scores this close may be equal after a softmax
_NUMBERS_AT_ONCE, _DENSE_WEIGHTS = 1 << 18, 1 << 22


class _Block(NamedTuple):
    """The columns that a layer reads, in float32."""

    columns: slice
    weight: np.ndarray
    magnitude: np.ndarray
    bias: np.ndarray
    rounding: np.ndarray  # of each row's sum in any order, relative to the sum of its terms' magnitudes
    activation: str | None


class Batched:
    """A network of ReLUs and sigmoids that onnxruntime rounds as it was imported."""

    def __init__(self, network: Network) -> None:
        self._inputs, self._softmax, self._blocks = network.input_size, network.softmax, list[_Block]()
        for layer in *network.layers, network.output:
            used = layer.weight.indices
            columns = slice(int(used.min()), int(used.max()) + 1) if len(used) else slice(0, 1)
            weight = layer.weight[:, columns].astype(np.float32)
            weight = weight.toarray() if np.prod(weight.shape) <= _DENSE_WEIGHTS else weight
            rounding = 1.01 * _ROUNDING * (np.diff(layer.weight.indptr) + 4)
            activation = layer.activation if isinstance(layer, Layer) else None
            self._blocks.append(
                _Block(columns, weight, abs(weight), layer.bias.astype(np.float32), rounding, activation)
            )

    def settled(self, inputs: np.ndarray, output: int | None, deadline: Deadline) -> np.ndarray:
        """For each row, the class or one truncated output. NaN where rounding could matter."""
        step = max(_NUMBERS_AT_ONCE // sum(len(block.bias) for block in self._blocks), 64)
        found = np.empty(len(inputs))
        for first in range(0, len(inputs), step):
            deadline.check()
            rows = slice(first, first + step)
            found[rows] = _settled(*self._batch(inputs[rows].astype(np.float32)), output)
        return found

    def _batch(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores [outputs, rows], and for each output a bound on how far onnxruntime's can be from them."""
        end, count = self._inputs, self._inputs + sum(len(block.bias) for block in self._blocks)
        values, sizes, errors = np.empty((count, len(inputs)), np.float32), np.zeros(count), np.zeros(count)
        values[:end], sizes[:end] = inputs.T, np.abs(inputs).max(0)
        for columns, weight, magnitude, bias, rounding, activation in self._blocks:
            rows, end = slice(end, end + len(bias)), end + len(bias)
            z = weight @ values[columns]
            z += bias[:, None]
            # Twice the rounding: both we and onnxruntime stray from the exact sum.
            error = magnitude @ errors[columns] + 2 * rounding * (magnitude @ sizes[columns] + np.abs(bias)) + 1e-30
            if activation == "relu":
                most = z.max(1) + error
                np.maximum(z, 0, out=values[rows])
                errors[rows], sizes[rows] = np.where(most < 0, 0, error), np.maximum(most, 0)
            elif activation == "sigmoid":
                values[rows], errors[rows], sizes[rows] = expit(z), error / 4 + _SIGMOID_ERROR, 1
        return z, error + _SOFTMAX_TIE * self._softmax


def variable_ends(network: Network, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the inputs, and then of each neuron."""
    with np.errstate(all="ignore"):  # outside a curve's domain
        for layer in network.layers:
            ends = layer.image(*np.clip(affine_ends(layer, lower, upper), *layer.limits or (-np.inf, np.inf)))
            lower, upper = np.append(lower, ends[0]), np.append(upper, ends[1])
    return lower, upper


def output_ends(network: Network, lower: np.ndarray, upper: np.ndarray, output: int) -> tuple[float, float]:
    ends = variable_ends(network, lower, upper)
    if not np.abs(ends).max() < 1e30:
        return -np.inf, np.inf
    low, high = affine_ends(network.output, *ends)
    return float(low[output]), float(high[output])


def half_errors(network: Network, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """How far float16 can take each output of a network like those of `Batched` from its exact value on the box."""
    errors = np.zeros(len(lower))
    for layer in *network.layers, network.output:
        magnitude, terms = abs(layer.weight), np.diff(layer.weight.indptr) + 2
        sizes = magnitude @ (np.maximum(-lower, upper) + errors) + np.abs(layer.bias)
        own = magnitude @ errors + np.expm1(terms * _HALF_ROUNDING) * (sizes + _LEAST_HALF)
        if not (sizes + own).max() < _LARGEST_HALF:
            return np.full(network.output_size, np.inf)
        if isinstance(layer, Layer):
            ends = layer.image(*affine_ends(layer, lower, upper))
            lower, upper = np.append(lower, ends[0]), np.append(upper, ends[1])
            errors = np.append(errors, own if layer.activation == "relu" else own / 4 + 4 * _HALF_ROUNDING)
    return np.full_like(own, own.max() + (len(own) + 8) * _HALF_ROUNDING) if network.softmax else own


def affine_ends(layer: Affine, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    middle, magnitude = layer.weight @ ((lower + upper) / 2) + layer.bias, abs(layer.weight)
    size = magnitude @ np.maximum(-lower, upper) + np.abs(layer.bias)
    radius = magnitude @ ((upper - lower) / 2) + 1e-3 * size + _SIGMOID_ERROR
    return middle - radius, middle + radius


def _settled(scores: np.ndarray, errors: np.ndarray, output: int | None) -> np.ndarray:
    lowest, highest = scores - errors[:, None], scores + errors[:, None]
    if output is None:
        is_sure, found = (highest >= lowest.max(0)).sum(0) == 1, scores.argmax(0)
    else:
        is_sure, found = np.trunc(lowest[output]) == np.trunc(highest[output]), np.trunc(scores[output])
    return np.where(is_sure & (np.abs(highest) < 1e37).all(0), found, np.nan)
