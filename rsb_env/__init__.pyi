from .agent_rule import AgentRule, bare_observer
from .branching import BranchingEnv, Probe
from .dataset import write_dataset
from .layers import Spaces
from .observations import AllCandidates, Graph, GraphWithEdges, Observation, Observer, Rows, Shortlist, observer_named
from .rendering import draw
from .rewards import REWARDS, Reward, Transition, reward_named
from .roots import RootCache
from .successors import WrappedSuccessors
from .tree import Tree
from .verifier import InputError, Result, verify, verify_box
from .weighted import WeightedActions

__all__ = [
    "REWARDS",
    "AgentRule",
    "AllCandidates",
    "BranchingEnv",
    "Graph",
    "GraphWithEdges",
    "InputError",
    "Observation",
    "Observer",
    "Probe",
    "Result",
    "Reward",
    "RootCache",
    "Rows",
    "Shortlist",
    "Spaces",
    "Transition",
    "Tree",
    "WeightedActions",
    "WrappedSuccessors",
    "bare_observer",
    "draw",
    "observer_named",
    "reward_named",
    "verify",
    "verify_box",
    "write_dataset",
]
