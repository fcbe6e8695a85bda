"""Gymnasium's space of graphs, for graphs as large as a network."""

from typing import Any

import numpy as np
from gymnasium import spaces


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
