"""Another address for the names of `rsb_env`, which programs rely on."""

from rsb.strategies.features import FEATURE_NAMES, Candidates, FeatureSettings, NeuronGraph

from .branching import BranchingEnv, Probe
from .observations import AllCandidates, Graph, Shortlist
from .rewards import REWARDS, Split
from .roots import RootCache
from .weighted import WeightedActions

__all__ = [
    "FEATURE_NAMES",
    "REWARDS",
    "AllCandidates",
    "BranchingEnv",
    "Candidates",
    "FeatureSettings",
    "Graph",
    "NeuronGraph",
    "Probe",
    "RootCache",
    "Shortlist",
    "Split",
    "WeightedActions",
]
