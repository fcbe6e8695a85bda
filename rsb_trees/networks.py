"""A leaf's network: run by onnxruntime, and imported for batches, contracts and SMV where the importer can."""

import math
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto

from rsb.formats import Arithmetic, Network, spans
from rsb.formats.onnx import class_numbers, classes_of, map_keys, read_model, read_network, unoptimised, weight_files
from rsb.support import NEVER, Deadline, InputError

from . import runtime
from .estimates import Batched, can_batch
from .ranges import Ranges

FAILS = -1  # in place of an output: 1 where the runner fails on the network, and 0 elsewhere

_TYPES = ("bool", "float16", "float32", "float64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)))
_FEW_ROWS = 128  # these run singly in less time than the allowances for a batch take


class Encoding(NamedTuple):
    kind: str
    total: int | None = None  # bits
    fraction: int | None = None


class Replayed(runtime.Network):
    """A file that onnxruntime does not load as it is, as the importer mends it."""

    def __init__(self, path: Path, network: Network) -> None:
        super().__init__(path)
        self._network, self.ports = network, [(one.name, list(one.shape), one.dtype.name) for one in network.inputs]
        self._replay = unoptimised(network).replay  # as every other leaf runs

    def run(self, tensors: dict[str, Any], row: int) -> list[list[float]]:
        found = self._replay(np.concatenate([np.ravel(one[row]) for one in tensors.values()], dtype=float))
        return [found[span].tolist() for _, span in spans(self._network.outputs)]


class LeafNetwork:
    def __init__(self, path: Path, encoding: Encoding) -> None:
        self.path, self.encoding, self._imports = path, encoding, dict[Arithmetic, Network | InputError]()
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        self.runtime, types = self._started()
        for name, _, kind in self.runtime.ports:
            if kind not in _TYPES:
                raise InputError(f"{path}: its input {name!r} takes {kind}, but a leaf is fed numbers")
        self.is_whole = np.concatenate(
            [np.full(math.prod(shape), "float" not in kind) for _, shape, kind in self.runtime.ports]
        )
        self.inputs = len(self.is_whole)
        try:  # zero is in every table, and one in the domain of every curve
            sizes = list(map(len, self.runtime.run(self.runtime.tensors(1.0 - self.is_whole[None]), 0)))
        except runtime.Fault as fault:
            raise InputError(f"{path}: onnxruntime cannot run it: {fault}") from None
        self.outputs = sum(sizes)
        self.labels = {  # the outputs that are one whole number or name each, with their types
            sum(sizes[:place]): kind
            for place, kind in enumerate(types)
            if sizes[place] == 1 and not any(real in kind for real in ("float", "double"))
        }
        self._last = np.empty((0, self.inputs)), np.empty((0, self.outputs))  # a call's outputs are asked in turn

    def _started(self) -> tuple[runtime.Network, list[str]]:
        """With the type of each output."""
        network = runtime.Network(self.path)
        try:
            types = [output.type for output in network.session.get_outputs()]
        except Exception as error:  # onnxruntime's errors share no narrower base
            if isinstance(mended := self.imported("exact"), InputError):
                raise InputError(f"{self.path}: onnxruntime cannot run it: {error}") from None
            return Replayed(self.path, mended), [port.dtype.name for port in mended.outputs]
        if not network.ports:
            raise InputError(f"{self.path}: it has no input")
        if any("string" in kind or "map" in kind for kind in types):
            graph = self._graph()
            network.names = [name.decode(errors="replace") for name in class_numbers(graph)]
            network.keys = map_keys(graph)
        return network, types

    def _graph(self) -> GraphProto:
        try:
            return read_model(self.path, NEVER).graph
        except Exception as refusal:  # its type is the importer's own
            raise InputError(f"{self.path}: {refusal}") from None

    def files(self) -> list[Path]:
        return [self.path, *filter(Path.is_file, weight_files(self.path))]

    def imported(self, arithmetic: Arithmetic) -> Network | InputError:
        if arithmetic not in self._imports:
            try:
                self._imports[arithmetic] = read_network(self.path, NEVER, arithmetic)
            except InputError as refusal:
                self._imports[arithmetic] = refusal
        return self._imports[arithmetic]

    def is_batched(self, output: int | None) -> bool:
        """Whether a batch can settle the class, or the whole part of that output."""
        network = self.imported("rounded")
        return isinstance(network, Network) and can_batch(network) and (output is None or not network.softmax)

    def is_plainly_defined(self, box: np.ndarray) -> bool:
        """Whether intervals show that the runner cannot fail on a box [2, inputs]."""
        return bool(self.runtime.fits(box).all() and self._ranges and self._ranges.is_defined(self.fed(box)))

    def classes(self, label: int) -> dict[int, int | str]:
        """The values that a label takes, rising, each with the class that it stands for. Empty if that is not known."""
        names = self.runtime.names if "string" in self.labels[label] else None
        if isinstance(network := self.imported("exact"), Network) and label in network.labels:
            values = list(map(int, network.labels[label]))
        elif names:
            values = list(range(len(names)))
        else:  # those of the last classifier or ZipMap
            listed: list[int | str] = next(filter(None, map(classes_of, reversed(self._graph().node))), [])
            values = sorted(one for one in listed if isinstance(one, int))
        return {value: names[value] if names else value for value in values}

    def fed(self, rows: np.ndarray) -> np.ndarray:
        """The nearest inputs that fit, as the runner rounds them."""
        tensors = self.runtime.tensors(rows.clip(*self.runtime.limits)).values()
        return np.hstack([tensor.reshape(len(rows), -1) for tensor in tensors], dtype=float)

    def evaluate(self, inputs: np.ndarray, output: int | None, whole: bool, deadline: Deadline = NEVER) -> np.ndarray:
        """For each row, the class or one output, exactly as the runner gets it. NaN where the runner fails.

        A batch rounds differently from the runner's single row, so it settles only the rows in which no rounding
        could matter, and the others are run singly.
        """
        found, is_many = np.full(len(inputs), np.nan), len(inputs) > _FEW_ROWS
        if output == FAILS:
            if is_many and self.is_plainly_defined(np.array([inputs.min(0), inputs.max(0)])):
                return np.zeros(len(inputs))
            return np.isnan(self._singly(inputs, deadline)[:, 0]).astype(float)
        if is_many and whole and self.is_batched(output):
            is_narrow = np.isfinite(self.runtime.limits).any()  # the batch rounds to float32 by itself
            with np.errstate(all="ignore"):
                found = self._batched.settled(self.fed(inputs) if is_narrow else inputs, output, deadline)
            if is_narrow:
                found[~self.runtime.fits(inputs)] = np.nan
        if len(unsettled := np.flatnonzero(np.isnan(found))):
            scores = self._singly(inputs[unsettled], deadline)
            picked = scores.argmax(1) if output is None else np.trunc(scores[:, output]) if whole else scores[:, output]
            found[unsettled] = np.where(np.isnan(scores[:, 0]), np.nan, picked)
        return found

    def output_range(self, box: np.ndarray, output: int) -> tuple[float, float]:
        """Coarse ends of one output on a box [2, inputs], in any run that does not fail."""
        if output == FAILS:
            return 0.0, float(not self.is_plainly_defined(box))
        return self._ranges.of(self.fed(box), output) if self._ranges else (-np.inf, np.inf)

    def replay(self, inputs: np.ndarray) -> np.ndarray:
        """All outputs on one row, or NaN throughout if the runner fails."""
        try:
            return np.array(self.runtime.outputs(*inputs.tolist()))
        except runtime.Fault:
            return np.full(self.outputs, np.nan)

    def _singly(self, inputs: np.ndarray, deadline: Deadline) -> np.ndarray:
        """All outputs. A row on which the runner fails is NaN throughout."""
        if not np.array_equal(inputs, self._last[0]):
            rows, back = np.unique(inputs, axis=0, return_inverse=True)
            fitting, scores = np.flatnonzero(self.runtime.fits(rows)), np.full((len(rows), self.outputs), np.nan)
            tensors = self.runtime.tensors(rows[fitting])
            for place, row in enumerate(fitting.tolist()):
                deadline.check()
                with suppress(runtime.Fault):
                    if len(numbers := list(chain(*self.runtime.run(tensors, place)))) != self.outputs:
                        raise InputError(f"{self.path}: the number of its outputs changes with its input")
                    scores[row] = numbers
            scores[~np.isfinite(scores).all(1)] = np.nan
            self._last = inputs.copy(), scores[back.ravel()]
        return self._last[1]

    @cached_property
    def _batched(self) -> Batched:
        network = self.imported("rounded")
        assert isinstance(network, Network)
        return Batched(network)

    @cached_property
    def _ranges(self) -> Ranges | None:
        return Ranges(network) if isinstance(network := self.imported("rounded"), Network) else None
