"""Settling many rows at once, wherever no rounding of a run could change the result."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rsb.formats import Affine, Layer, Network
from rsb.support import Deadline

from .ranges import ceiling_of

_UNIT, _TINY = 2.0**-24, 2.0**-126  # of float32, in which the batch is worked out
_NUMBERS_AT_ONCE, _DENSE_WEIGHTS = 1 << 18, 1 << 22
_MOST_GROUPS = 8  # of rows that share their allowances; smaller groups settle more rows, but each takes time


class _Block(NamedTuple):
    """The columns that a layer reads, in float32."""

    source: Affine
    columns: slice
    weight: np.ndarray
    magnitude: np.ndarray
    bias: np.ndarray  # [rows, 1]
    rounding: np.ndarray  # [rows, 1]: of our own sum, relative to the sum of its terms' magnitudes
    activation: str | None


def can_batch(network: Network) -> bool:
    """Whether no neuron enlarges an error in its argument."""
    return not network.is_large and all(layer.activation in ("relu", "sigmoid", "identity") for layer in network.layers)


class Batched:
    """The imported layers give the scores, and the verifier's allowances say how far a run's can be from them."""

    def __init__(self, network: Network) -> None:
        assert network.rounding
        self._inputs, self._rounding, self._ceiling = network.input_size, network.rounding, ceiling_of(network)
        self._blocks = [_block(layer) for layer in (*network.layers, network.output)]
        self._count = self._inputs + sum(len(block.bias) for block in self._blocks)

    def settled(self, inputs: np.ndarray, output: int | None, deadline: Deadline) -> np.ndarray:
        """For each row, the class or one truncated output. NaN where rounding could matter."""
        step = max(_NUMBERS_AT_ONCE // self._count, 64)
        steps_in_group = -(-len(inputs) // (step * _MOST_GROUPS))
        width, columns = step * steps_in_group, inputs.T.astype(np.float32, order="C")
        starts = np.arange(0, len(inputs), width)
        scores = np.empty((len(self._blocks[-1].bias), len(inputs)))
        peaks = np.full((self._count, len(starts)), -np.inf)
        for first in range(0, len(inputs), step):
            deadline.check()
            scores[:, first : first + step] = self._scores(columns[:, first : first + step], peaks[:, first // width])
        lower, upper = (end.reduceat(columns, starts, axis=1).astype(float) for end in (np.minimum, np.maximum))
        errors = self._errors(lower, upper, peaks).repeat(width, axis=1)[:, : len(inputs)]
        lowest, highest = scores - errors, scores + errors
        if output is None:
            margin = ties.margin if (ties := self._rounding.ties) else 0.0
            is_sure, found = (highest >= lowest.max(0) - margin).sum(0) == 1, scores.argmax(0)
        else:
            is_sure, found = np.trunc(lowest[output]) == np.trunc(highest[output]), np.trunc(scores[output])
        return np.where(is_sure & (np.maximum(-lowest, highest) < self._ceiling).all(0), found, np.nan)

    def _scores(self, inputs: np.ndarray, peaks: np.ndarray) -> np.ndarray:
        """[outputs, rows]. It raises `peaks` to each ReLU's greatest argument, and each other sum's magnitude."""
        values, end = np.empty((self._count, inputs.shape[1]), np.float32), self._inputs
        values[:end] = inputs
        for block in self._blocks:
            rows, end = slice(end, end + len(block.bias)), end + len(block.bias)
            z = block.weight @ values[block.columns]
            z += block.bias
            if block.activation == "relu":
                np.maximum(z, 0, out=values[rows])
            else:
                values[rows] = expit(z) if block.activation == "sigmoid" else z
            np.maximum(peaks[rows], (z if block.activation == "relu" else np.abs(z)).max(1), out=peaks[rows])
        return z

    def _errors(self, lower: np.ndarray, upper: np.ndarray, peaks: np.ndarray) -> np.ndarray:
        """[outputs, groups]: the most that a run's scores differ from ours. NaN where either may overflow."""
        allowances, end = self._rounding.on(lower.T, upper.T), self._inputs
        sizes, errors = np.zeros_like(peaks), np.zeros_like(peaks)
        sizes[:end] = np.maximum(-lower, upper)
        for source, columns, _, magnitude, bias, rounding, activation in self._blocks:
            assert source.slots is not None
            rows, end = slice(end, end + len(bias)), end + len(bias)
            lines, total = source.lines if isinstance(source, Layer) else (), magnitude @ sizes[columns] + np.abs(bias)
            underflow = _TINY * ((sizes[columns] + errors[columns] + 2).sum(0) + 1)
            error = (1 + rounding) * (magnitude @ errors[columns]) + rounding * total + underflow
            error += np.where(total < 1e37, allowances.of(source.slots, lines).allowance, np.nan)
            most = peaks[rows] + error
            # The allowances then follow these rows, and not all of the box around them.
            allowances.narrow(source.slots, lines, np.full_like(most, -np.inf) if activation == "relu" else -most, most)
            if activation == "relu":
                errors[rows], sizes[rows] = np.where(most < 0, 0, error), np.maximum(most, 0)
            elif activation == "sigmoid":
                errors[rows], sizes[rows] = error / 4 + 16 * _UNIT, 1
            else:
                errors[rows], sizes[rows] = error, most
        return error


def _block(layer: Affine) -> _Block:
    used = layer.weight.indices
    columns = slice(int(used.min()), int(used.max()) + 1) if len(used) else slice(0, 1)
    weight = layer.weight[:, columns].astype(np.float32)
    weight = weight.toarray() if np.prod(weight.shape) <= _DENSE_WEIGHTS else weight
    rounding = np.expm1(1.01 * _UNIT * (layer.terms[:, None] + 4))
    activation = layer.activation if isinstance(layer, Layer) else None
    return _Block(layer, columns, weight, abs(weight), layer.bias[:, None].astype(np.float32), rounding, activation)
