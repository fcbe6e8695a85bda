from .choosing import algorithm_named, checked_algorithm
from .dual_successor import DualSuccessorSAC
from .protocol import Algorithm, Callback, Critic, Memory, State
from .replay import Batch, DualSuccessorBuffer
from .sb3_callback import Sb3Callback
from .targets import Target, target_for
from .vector_envs import describer_of, observations_of

__all__ = [
    "Algorithm",
    "Batch",
    "Callback",
    "Critic",
    "DualSuccessorBuffer",
    "DualSuccessorSAC",
    "Memory",
    "Sb3Callback",
    "State",
    "Target",
    "algorithm_named",
    "checked_algorithm",
    "describer_of",
    "observations_of",
    "target_for",
]
