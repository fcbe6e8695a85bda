"""A leaf's network: run by onnxruntime, and imported for batches, contracts and SMV where the importer can."""

import math
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto

from rsb.formats import Network, spans
from rsb.formats.onnx import embeddable, read_model, read_network
from rsb.support import NEVER, Deadline, InputError

from . import graphs, runtime
from .estimates import Batched, half_errors, output_ends
from .rounding import rounds_as_imported

FAILS = -1  # in place of an output: 1 where the runner fails on the network, and 0 elsewhere

_TYPES = ("bool", "float16", "float32", "float64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)))
_OVERFLOWS, _EXP_OVERFLOWS = 3e38, 88.0  # a little below the largest float32, and below its logarithm
_FAR_AND_NEAR = np.array([-1e3, -1, 0, 1e3])  # a curve that has a pole, an end or an overflow shows it on these


class Encoding(NamedTuple):
    kind: str
    total: int | None = None  # bits
    fraction: int | None = None


class Replayed(runtime.Network):
    """A file that onnxruntime does not load as it is, run as the verifier replays it."""

    def __init__(self, path: Path, network: Network) -> None:
        super().__init__(path)
        self._network, self.ports = network, [(one.name, list(one.shape), one.dtype.name) for one in network.inputs]

    def run(self, tensors: dict[str, Any], row: int) -> list[list[float]]:
        found = self._network.replay(np.concatenate([np.ravel(one[row]) for one in tensors.values()], dtype=float))
        return [found[span].tolist() for _, span in spans(self._network.outputs)]


class LeafNetwork:
    def __init__(self, path: Path, encoding: Encoding) -> None:
        self.path, self.encoding = path, encoding
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        self.runtime, types = self._started()
        for name, _, kind in self.runtime.ports:
            if kind not in _TYPES:
                raise InputError(f"{path}: its input {name!r} takes {kind}, but a leaf is fed numbers")
        self.is_whole = self._for_each_input(["float" not in kind for _, _, kind in self.runtime.ports])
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
            if isinstance(self.imported, InputError):
                raise InputError(f"{self.path}: onnxruntime cannot run it: {error}") from None
            return Replayed(self.path, self.imported), [port.dtype.name for port in self.imported.outputs]
        if not network.ports:
            raise InputError(f"{self.path}: it has no input")
        if any("string" in kind or "map" in kind for kind in types):
            graph = self._graph()
            network.names, network.keys = graphs.class_names(graph), graphs.map_keys(graph)
        return network, types

    def _graph(self) -> GraphProto:
        try:
            return read_model(self.path, NEVER).graph
        except Exception as refusal:  # its type is the importer's own
            raise InputError(f"{self.path}: {refusal}") from None

    def _for_each_input(self, by_port: list[bool]) -> np.ndarray:
        return np.repeat(by_port, [math.prod(shape) for _, shape, _ in self.runtime.ports])

    @cached_property
    def imported(self) -> Network | InputError:
        try:
            return read_network(self.path)
        except InputError as refusal:
            return refusal

    @cached_property
    def is_predictable(self) -> bool:
        """Whether the imported layers bound onnxruntime's rounding. Such a network fails only by overflowing."""
        return self._is_plain_chain and not self._is_half and not self.is_whole.any()

    @cached_property
    def _is_plain_chain(self) -> bool:
        if isinstance(network := self.imported, InputError) or isinstance(self.runtime, Replayed):
            return False
        is_linked = any(layer.operator.is_linked for layer in network.layers)
        return not is_linked and rounds_as_imported(self._graph(), network.softmax)

    @cached_property
    def _is_half(self) -> bool:
        return graphs.uses_float16(self._inlined_graph())

    @cached_property
    def _can_wrap(self) -> bool:
        return graphs.computes_in_int32(self._inlined_graph())

    def _inlined_graph(self) -> GraphProto:
        return embeddable(read_model(self.path, NEVER)).graph

    def margins(self, box: np.ndarray) -> np.ndarray:
        """What a proof in exact arithmetic must leave to each output on a box. Only float16 and int32 need any."""
        if isinstance(network := self.imported, InputError) or not (self._is_half or self._can_wrap):
            return np.zeros(self.outputs)
        is_bounded = self._is_plain_chain and not self._can_wrap
        return half_errors(network, *self.fed(box)) if is_bounded else np.full(self.outputs, np.inf)

    def is_bounded_as_run(self, output: int | None) -> bool:
        """Whether that output's range holds for onnxruntime, and not only in exact arithmetic."""
        return output is None or (self.is_predictable and not getattr(self.imported, "softmax", False))

    @cached_property
    def has_domain(self) -> bool:
        """Whether one of its functions is undefined somewhere, as far as is known."""
        if isinstance(network := self.imported, InputError) or (self.ceilings == _EXP_OVERFLOWS).any():
            return True
        with np.errstate(all="ignore"):
            return not all(np.isfinite(layer.operator.exact(_FAR_AND_NEAR)).all() for layer in network.layers)

    @cached_property
    def ceilings(self) -> np.ndarray:
        """For each input and neuron of an imported network, the size from which its curve or product overflows."""
        network = self.imported
        assert isinstance(network, Network)
        by_activation = {"relu": math.inf}
        if graphs.uses_exp(self._inlined_graph()):  # the importer makes one curve of log(1 + exp(x))
            by_activation |= {"softplus": _EXP_OVERFLOWS}
        layers = [np.full(len(one.bias), by_activation.get(one.activation, _OVERFLOWS)) for one in network.layers]
        return np.concatenate([np.full(network.input_size, math.inf), *layers])

    @cached_property
    def is_index(self) -> np.ndarray:
        """For each input of an imported network, whether an index is computed from it."""
        names = graphs.indexing_inputs(self._inlined_graph())
        return self._for_each_input([name in names for name, _, _ in self.runtime.ports])

    def is_plainly_defined(self, box: np.ndarray) -> bool:
        """On a box [2, inputs]."""
        if self.has_domain or self.is_index.any():
            return False
        return bool(self.runtime.fits(box).all() and np.isfinite(self.margins(box)).all())

    def classes(self, label: int) -> dict[int, int | str]:
        """The values that a label takes, rising, each with the class that it stands for. Empty if that is not known."""
        names = self.runtime.names if "string" in self.labels[label] else None
        if not isinstance(self.imported, InputError) and label in self.imported.labels:
            values = list(map(int, self.imported.labels[label]))
        elif names:
            values = list(range(len(names)))
        else:
            values = sorted(one for one in graphs.listed_classes(self._graph()) if isinstance(one, int))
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
        if output == FAILS:
            return np.isnan(self._singly(inputs, deadline)[:, 0]).astype(float)
        with np.errstate(all="ignore"):
            is_batched = whole and self.is_bounded_as_run(output)
            found = (
                self._batched.settled(inputs, output, deadline)
                if is_batched and self._batched
                else np.full(len(inputs), np.nan)
            )
        if len(unsettled := np.flatnonzero(np.isnan(found))):
            scores = self._singly(inputs[unsettled], deadline)
            picked = scores.argmax(1) if output is None else np.trunc(scores[:, output]) if whole else scores[:, output]
            found[unsettled] = np.where(np.isnan(scores[:, 0]), np.nan, picked)
        return found

    def output_range(self, box: np.ndarray, output: int) -> tuple[float, float]:
        """Coarse ends of one output on a box [2, inputs], with room for rounding."""
        if output == FAILS:
            return 0.0, float(not self.is_plainly_defined(box))
        if (network := self._with_head) is None:
            return -np.inf, np.inf
        if (values := network.labels.get(output)) is not None:
            return float(values[0]), float(values[-1])
        if not np.abs(fed := self.fed(box)).max() < 1e30:
            return -np.inf, np.inf
        (low, high), margin = output_ends(network, fed[0], fed[1], output), float(self.margins(box)[output])
        return low - margin, high + margin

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
    def _batched(self) -> Batched | None:
        return Batched(self.imported) if self.is_predictable and isinstance(self.imported, Network) else None

    @cached_property
    def _with_head(self) -> Network | None:
        if not isinstance(network := self.imported, InputError):
            with suppress(InputError):
                return network.write_head(network) if network.write_head else network
        return None
