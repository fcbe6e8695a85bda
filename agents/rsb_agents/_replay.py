"""A replay buffer that keeps both successors of every action tried at a state."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import BaseBuffer
from torch import Tensor

from ._batch import Observations, Packed, collate, pack


class Batch(NamedTuple):
    observations: Observations
    actions: Tensor  # int64 [batch, siblings]
    rewards: Tensor  # [batch, siblings]
    successor_masks: Tensor  # bool [batch, siblings, 2]: true for a child that has to be split in turn
    successors: Observations  # [true masks, ...]: those children alone, in the masks' order
    taught: Tensor  # int64 [batch]: the action of strong branching, where it was asked


class DualSuccessorBuffer(BaseBuffer):
    """The next observation and `done` are ignored: the search's next subproblem need not be a child of this one."""

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Dict,
        action_space: spaces.Space,
        device: torch.device | str = "cpu",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        siblings: int = 1,
    ) -> None:
        super().__init__(buffer_size, observation_space, action_space, device, n_envs)
        self._states: dict[int, Packed] = {}
        self._successors: dict[int, list[Packed]] = {}
        self._actions, self._taught = np.zeros((buffer_size, siblings), np.int64), np.zeros(buffer_size, np.int64)
        self._rewards = np.zeros((buffer_size, siblings), np.float32)
        self._masks = np.zeros((buffer_size, siblings, 2), bool)

    def add(self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: list[dict[str, Any]]) -> None:
        """Store a state of each env. `info["tried"]` has an (action, probe) pair for each sibling."""
        for env, info in enumerate(infos):
            at = self.pos
            self._states[at], self._successors[at] = pack({key: entry[env] for key, entry in obs.items()}), []
            self._taught[at] = info.get("taught", 0)
            for place, (tried, probe) in enumerate(info["tried"]):
                self._actions[at, place], self._rewards[at, place] = tried, probe.reward
                self._masks[at, place] = probe.successor_masks
                self._successors[at] += [pack(probe.successors[side]) for side in (0, 1) if probe.successor_masks[side]]
            self.pos = (self.pos + 1) % self.buffer_size
            self.full |= self.pos == 0

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        places = batch_inds.tolist()
        actions, rewards, masks, taught = (
            torch.as_tensor(stored[batch_inds], device=self.device)
            for stored in (self._actions, self._rewards, self._masks, self._taught)
        )
        states = collate([self._states[at] for at in places], self.device)
        successors = collate([child for at in places for child in self._successors[at]], self.device)
        return Batch(states, actions, rewards, masks, successors, taught)
