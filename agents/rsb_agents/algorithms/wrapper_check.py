"""Probes and successors come straight from the env, so what a step gives through wrappers has to agree with them."""

from typing import Any

import numpy as np
from gymnasium import ActionWrapper, ObservationWrapper, RewardWrapper
from gymnasium.wrappers import NormalizeReward
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from rsb.support import InputError
from rsb_env import Observation, Probe

_CHANGING_WRAPPERS = (ActionWrapper, ObservationWrapper, RewardWrapper, NormalizeReward)
_ADVICE = "probes and successors bypass wrappers; pass reward= or observation= to the env itself"


def check_wrappers(env: VecEnv) -> None:
    """Refuses at once the wrappers that are known by their class. Any other shows itself in a step."""
    if unwrap_vec_normalize(env) or any(any(env.env_is_wrapped(kind)) for kind in _CHANGING_WRAPPERS):
        raise InputError(_ADVICE)


def check_observation(own: Observation, given: Observation) -> None:
    if own.keys() != given.keys() or not all(_equal(own[key], given[key]) for key in own):
        raise InputError(f"a wrapper changed an observation, but {_ADVICE}")


def check_step(foreseen: Probe, played: Probe) -> None:
    if np.float32(played.reward) != np.float32(foreseen.reward):  # some vector envs round rewards to float32
        raise InputError(f"a wrapper changed a reward from {foreseen.reward:g} to {played.reward:g}, but {_ADVICE}")
    if tuple(played.bounds) != foreseen.bounds or tuple(played.successor_masks) != foreseen.successor_masks:
        raise InputError(f"a wrapper changed an action or its outcome, but {_ADVICE}")
    for own, given in zip(foreseen.successors, played.successors, strict=True):
        check_observation(own, given)


def _equal(own: Any, given: Any) -> bool:
    if isinstance(own, tuple):  # a graph
        return all(map(_equal, own, given))
    return own.tobytes() == np.asarray(given, own.dtype).tobytes()  # it runs at every step, and this is quickest
