"""The frozen two-layer GCN in compiled code. Tests hold it to torch-geometric's pass.

A subproblem differs from its root only in the neurons that were split, and only the candidates need an embedding.
"""

from dataclasses import dataclass
from typing import NamedTuple, get_args
from weakref import WeakKeyDictionary

import numpy as np

from rsb.bounds import Relaxation
from rsb.compiled import BLOCK, CALL, WIDTH, kernel, load, maximum, padded, spend, splat, store
from rsb.search import Subproblem
from rsb.strategies.features import RAW_FEATURES, EdgeWeights, NeuronMask, adjacency_of, raw_features, root_nodes
from rsb.support import InputError

_RAW = len(RAW_FEATURES)


@dataclass(frozen=True)
class GraphSettings:
    """What a policy sees of the graph.

    Args:
        neuron_mask: The fourth raw feature is 1 for an unstable neuron, or for one that was already branched on.
        edge_weights: Weigh each edge by the magnitude of its weight, or all alike.
        raw: Give each candidate its four raw features.
        gcn: Give each candidate its embedding.
        width: Of the GCN's two layers.
        candidates: The most that the policy sees: the shortlist, then those with the largest relaxation errors.
    """

    neuron_mask: NeuronMask = "unstable"
    edge_weights: EdgeWeights = "magnitude"
    raw: bool = True
    gcn: bool = True
    width: int = 128
    candidates: int = 1024

    def __post_init__(self) -> None:
        if not (self.raw or self.gcn):
            raise InputError("raw and gcn cannot both be false")
        if self.neuron_mask not in get_args(NeuronMask) or self.edge_weights not in get_args(EdgeWeights):
            raise InputError("neuron_mask must be unstable or branched, and edge_weights magnitude or equal")
        if not all(type(count) is int and 1 <= count <= 65536 for count in (self.width, self.candidates)):
            raise InputError("width and candidates must be whole numbers from 1 to 65536")

    @property
    def raw_width(self) -> int:
        return _RAW * self.raw

    @property
    def embedding_width(self) -> int:
        return self.width * self.gcn

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Each weight is [inputs, outputs]."""
        width = self.width
        shapes = {"first.weight": (_RAW, width), "first.bias": (width,), "second.weight": (width, width)}
        return {**shapes, "second.bias": (width,)} if self.gcn else {}


class _Root(NamedTuple):
    raw: np.ndarray  # [folded neurons, 4]
    mixed: np.ndarray  # [nodes, 4]: the adjacency times the features of all nodes


class GraphEncoder:
    def __init__(self, settings: GraphSettings, weights: dict[str, np.ndarray]) -> None:
        if {name: array.shape for name, array in weights.items()} != settings.weight_shapes():
            raise InputError("the GCN's weights do not fit its settings")
        self.settings, self.weights = settings, weights
        self._roots: WeakKeyDictionary[Relaxation, _Root] = WeakKeyDictionary()
        self._first = np.zeros((_RAW + 1, padded(settings.width)), np.float32)
        if settings.gcn:
            self._first[:, : settings.width] = np.vstack([weights["first.weight"], weights["first.bias"]])

    def __reduce__(self) -> tuple[type, tuple[GraphSettings, dict[str, np.ndarray]]]:
        return GraphEncoder, (self.settings, self.weights)  # Gymnasium copies an env's arguments

    def __call__(self, subproblem: Subproblem, neurons: np.ndarray) -> np.ndarray:
        """float32 [neurons, raw width + embedding width]."""
        settings, relaxation = self.settings, subproblem.problem.relaxation
        raw = raw_features(relaxation, subproblem.problem.intervals(subproblem), settings.neuron_mask)
        if not settings.gcn:
            return raw[neurons]
        adjacency = adjacency_of(relaxation.network, settings.edge_weights)
        if (root := self._roots.get(relaxation)) is None:
            nodes, is_real = root_nodes(relaxation), relaxation.origin >= 0
            unsplit = relaxation.prepared[: 2 * len(raw)].reshape(2, -1)
            at_root = raw_features(relaxation, unsplit, settings.neuron_mask)
            nodes[relaxation.origin[is_real]] = at_root[is_real]
            root = self._roots[relaxation] = _Root(at_root, np.ascontiguousarray(adjacency @ nodes))
        width = self._first.shape[1]
        hidden, gathered = np.empty((len(root.mixed), width), np.float32), np.empty((len(neurons), width), np.float32)
        _first_layer_gathered(
            adjacency.indptr, adjacency.indices, adjacency.data, relaxation.origin, raw - root.raw, root.mixed.copy(),
            self._first, hidden, relaxation.origin[neurons], gathered,
        )  # fmt: skip
        edges = int(np.diff(adjacency.indptr)[relaxation.origin[neurons]].sum())
        spend(BLOCK, (_RAW * len(hidden) + edges + len(neurons) * width) * width // WIDTH)
        spend(CALL, 40)
        embedding = np.maximum(
            gathered[:, : settings.width] @ self.weights["second.weight"] + self.weights["second.bias"], 0
        )
        return np.hstack([raw[neurons], embedding]) if settings.raw else embedding


@kernel
def _first_layer_gathered(
    start: np.ndarray, neighbour: np.ndarray, share: np.ndarray, origin: np.ndarray, changes: np.ndarray,
    mixed: np.ndarray, weights: np.ndarray, hidden: np.ndarray, nodes: np.ndarray, gathered: np.ndarray,
) -> None:  # fmt: skip
    """Bring `mixed` up to date, run the first layer on all nodes, and mix its outputs at `nodes`."""
    width = weights.shape[1]
    for neuron in range(len(origin)):
        for feature in range(_RAW):
            if changes[neuron, feature] != 0:
                for edge in range(start[origin[neuron]], start[origin[neuron] + 1]):
                    mixed[neighbour[edge], feature] += share[edge] * changes[neuron, feature]
    for column in range(0, width, WIDTH):
        for node in range(len(mixed)):
            z = load(weights, _RAW * width + column)
            for feature in range(_RAW):
                z += mixed[node, feature] * load(weights, feature * width + column)
            store(hidden, node * width + column, maximum(z, 0))
        for row in range(len(nodes)):
            summed = splat(np.float32(0))
            for edge in range(start[nodes[row]], start[nodes[row] + 1]):
                summed += share[edge] * load(hidden, neighbour[edge] * width + column)
            store(gathered, row * width + column, summed)
