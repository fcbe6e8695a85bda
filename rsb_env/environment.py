"""Another address for the names of the environment, which programs rely on."""

from rsb.search import Candidates
from rsb.strategies.features import FEATURE_NAMES, FeatureSettings, NeuronGraph

from .branching import BranchingEnv
from .observations import AllCandidates, Graph, Shortlist
from .rewards import REWARDS, Transition
from .roots import RootCache
from .search_env import Probe
from .weighted import WeightedActions

Split = Transition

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
