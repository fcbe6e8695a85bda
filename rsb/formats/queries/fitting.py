"""Importing a network as a query needs it: with lengths for its symbolic axes, and constants for its fixed inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import ModelProto

from rsb.support import Deadline, InputError

from ..arithmetic import Arithmetic
from ..network import Network, spans
from ..onnx import (
    Shape,
    fix_declared_shapes,
    fix_shapes,
    infer_shapes,
    read_inputs,
    read_model,
    read_network,
    refusals_of,
)

Source = str | Path | ModelProto
Read = Callable[[Source, Deadline, Arithmetic], Network]


@dataclass(frozen=True, eq=False)
class Member:
    """One of the networks of a query."""

    source: Source
    network: Network
    box: np.ndarray | None = None  # to which its import was confined

    def model(self, deadline: Deadline) -> ModelProto:
        return _model(self.source, deadline)


@dataclass(frozen=True, eq=False)
class Demand:
    """What a query says of one network."""

    inputs: int | None
    outputs: int | None
    box: Callable[[], np.ndarray]  # [2, inputs], or [2, 1] for all alike: it holds every region
    shapes: Sequence[Sequence[int]] = ()  # as declared


class Candidate:
    """A network that has been imported as its file stands, or refused so."""

    def __init__(
        self, source: Source, read: Read, deadline: Deadline, arithmetic: Arithmetic, shape: Shape | None = None
    ) -> None:
        self.source, self._deadline, self._arithmetic = source, deadline, arithmetic
        self._name = "the network" if isinstance(source, ModelProto) else str(source)
        self.plain: Network | InputError
        if shape is not None:
            self.source = self.model()
            with refusals_of(self._name):
                fix_shapes(self.source.graph, shape)
        try:
            self.plain = read(source, deadline, arithmetic) if shape is None else self._read(self.source)
        except InputError as refusal:
            self.plain = refusal

    def model(self) -> ModelProto:
        with refusals_of(self._name):
            return _model(self.source, self._deadline)

    def fitted(self, demand: Demand) -> Member:
        source, found = self.source, self.plain
        if isinstance(found, InputError) or demand.inputs not in (None, found.input_size):
            source, found = self._with_lengths(demand)
        if isinstance(found, Network) and (len(found.inputs) == 1 or found.is_literal):
            return Member(source, found)
        for box in self._boxes(source, found, demand):
            try:
                return Member(source, self._read(source, box), box)
            except InputError as refusal:
                found = refusal if isinstance(found, InputError) else found  # it has come further
        if isinstance(found, InputError):
            raise found
        return Member(source, found)

    def _with_lengths(self, demand: Demand) -> tuple[Source, Network | InputError]:
        model = self.model()
        before = [str(value) for value in model.graph.input]
        with refusals_of(self._name):
            fix_declared_shapes(model.graph, demand.shapes)
            if demand.inputs is not None:
                infer_shapes(model, demand.inputs, demand.outputs, self._deadline)
        if before == [str(value) for value in model.graph.input]:
            return self.source, self.plain
        try:
            return model, self._read(model)
        except InputError as refusal:
            return model, refusal

    def _boxes(self, source: Source, found: Network | InputError, demand: Demand) -> list[np.ndarray]:
        """To import it on, in turn: one that fixes only whole tensors, and after a refusal the query's own."""
        with refusals_of(self._name):
            ports = found.inputs if isinstance(found, Network) else read_inputs(_model(source, self._deadline).graph)
        box, size = demand.box(), sum(port.size for port in ports)
        if box.shape[1] not in (1, size) or (box[0] > box[1]).any():
            return []
        box = np.broadcast_to(box, (2, size))
        is_kept = np.concatenate([np.full(port.size, (box[0] == box[1])[span].all()) for port, span in spans(ports)])
        if is_kept.all():  # the outputs must depend on something
            is_kept = np.repeat([port.is_whole for port in ports], [port.size for port in ports])
        tensors = np.where(is_kept | (box[0] < box[1]), box, [[-np.inf], [np.inf]])
        return [tensors] * bool(is_kept.any()) + [box] * isinstance(found, InputError)

    def _read(self, source: Source, box: np.ndarray | None = None) -> Network:
        return read_network(source, self._deadline, self._arithmetic, name=self._name, box=box)


def _model(source: Source, deadline: Deadline) -> ModelProto:
    return read_model(source if isinstance(source, ModelProto) else Path(source), deadline)
