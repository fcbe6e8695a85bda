"""The published action space, for algorithms that need continuous actions."""

from typing import Any

import gymnasium
import numpy as np

from rsb.support import InputError


class WeightedActions(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The action is a weight a from 0 to 1 for each candidate, and the one with the largest ω·a is split."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        assert isinstance(env.action_space, gymnasium.spaces.Discrete)
        self.action_space = gymnasium.spaces.Box(0, 1, (int(env.action_space.n),))
        self._omega = np.zeros(env.action_space.n, np.float32)

    def reset(self, **keywords: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**keywords)
        self._omega = observation["omega"].copy()
        return observation, info

    def step(self, action: np.ndarray) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if np.shape(action) != self._omega.shape or not np.isfinite(action).all():
            raise InputError(f"an action is a vector of {len(self._omega)} finite weights")
        result = self.env.step(int(np.where(self._omega > 0, self._omega * action, -np.inf).argmax()))
        self._omega = result[0]["omega"].copy()
        return result
