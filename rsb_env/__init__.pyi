from .branching import BranchingEnv, Probe
from .observations import AllCandidates, Graph, Observation, Rows, Shortlist
from .rendering import draw
from .rewards import REWARDS, Reward, Transition, reward_named
from .roots import RootCache
from .tree import Tree
from .verifier import InputError, Result, verify, verify_box
from .weighted import WeightedActions

__all__ = [
    "REWARDS",
    "AllCandidates",
    "BranchingEnv",
    "Graph",
    "InputError",
    "Observation",
    "Probe",
    "Result",
    "Reward",
    "RootCache",
    "Rows",
    "Shortlist",
    "Transition",
    "Tree",
    "WeightedActions",
    "draw",
    "reward_named",
    "verify",
    "verify_box",
]
