"""Gymnasium's space of graphs, for graphs as large as a network."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory, write_to_shared_memory
from safetensors.numpy import load_file, save_file


class GraphSpace(spaces.Graph):
    """Gymnasium checks one edge at a time, which takes seconds on a dense network."""

    node_space: spaces.Box
    edge_space: spaces.Box

    def __init__(self, node_space: spaces.Box, edge_space: spaces.Box) -> None:
        super().__init__(node_space, edge_space)
        self._shape, self.dtype = (), np.dtype(object)  # Stable-Baselines3's DummyVecEnv then holds each graph whole

    def contains(self, x: Any) -> bool:
        if not isinstance(x, spaces.GraphInstance) or x.edges is None or x.edge_links is None:
            return super().contains(x)
        nodes, edges, links = map(np.asarray, x)
        return (
            _holds_rows(self.node_space, nodes)
            and _holds_rows(self.edge_space, edges)
            and links.dtype.kind in "iu"
            and links.shape == (len(edges), 2)
            and bool(((links >= 0) & (links < len(nodes))).all())
        )

    def blank(self) -> spaces.GraphInstance:
        """One node of zeros, as Gymnasium has no graph without nodes."""
        nodes, edges = (
            np.zeros((count, *box.shape), box.dtype) for count, box in ((1, self.node_space), (0, self.edge_space))
        )
        return spaces.GraphInstance(nodes, edges, np.zeros((0, 2), np.int32))


def _holds_rows(box: spaces.Box, rows: np.ndarray) -> bool:
    fits = rows.shape[1:] == box.shape and np.can_cast(rows.dtype, box.dtype)
    return fits and bool(((rows >= box.low) & (rows <= box.high)).all())


class _SharedGraphs(Sequence[spaces.GraphInstance]):
    """Each env's latest graph, for `AsyncVectorEnv`. A graph has no fixed size, so it goes through a file."""

    def __init__(self, count: int) -> None:
        self._owner = TemporaryDirectory()
        self.files = [Path(self._owner.name, str(env)) for env in range(count)]

    def __getstate__(self) -> dict[str, Any]:
        return {"files": self.files}

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, env: Any) -> Any:
        return spaces.GraphInstance(**load_file(self.files[env]))

    def __deepcopy__(self, memo: object) -> tuple[spaces.GraphInstance, ...]:
        return tuple(self)


@create_shared_memory.register(GraphSpace)
def _create(space: GraphSpace, n: int = 1, ctx: Any = None) -> Any:
    return _SharedGraphs(n)


@read_from_shared_memory.register(GraphSpace)
def _read(space: GraphSpace, shared: Any, n: int = 1) -> Any:
    return shared


@write_to_shared_memory.register(GraphSpace)
def _write(space: GraphSpace, index: int, graph: Any, shared: Any) -> None:
    save_file({name: np.ascontiguousarray(part) for name, part in graph._asdict().items()}, shared.files[index])
