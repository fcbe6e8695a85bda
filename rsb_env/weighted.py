"""The published action space, for algorithms that need continuous actions."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from rsb.support import InputError

from .actions import holds_omega, weighted_action


class WeightedActions(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """The action is a weight a from 0 to 1 for each candidate, and the one with the largest ω·a is split."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        if not isinstance(env.action_space, gymnasium.spaces.Discrete):
            raise InputError(f"WeightedActions needs discrete actions, not {env.action_space}")
        self.action_space = gymnasium.spaces.Box(0, 1, (int(env.action_space.n),))
        self._omega = np.zeros(env.action_space.n, np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._keep_omega(observation)
        return observation, info

    def step(self, action: np.ndarray) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(weighted_action(self._omega, action))
        self._keep_omega(result[0])
        return result

    def _keep_omega(self, observation: Any) -> None:
        if not holds_omega(observation):
            observation = self.unwrapped.get_wrapper_attr("current_observation")()
        self._omega = observation["omega"].copy()
