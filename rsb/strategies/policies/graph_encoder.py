"""The frozen two-layer GCN in compiled code. Tests hold it to torch-geometric's pass.

A subproblem differs from its root only in neurons that are unstable there, and only the candidates need an embedding.
"""

from dataclasses import dataclass
from typing import NamedTuple, get_args
from weakref import WeakKeyDictionary

import numpy as np

from rsb.bounds import Relaxation
from rsb.compiled import BLOCK, WIDTH, kernel, load, maximum, padded, spend, splat, store
from rsb.search import Subproblem
from rsb.strategies.features import (
    OBJECTIVE_FEATURES,
    RAW_FEATURES,
    EdgeWeights,
    NeuronMask,
    adjacency_of,
    objective_features,
    raw_features,
    root_nodes,
    spreading_of,
)
from rsb.support import InputError

_RAW = len(RAW_FEATURES)
_AMOUNTS = RAW_FEATURES.index("mask")  # the raw features before it have the network's scale


@dataclass(frozen=True)
class GraphSettings:
    """What a policy sees of the graph.

    Args:
        neuron_mask: The fourth raw feature is 1 for an unstable neuron, or for one that was already branched on.
        edge_weights: Weigh each edge by the magnitude of its weight, or all alike. With signed, a node keeps its own
            features apart from two signed sums, over what it reads and over what reads it.
        raw: Give each candidate its raw features.
        gcn: Give each candidate its embedding.
        width: Of the GCN's two layers.
        candidates: The most that the policy sees: the shortlist, then those with the largest relaxation errors.
        objective: Add twelve features from the bound on the objective to each unstable neuron's raw ones.
        normalise: Scale each candidate's bounds and bias, and its embedding, to a root mean square of 1.
    """

    neuron_mask: NeuronMask = "unstable"
    edge_weights: EdgeWeights = "magnitude"
    raw: bool = True
    gcn: bool = True
    width: int = 128
    candidates: int = 1024
    objective: bool = False
    normalise: bool = False

    def __post_init__(self) -> None:
        if not (self.raw or self.gcn):
            raise InputError("raw and gcn cannot both be false")
        if self.neuron_mask not in get_args(NeuronMask) or self.edge_weights not in get_args(EdgeWeights):
            raise InputError("neuron_mask must be unstable or branched, and edge_weights magnitude, equal or signed")
        if not all(type(count) is int and 1 <= count <= 65536 for count in (self.width, self.candidates)):
            raise InputError("width and candidates must be whole numbers from 1 to 65536")
        if type(self.objective) is not bool or type(self.normalise) is not bool:
            raise InputError("objective and normalise must be true or false")

    @property
    def node_width(self) -> int:
        return _RAW + len(OBJECTIVE_FEATURES) * self.objective

    @property
    def channels(self) -> int:
        return 3 if self.edge_weights == "signed" else 1

    @property
    def raw_width(self) -> int:
        return self.node_width * self.raw

    @property
    def embedding_width(self) -> int:
        return self.width * self.gcn

    def rows_of(self, nodes: np.ndarray) -> np.ndarray:
        """The rows of the adjacency that some nodes read."""
        return (nodes[:, None] * self.channels + np.arange(self.channels)).ravel()

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Each weight is [inputs, outputs]."""
        width, channels = self.width, self.channels
        weights = {"first.weight": (channels * self.node_width, width), "second.weight": (channels * width, width)}
        return {**weights, "first.bias": (width,), "second.bias": (width,)} if self.gcn else {}


class _Root(NamedTuple):
    raw: np.ndarray  # [folded neurons, node width], without the objective's features, which differ between goals
    mixed: np.ndarray  # [nodes * channels, node width]: the adjacency times the features of all nodes


class GraphEncoder:
    def __init__(self, settings: GraphSettings, weights: dict[str, np.ndarray]) -> None:
        if {name: array.shape for name, array in weights.items()} != settings.weight_shapes():
            raise InputError("the GCN's weights do not fit its settings")
        self.settings, self.weights = settings, weights
        self._roots: WeakKeyDictionary[Relaxation, _Root] = WeakKeyDictionary()
        self._first = np.zeros((settings.channels * settings.node_width + 1, padded(settings.width)), np.float32)
        if settings.gcn:
            self._first[:, : settings.width] = np.vstack([weights["first.weight"], weights["first.bias"]])

    def __reduce__(self) -> tuple[type, tuple[GraphSettings, dict[str, np.ndarray]]]:
        return GraphEncoder, (self.settings, self.weights)  # Gymnasium copies an env's arguments

    def __call__(self, subproblem: Subproblem, neurons: np.ndarray) -> np.ndarray:
        """float32 [neurons, raw width + embedding width]."""
        settings, relaxation = self.settings, subproblem.problem.relaxation
        raw = raw_features(relaxation, subproblem.problem.intervals(subproblem), settings.neuron_mask)
        if settings.objective:
            raw = np.hstack([raw, objective_features(subproblem)])
        rows = raw[neurons, : settings.raw_width]
        if settings.gcn:
            rows = np.hstack([rows, self._embedding(relaxation, raw, relaxation.origin[neurons])])
        if settings.normalise:
            _normalise(rows[:, : _AMOUNTS * settings.raw])
            _normalise(rows[:, settings.raw_width :])
        return rows

    def _embedding(self, relaxation: Relaxation, raw: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        settings, root, width = self.settings, self._root_of(relaxation), self._first.shape[1]
        adjacency = adjacency_of(relaxation.network, settings.edge_weights)
        spreading = spreading_of(relaxation.network, settings.edge_weights)
        mixed, rows = root.mixed.copy(), settings.rows_of(nodes)
        hidden, gathered = np.empty((adjacency.shape[1], width), np.float32), np.empty((len(rows), width), np.float32)
        spread = _spread(spreading.indptr, spreading.indices, spreading.data, relaxation.origin, raw - root.raw, mixed)
        _first_layer_gathered(
            adjacency.indptr, adjacency.indices, adjacency.data, mixed.reshape(len(hidden), -1),
            self._first, hidden, rows, gathered,
        )  # fmt: skip
        edges = int((adjacency.indptr[rows + 1] - adjacency.indptr[rows]).sum())
        spend(BLOCK, spread + (mixed.size + edges + len(rows) * width) * width // WIDTH)
        inputs = gathered[:, : settings.width].reshape(len(nodes), -1)
        return np.maximum(inputs @ self.weights["second.weight"] + self.weights["second.bias"], 0)

    def _root_of(self, relaxation: Relaxation) -> _Root:
        if (root := self._roots.get(relaxation)) is None:
            settings, nodes, is_real = self.settings, root_nodes(relaxation), relaxation.origin >= 0
            unsplit = relaxation.prepared[: 2 * len(is_real)].reshape(2, -1)
            at_root = raw_features(relaxation, unsplit, settings.neuron_mask)
            nodes[relaxation.origin[is_real]] = at_root[is_real]
            mixed = adjacency_of(relaxation.network, settings.edge_weights) @ nodes
            padding = (0, 0), (0, settings.node_width - _RAW)
            root = self._roots[relaxation] = _Root(np.pad(at_root, padding), np.pad(mixed, padding))
        return root


def _normalise(rows: np.ndarray) -> None:
    if rows.size:
        rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1] + 1e-30)[:, None]


@kernel
def _spread(
    start: np.ndarray, neighbour: np.ndarray, share: np.ndarray, origin: np.ndarray, changes: np.ndarray,
    mixed: np.ndarray,
) -> int:  # fmt: skip
    """Bring `mixed` up to date, and return how many whole vectors that moved."""
    features, vectors = changes.shape[1], 0
    for neuron in range(len(origin)):
        if origin[neuron] < 0:
            continue
        edges = range(start[origin[neuron]], start[origin[neuron] + 1])
        if features == WIDTH:  # the objective's features, which change in nearly all neurons
            change, vectors = load(changes, neuron * WIDTH), vectors + len(edges)
            for edge in edges:
                store(mixed, neighbour[edge] * WIDTH, load(mixed, neighbour[edge] * WIDTH) + share[edge] * change)
        else:
            for feature in range(features):
                if changes[neuron, feature] != 0:
                    for edge in edges:
                        mixed[neighbour[edge], feature] += share[edge] * changes[neuron, feature]
    return vectors


@kernel
def _first_layer_gathered(
    start: np.ndarray, neighbour: np.ndarray, share: np.ndarray, mixed: np.ndarray,
    weights: np.ndarray, hidden: np.ndarray, rows: np.ndarray, gathered: np.ndarray,
) -> None:  # fmt: skip
    """Run the first layer on all nodes, and mix its outputs by some rows of the adjacency."""
    features, width = mixed.shape[1], weights.shape[1]
    for column in range(0, width, WIDTH):
        for node in range(len(mixed)):
            z = load(weights, features * width + column)
            for feature in range(features):
                z += mixed[node, feature] * load(weights, feature * width + column)
            store(hidden, node * width + column, maximum(z, 0))
        for place in range(len(rows)):
            summed = splat(np.float32(0))
            for edge in range(start[rows[place]], start[rows[place] + 1]):
                summed += share[edge] * load(hidden, neighbour[edge] * width + column)
            store(gathered, place * width + column, summed)
