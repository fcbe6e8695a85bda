"""What chooses the next move. A strategy reads a subproblem, and no bound or verdict passes through it."""

from .features import ByScore, FeatureSettings, NeuronGraph, features_of, graph_of
from .heuristics import Babsr, Fsb, Polarity, Random, Strong, Upb
from .names import (
    SHIPPED,
    branching_named,
    is_built_in,
    is_own_heuristic,
    method_identity,
    method_named,
    policy_named,
    split_method,
    strategy_named,
)

__all__ = [
    "SHIPPED",
    "Babsr",
    "ByScore",
    "FeatureSettings",
    "Fsb",
    "NeuronGraph",
    "Polarity",
    "Random",
    "Strong",
    "Upb",
    "branching_named",
    "features_of",
    "graph_of",
    "is_built_in",
    "is_own_heuristic",
    "method_identity",
    "method_named",
    "policy_named",
    "split_method",
    "strategy_named",
]
