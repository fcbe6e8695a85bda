"""What chooses the next move. A strategy reads a subproblem, and no bound or verdict passes through it."""

from .features import ByScore, FeatureSettings, Menu, NeuronGraph, features_of, graph_of, menu_named
from .heuristics import Babsr, Fsb, Polarity, Random, Schedule, Strong, Upb
from .names import (
    LEARNED,
    SCHEDULE,
    SHIPPED,
    branching_named,
    default_strategy,
    is_built_in,
    method_identity,
    method_named,
    policy_named,
    split_method,
    strategy_named,
)
