"""The graph as plain arrays of nodes and edges, for an actor that passes messages itself."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args
from weakref import WeakKeyDictionary

import numpy as np

from rsb.bounds import Relaxation
from rsb.search import Subproblem
from rsb.support import InputError

from .codes import split_choices
from .graph import NeuronMask, connections_of, graph_of

KeptEdges = Literal["all", "unstable"]

_edges: WeakKeyDictionary[object, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True)
class EdgeSettings:
    mask: NeuronMask = "unstable"
    edges: KeptEdges = "all"

    def __post_init__(self) -> None:
        if self.mask not in get_args(NeuronMask) or self.edges not in get_args(KeptEdges):
            raise InputError("mask must be unstable or branched, and edges all or unstable")


class EdgeList(NamedTuple):
    nodes: np.ndarray  # float32 [nodes, 4]
    links: np.ndarray  # int32 [edges, 2]: the source and the target; shared between subproblems, like the weights
    weights: np.ndarray  # float32 [edges]
    candidates: np.ndarray  # the node of each split


def edge_list(subproblem: Subproblem, settings: EdgeSettings, choices: np.ndarray) -> EdgeList:
    graph = graph_of(subproblem, settings.mask, split_choices(choices))
    return EdgeList(graph.nodes, *_edges_of(subproblem.problem.relaxation, settings.edges), graph.candidates)


def _edges_of(relaxation: Relaxation, kept: KeptEdges) -> tuple[np.ndarray, np.ndarray]:
    network = relaxation.network
    owner = network if kept == "all" else relaxation
    if owner not in _edges:
        matrix = connections_of(network).tocoo()
        stays = np.full(matrix.shape[0], kept == "all")
        stays[relaxation.origin[relaxation.origin >= 0]] = stays[-network.output.weight.shape[0] :] = True
        chosen = stays[matrix.col] & stays[matrix.row]
        links = np.column_stack([matrix.col[chosen], matrix.row[chosen]]).astype(np.int32)
        _edges[owner] = links, matrix.data[chosen]
    return _edges[owner]
