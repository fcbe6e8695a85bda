"""The environment that an observation belongs to."""

from .branching import BranchingEnv
from .observations import Observer, observer_named, offers_moves
from .proof import ProofEnv


def env_for(observation: str | Observer) -> type[BranchingEnv | ProofEnv]:
    return ProofEnv if offers_moves(observer_named(observation)) else BranchingEnv
