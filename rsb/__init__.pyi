from .api import verify, verify_box
from .formats import Witness
from .search import Candidates, IllegalMove, Move, Optimise, Outcome, Result, Split, Strategy, Subproblem
from .strategies import (
    Babsr,
    ByScore,
    FeatureSettings,
    Fsb,
    NeuronGraph,
    Polarity,
    Random,
    Strong,
    Upb,
    features_of,
    graph_of,
    strategy_named,
)
from .support import InputError
from .warm_up import compile_if_needed, load_kernels

__all__ = [
    "Babsr",
    "ByScore",
    "Candidates",
    "FeatureSettings",
    "Fsb",
    "IllegalMove",
    "InputError",
    "Move",
    "NeuronGraph",
    "Optimise",
    "Outcome",
    "Polarity",
    "Random",
    "Result",
    "Split",
    "Strategy",
    "Strong",
    "Subproblem",
    "Upb",
    "Witness",
    "compile_if_needed",
    "features_of",
    "graph_of",
    "load_kernels",
    "strategy_named",
    "verify",
    "verify_box",
]
