"""The published observation: a node for each input, neuron and output, and an edge for each weight."""

from dataclasses import dataclass
from typing import Any, Literal, get_args
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from rsb.bounds import Relaxation
from rsb.bounds.kernel import candidate_mask
from rsb.formats import Network
from rsb.search import Subproblem
from rsb.support import InputError

NeuronMask = Literal["unstable", "branched"]
EdgeWeights = Literal["magnitude", "equal", "signed"]

RAW_FEATURES = ("lower", "upper", "bias", "mask")
MOST_EDGES = 50_000_000
RAW_LIMIT = 1e4

_connections: WeakKeyDictionary[Network, sparse.csr_array] = WeakKeyDictionary()
_adjacencies: WeakKeyDictionary[Network, dict[EdgeWeights, sparse.csr_array]] = WeakKeyDictionary()
_signed_transposes: WeakKeyDictionary[Network, sparse.csr_array] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class NeuronGraph:
    """One subproblem as a graph. The nodes are the inputs, then each layer's neurons, then the outputs.

    Attributes:
        nodes: float32 [nodes, 4]: the lower bound, upper bound, bias and mask of each.
        connections: [nodes, nodes]: the signed weight from the column's node into the row's.
        candidates: The nodes that may be split. In an environment, action k splits `candidates[k]`.
    """

    nodes: np.ndarray
    connections: sparse.csr_array
    candidates: np.ndarray

    def to_data(self) -> Any:
        """torch-geometric data with each edge in both directions. `edge_weight` is the magnitude of `edge_attr`."""
        import torch
        from torch_geometric.data import Data

        edges = (self.connections + self.connections.T).tocoo()
        signed = torch.tensor(edges.data)
        return Data(
            x=torch.tensor(self.nodes),
            edge_index=torch.tensor(np.stack([edges.col, edges.row]), dtype=torch.int64),
            edge_attr=signed[:, None],
            edge_weight=signed.abs(),
            candidate_index=torch.tensor(self.candidates, dtype=torch.int64),
        )


def graph_of(subproblem: Subproblem, mask: NeuronMask = "unstable", choices: np.ndarray | None = None) -> NeuronGraph:
    """A subproblem as a graph of the whole network. A node's index is its `id`.

    Args:
        subproblem: An open subproblem.
        mask: Whether a node's fourth feature marks the `unstable` neurons, or those that were already `branched` on.
        choices: For the package's own use. By default the graph lists every candidate.
    """
    if mask not in get_args(NeuronMask):
        raise InputError(f"mask must be unstable or branched, not {mask!r}")
    problem = subproblem.problem
    nodes, origin = root_nodes(problem.relaxation), problem.relaxation.origin
    nodes[origin[origin >= 0]] = raw_features(problem.relaxation, problem.intervals(subproblem), mask)[origin >= 0]
    nodes[: problem.case.network.input_size, :2] = np.column_stack(problem.input_box(subproblem)).clip(
        -RAW_LIMIT, RAW_LIMIT
    )
    choices = np.flatnonzero(problem.candidates(subproblem)) if choices is None else choices
    return NeuronGraph(nodes, connections_of(problem.case.network), problem.ids[choices])


def root_nodes(relaxation: Relaxation) -> np.ndarray:
    """The features of all nodes before any split, with a mask of zero."""
    network, region = relaxation.network, relaxation.region
    intervals = np.vstack([np.column_stack([region.lower, region.upper]), *relaxation.intervals, relaxation.outputs])
    bias = np.concatenate(
        [np.zeros(network.input_size), *(affine.bias for affine in (*network.layers, network.output))]
    )
    return np.column_stack([intervals, bias, np.zeros(len(bias))]).clip(-RAW_LIMIT, RAW_LIMIT).astype(np.float32)


def raw_features(relaxation: Relaxation, intervals: np.ndarray, mask: NeuronMask) -> np.ndarray:
    """float32 [folded neurons, 4]."""
    folded, count = relaxation.folded, relaxation.folded.neurons
    features, intervals = np.empty((count, 4), np.float32), np.ascontiguousarray(intervals, np.float32)
    features[:, :2], features[:, 2] = intervals.T, relaxation.own_bias
    if mask == "unstable":
        features[:, 3] = candidate_mask(folded, intervals.ravel())
    else:
        features[:, 3] = (intervals != relaxation.prepared[: 2 * count].reshape(2, count)).any(axis=0)
    return features.clip(-RAW_LIMIT, RAW_LIMIT, out=features)


def connections_of(network: Network) -> sparse.csr_array:
    if network not in _connections:
        count = sum(network.output.weight.shape)
        if network.weights > MOST_EDGES:
            raise InputError(f"{network.source}: too large for a graph: it has over {MOST_EDGES:,} edges")
        weights = (affine.weight.tocsr() for affine in (*network.layers, network.output))
        rows = [sparse.csr_array((w.data, w.indices, w.indptr), (w.shape[0], count)) for w in weights]
        stacked = sparse.vstack([sparse.csr_array((network.input_size, count)), *rows], "csr", np.float32)
        _connections[network] = stacked
    return _connections[network]


def adjacency_of(network: Network, edge_weights: EdgeWeights) -> sparse.csr_array:
    """[nodes * channels, nodes]: the matrix by which a GCN layer mixes the nodes. A node's channels are adjacent rows.

    Signed weights have three channels, and the others have one.
    """
    known = _adjacencies.setdefault(network, {})
    if edge_weights not in known:
        edges = connections_of(network)
        if edge_weights == "signed":
            known[edge_weights] = _compact(_directed(edges))
        else:  # signed weights would give negative degrees
            known[edge_weights] = _compact(
                _undirected(abs(edges) if edge_weights == "magnitude" else abs(edges).sign())
            )
    return known[edge_weights]


def spreading_of(network: Network, edge_weights: EdgeWeights) -> sparse.csr_array:
    """The adjacency's transpose: for each node, the channels that it sends to."""
    if edge_weights != "signed":
        return adjacency_of(network, edge_weights)
    if network not in _signed_transposes:
        _signed_transposes[network] = _compact(adjacency_of(network, edge_weights).T)
    return _signed_transposes[network]


def _undirected(edges: sparse.csr_array) -> sparse.csr_array:
    """With loops, and scaled by the degrees."""
    edges = edges + edges.T + sparse.eye_array(edges.shape[0])
    scale = sparse.diags_array(edges.sum(axis=1) ** -0.5)
    return scale @ edges @ scale


def _directed(edges: sparse.csr_array) -> sparse.csr_array:
    """The node itself, what it reads, and what reads it. Rows have length 1, as signed terms mostly cancel."""
    count = edges.shape[0]
    rows = sparse.vstack([sparse.eye_array(count), edges, edges.T], "csr")
    rows = sparse.diags_array(rows.power(2).sum(axis=1).clip(1e-30) ** -0.5) @ rows
    return rows[np.arange(3 * count).reshape(3, count).T.ravel()]


def _compact(matrix: sparse.sparray) -> sparse.csr_array:
    rows = matrix.tocsr()
    parts = rows.data.astype(np.float32), rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return sparse.csr_array(parts, rows.shape)
