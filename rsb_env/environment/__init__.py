"""The Gymnasium environment over the verifier's search, with its observations and rewards."""

from ..branching._features import FeatureSettings
from ..branching._graph import NeuronGraph
from ..branching._lookahead_features import FEATURE_NAMES
from ..branching._own import Candidates
from ._env import BranchingEnv, Probe
from ._observations import AllCandidates, Graph, Shortlist
from ._rewards import REWARDS, Split
from ._roots import RootCache
from ._weighted import WeightedActions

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
