from .choosing import algorithm_named, all_options, checked_algorithm, takes_device
from .devices import checked_device
from .dual_successor import DualSuccessorSAC
from .evolution import EvolutionStrategy
from .lookahead import LookaheadAC
from .protocol import Algorithm, Callback, Critic, Memory, State
from .replay import Batch, DualSuccessorBuffer
from .sb3_callback import Sb3Callback
from .sb3_env import SearchVecEnv
from .targets import Target, target_for
from .tree_dqn import TreeDQN
from .vector_envs import describer_of, observations_of, probes_of

__all__ = [
    "Algorithm",
    "Batch",
    "Callback",
    "Critic",
    "DualSuccessorBuffer",
    "DualSuccessorSAC",
    "EvolutionStrategy",
    "LookaheadAC",
    "Memory",
    "Sb3Callback",
    "SearchVecEnv",
    "State",
    "Target",
    "TreeDQN",
    "algorithm_named",
    "all_options",
    "checked_algorithm",
    "checked_device",
    "describer_of",
    "observations_of",
    "probes_of",
    "takes_device",
    "target_for",
]
