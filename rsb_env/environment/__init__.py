"""The Gymnasium environment over the verifier's search, with its observations and rewards."""

from ..branching._features import FEATURE_NAMES, FeatureSettings
from ._env import BranchingEnv, Probe
from ._observations import OBSERVERS, AllCandidates, Observation, Observer, Shortlist, View
from ._rewards import REWARDS, Reward
from ._roots import RootCache

__all__ = [
    "FEATURE_NAMES",
    "OBSERVERS",
    "REWARDS",
    "AllCandidates",
    "BranchingEnv",
    "FeatureSettings",
    "Observation",
    "Observer",
    "Probe",
    "Reward",
    "RootCache",
    "Shortlist",
    "View",
]
