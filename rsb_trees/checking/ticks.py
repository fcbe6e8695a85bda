"""The graph of all ticks between the reachable states, which every temporal specification shares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsb.support import Deadline

from ..batches import Undecidable, Values
from ..circuit import Gate
from .graphs import Graph

KEPT_TICKS, _LABEL_BYTES = 30_000_000, 1 << 30


@dataclass(frozen=True)
class Ticks:
    graph: Graph  # its nodes are states, and its edges are ticks in the order of their sources
    initial: int  # how many of the first states are
    firsts: np.ndarray  # each state's first tick, and then the number of ticks
    places: dict[Gate, int]
    bits: list[np.ndarray]  # eight labels in each

    def label(self, gate: Gate, ticks: slice | int = slice(None)) -> np.ndarray:
        self.graph.deadline.check()
        byte, bit = divmod(self.places[gate], 8)
        return self.bits[byte][ticks] & (1 << bit) > 0


class TickRecorder:
    def __init__(self, labels: Sequence[Gate]) -> None:
        self.labels, self._count = labels, 0
        label_bytes = -(-len(labels) // 8)
        self._most = min(KEPT_TICKS, _LABEL_BYTES // label_bytes) if labels else 0
        self._columns: list[list[np.ndarray]] = [[] for _ in range(2 + label_bytes)]

    def add(self, sources: np.ndarray, targets: np.ndarray, values: Values, rows: np.ndarray) -> None:
        """`rows` picks these ticks from the values."""
        self._count += len(targets)
        if self._count > self._most:
            self._columns = []
        if not (self.labels and self._columns):
            return
        bits = np.zeros((len(self._columns) - 2, len(rows)), np.uint8)
        for place, gate in enumerate(self.labels):
            bits[place // 8] |= values[gate] * np.uint8(1 << place % 8)
        for column, part in zip(self._columns, [sources.astype(np.int32), targets, *bits[:, rows]], strict=True):
            column.append(part)

    def ticks(self, states: int, initial: int, deadline: Deadline) -> Ticks:
        if not self._columns:
            raise Undecidable(f"the model has more than {self._most:,} ticks")
        sources, targets, *bits = joined(self._columns, deadline)
        firsts = np.searchsorted(sources, np.arange(states + 1, dtype=np.int32))
        places = {gate: place for place, gate in enumerate(self.labels)}
        return Ticks(Graph(states, sources, targets, deadline), initial, firsts, places, bits)


def joined(columns: list[list[np.ndarray]], deadline: Deadline) -> list[np.ndarray]:
    """Each column as one array. The parts are let go on the way, to save memory."""
    for column in columns:
        deadline.check()
        column[:] = [np.concatenate(column)]
    return [column[0] for column in columns]
