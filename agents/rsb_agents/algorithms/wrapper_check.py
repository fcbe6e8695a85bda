"""Probes and successors come straight from the env, so what a step gives through wrappers has to agree with them."""

from typing import Any

import numpy as np
from gymnasium import ActionWrapper, ObservationWrapper, RewardWrapper
from gymnasium.wrappers import NormalizeReward
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, unwrap_vec_normalize

from rsb.support import InputError
from rsb_env import Probe

from .sb3_env import SearchVecEnv
from .vector_envs import observations_of, probes_of

_CHANGING_WRAPPERS = (ActionWrapper, ObservationWrapper, RewardWrapper, NormalizeReward)
_ADVICE = "probes and successors bypass wrappers; pass reward= or observation= to the env itself"


def check_wrappers(env: VecEnv) -> None:
    """Refuses at once the wrappers that are known by their class. Any other shows itself in a step."""
    if unwrap_vec_normalize(env) or any(any(env.env_is_wrapped(kind)) for kind in _CHANGING_WRAPPERS):
        raise InputError(_ADVICE)


class StepCheck(BaseCallback):
    """It comes before all other callbacks, as those may step the env."""

    def __init__(self) -> None:
        super().__init__()
        self._foreseen: list[Probe] = []

    def foresee(self, env: VecEnv, actions: np.ndarray) -> None:
        layer = env
        while isinstance(layer, VecMonitor):
            layer = layer.venv
        is_bare = isinstance(layer, SearchVecEnv)
        self._foreseen = [] if is_bare else [probe for (probe,) in probes_of(env, actions[:, None])]

    def _on_step(self) -> bool:
        for foreseen, reward, info in zip(self._foreseen, self.locals["rewards"], self.locals["infos"], strict=False):
            if np.float32(reward) != np.float32(foreseen.reward):  # some vector envs round rewards to float32
                raise InputError(f"a wrapper changed a reward from {foreseen.reward:g} to {reward:g}, but {_ADVICE}")
            if (tuple(info["bounds"]), tuple(info["successor_masks"])) != (foreseen.bounds, foreseen.successor_masks):
                raise InputError(f"a wrapper changed an action or its outcome, but {_ADVICE}")
        if self._foreseen:
            own, given = observations_of(self.training_env), self.locals["new_obs"]
            if own.keys() != given.keys() or not all(_equal(own[key], given[key]) for key in own):
                raise InputError(f"a wrapper changed an observation, but {_ADVICE}")
        return True


def _equal(own: Any, given: Any) -> bool:
    if isinstance(own, tuple) or own.dtype == object:  # graphs
        return all(map(_equal, own, given))
    return np.array_equal(own, given)
