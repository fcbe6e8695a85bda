"""The graphs of the observation `edges`, kept cheaply and joined into a batch."""

from collections.abc import Sequence
from weakref import WeakValueDictionary

import numpy as np
from gymnasium.spaces import GraphInstance

from rsb.strategies.features import EdgeList

_known: WeakValueDictionary[tuple[str, int], np.ndarray] = WeakValueDictionary()


def packed_graph(graph: GraphInstance, candidates: np.ndarray) -> EdgeList:
    links, weights = np.asarray(graph.edge_links), np.asarray(graph.edges)[:, 0]
    return EdgeList(np.array(graph.nodes), shared(links), shared(weights), candidates.copy())


def shared(array: np.ndarray) -> np.ndarray:
    """The subproblems of an instance have the same edges, which are most of a graph, so they are kept once."""
    key = array.dtype.str, hash(array.tobytes())
    if (kept := _known.get(key)) is None:
        kept = _known[key] = array.copy()
    return kept


def joined(graphs: Sequence[EdgeList], rows: int) -> dict[str, np.ndarray]:
    """One graph with a component for each, as torch-geometric batches them. Padding points at a first node."""
    starts = np.cumsum([0, *(len(graph.nodes) for graph in graphs[:-1])])
    links = np.concatenate([graph.links + start for graph, start in zip(graphs, starts, strict=True)])
    candidates = np.stack([np.pad(graph.candidates, (0, rows - len(graph.candidates))) for graph in graphs])
    return {
        "nodes": np.concatenate([graph.nodes for graph in graphs]),
        "edge_index": np.ascontiguousarray(links.T, np.int64),
        "edge_weight": np.concatenate([graph.weights for graph in graphs]),
        "candidates": (candidates + starts[:, None]).astype(np.int64),
    }
