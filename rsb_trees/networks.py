"""A leaf's network: run by onnxruntime, and imported for batches, contracts and SMV where the importer can."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rsb.formats import Affine, Layer, Network
from rsb.formats.onnx import read_model, read_network
from rsb.support import NEVER, Deadline, InputError

from . import runtime
from .rounding import rounds_as_imported

_ROUNDING = 2.0**-24
_SIGMOID_ERROR = 1e-5  # onnxruntime approximates it
_SOFTMAX_TIE = 1e-5  # scores this close may be equal after a softmax
_NUMBERS_AT_ONCE, _DENSE_WEIGHTS = 1 << 18, 1 << 22


class Encoding(NamedTuple):
    kind: str
    total: int | None = None  # bits
    fraction: int | None = None


class _Block(NamedTuple):
    """The columns that a layer reads, in float32."""

    columns: slice
    weight: np.ndarray
    magnitude: np.ndarray
    bias: np.ndarray
    rounding: np.ndarray  # of each row's sum in any order, relative to the sum of its terms' magnitudes
    activation: str | None


class LeafNetwork:
    def __init__(self, path: Path, encoding: Encoding) -> None:
        self.path, self.encoding, self.runtime = path, encoding, runtime.Network(path)
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        try:
            if (sources := len(self.runtime.session.get_inputs())) != 1:
                raise ValueError(f"it has {sources} input tensors, not one")
            self._check_types()
            name, shape, dtype = self.runtime.feed
            self.inputs = int(np.prod(shape))
            outputs = self.runtime.session.run(None, {name: np.ones(shape, dtype)})
        except InputError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"{path}: onnxruntime cannot run it: {error}") from None
        self.outputs = sum(output.size for output in outputs)
        self.gives_labels = any(output.dtype.kind in "iu" for output in outputs)

    def _check_types(self) -> None:
        (source,) = self.runtime.session.get_inputs()
        if source.type not in ("tensor(float)", "tensor(double)"):
            raise InputError(f"{self.path}: its input is a {source.type}, but a leaf is fed float32 or float64")
        for output in self.runtime.session.get_outputs():
            if not output.type.startswith("tensor") or output.type == "tensor(string)":
                raise InputError(
                    f"{self.path}: output {output.name!r} is a {output.type}, but a leaf gives only numbers; "
                    "with skl2onnx, fit on numbered classes and export with the option zipmap=False"
                )

    @cached_property
    def imported(self) -> Network | InputError:
        try:
            return read_network(self.path)
        except InputError as refusal:
            return refusal

    @cached_property
    def is_predictable(self) -> bool:
        """Whether the imported layers bound onnxruntime's rounding."""
        if isinstance(network := self.imported, InputError):
            return False
        return rounds_as_imported(read_model(self.path, NEVER).graph, network.softmax)

    def evaluate(self, inputs: np.ndarray, output: int | None, whole: bool, deadline: Deadline = NEVER) -> np.ndarray:
        """For each row, the class or one output, exactly as the runner gets it. NaN where that is not finite.

        A batch rounds differently from the runner's single row, so it settles only the rows in which no rounding
        could matter, and the others are run singly.
        """
        with np.errstate(all="ignore"):
            inputs, found = inputs.astype(np.float32), np.full(len(inputs), np.nan)
            if whole and self._blocks and not (output is not None and getattr(self.imported, "softmax", False)):
                step = max(_NUMBERS_AT_ONCE // sum(len(block.bias) for block in self._blocks), 64)
                for first in range(0, len(inputs), step):
                    deadline.check()
                    found[first : first + step] = _settled(*self._batch(inputs[first : first + step]), output)
            if len(unsettled := np.flatnonzero(np.isnan(found))):
                rows, back = np.unique(inputs[unsettled], axis=0, return_inverse=True)
                scores = self._singly(rows, deadline)
                picked = (
                    scores.argmax(1) if output is None else np.trunc(scores[:, output]) if whole else scores[:, output]
                )
                found[unsettled] = np.where(np.isfinite(scores).all(1), picked, np.nan)[back.ravel()]
        return found

    def output_range(self, lower: np.ndarray, upper: np.ndarray, output: int) -> tuple[float, float]:
        """Coarse ends of one output on a box, with room for rounding."""
        network = self.imported
        if isinstance(network, InputError) or network.softmax or not np.abs([lower, upper]).max() < 1e30:
            return -np.inf, np.inf
        for layer in network.layers:
            ends = layer.image(*affine_ends(layer, lower, upper))
            lower, upper = np.append(lower, ends[0]), np.append(upper, ends[1])
        low, high = affine_ends(network.output, lower, upper)
        return (float(low[output]), float(high[output])) if np.abs([*lower, *upper]).max() < 1e30 else (-np.inf, np.inf)

    def _singly(self, rows: np.ndarray, deadline: Deadline) -> np.ndarray:
        (name, shape, dtype), run = self.runtime.feed, self.runtime.session.run
        names = [output.name for output in self.runtime.session.get_outputs()]
        results = []
        for row in rows.astype(dtype).reshape(-1, *shape):
            deadline.check()
            results.append(run(names, {name: row}))
        return np.hstack([np.array(part, float).reshape(len(rows), -1) for part in zip(*results, strict=True)])

    @cached_property
    def _blocks(self) -> list[_Block]:
        if isinstance(network := self.imported, InputError) or not self.is_predictable:
            return []
        if any(layer.operator.is_linked for layer in network.layers):
            return []  # with no bound on their error, every row is left to onnxruntime
        blocks = []
        for layer in *network.layers, network.output:
            used = layer.weight.indices
            columns = slice(int(used.min()), int(used.max()) + 1) if len(used) else slice(0, 1)
            weight = layer.weight[:, columns].astype(np.float32)
            weight = weight.toarray() if np.prod(weight.shape) <= _DENSE_WEIGHTS else weight
            rounding = 1.01 * _ROUNDING * (np.diff(layer.weight.indptr) + 4)
            activation = layer.activation if isinstance(layer, Layer) else None
            blocks.append(_Block(columns, weight, abs(weight), layer.bias.astype(np.float32), rounding, activation))
        return blocks

    def _batch(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores [outputs, rows], and for each output a bound on how far onnxruntime's can be from them."""
        end, count = self.inputs, self.inputs + sum(len(block.bias) for block in self._blocks)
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
        return z, error + _SOFTMAX_TIE * getattr(self.imported, "softmax", False)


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
