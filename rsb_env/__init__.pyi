from .agent_rule import AgentRule, bare_observer
from .batches import stacked
from .branching import BranchingEnv
from .choosing import env_for
from .dataset import write_dataset
from .layers import Spaces
from .migrations import ESTIMATED_WORK, recover_environment, upgraded_reward
from .observations import (
    AllCandidates,
    Graph,
    GraphWithEdges,
    Moves,
    Observation,
    Observer,
    Rows,
    Shortlist,
    observer_named,
)
from .proof import ProofEnv
from .rendering import draw
from .rewards import REWARDS, Reward, Transition, reward_named
from .roots import Analysis, RootCache
from .search_env import Probe, SearchEnv
from .successors import WrappedSuccessors
from .tables import Optimum, Tables
from .tabular import TabularEnv
from .tree import KIND_NAMES, Tree
from .vector import Entries, Gathering, SearchVectorEnv
from .weighted import WeightedActions

__all__ = [
    "ESTIMATED_WORK",
    "KIND_NAMES",
    "REWARDS",
    "AgentRule",
    "AllCandidates",
    "Analysis",
    "BranchingEnv",
    "Entries",
    "Gathering",
    "Graph",
    "GraphWithEdges",
    "Moves",
    "Observation",
    "Observer",
    "Optimum",
    "Probe",
    "ProofEnv",
    "Reward",
    "RootCache",
    "Rows",
    "SearchEnv",
    "SearchVectorEnv",
    "Shortlist",
    "Spaces",
    "Tables",
    "TabularEnv",
    "Transition",
    "Tree",
    "WeightedActions",
    "WrappedSuccessors",
    "bare_observer",
    "draw",
    "env_for",
    "observer_named",
    "recover_environment",
    "reward_named",
    "stacked",
    "upgraded_reward",
    "write_dataset",
]
