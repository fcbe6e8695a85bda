"""What a policy or a user's own code reads of a subproblem."""

from .edges import EdgeList, EdgeSettings, KeptEdges, edge_list
from .families import FEATURE_VERSION, Choices, Description, FeatureSettings, describe, features_of
from .graph import (
    RAW_FEATURES,
    RAW_LIMIT,
    EdgeWeights,
    NeuronGraph,
    NeuronMask,
    adjacency_of,
    graph_of,
    raw_features,
    root_nodes,
    spreading_of,
)
from .linear import forget_models
from .lookahead import FEATURE_NAMES
from .menu import move_of, only_code, split_choices
from .objective import OBJECTIVE_FEATURES, objective_features
from .own import ByScore, OwnCode
from .parts import FEATURE_LIMIT, OMEGA_CEILING, OMEGA_FLOOR

__all__ = [
    "FEATURE_LIMIT",
    "FEATURE_NAMES",
    "FEATURE_VERSION",
    "OBJECTIVE_FEATURES",
    "OMEGA_CEILING",
    "OMEGA_FLOOR",
    "RAW_FEATURES",
    "RAW_LIMIT",
    "ByScore",
    "Choices",
    "Description",
    "EdgeList",
    "EdgeSettings",
    "EdgeWeights",
    "FeatureSettings",
    "KeptEdges",
    "NeuronGraph",
    "NeuronMask",
    "OwnCode",
    "adjacency_of",
    "describe",
    "edge_list",
    "features_of",
    "forget_models",
    "graph_of",
    "move_of",
    "objective_features",
    "only_code",
    "raw_features",
    "root_nodes",
    "split_choices",
    "spreading_of",
]
