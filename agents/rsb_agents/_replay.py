"""A replay buffer that keeps both successors of every action tried at a state."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import BaseBuffer
from torch import Tensor

from ._networks import Observations


class Batch(NamedTuple):
    observations: Observations  # [batch, ...]
    actions: Tensor  # int64 [batch, siblings]
    rewards: Tensor  # [batch, siblings]
    successor_masks: Tensor  # bool [batch, siblings, 2]: true for a child that has to be split in turn
    successors: Observations  # [true masks, ...]: those children alone, in the masks' order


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

        def observations(*leading: int) -> dict[str, np.ndarray]:
            return {key: np.zeros(leading + (part.shape or ()), part.dtype) for key, part in observation_space.items()}

        self._observations, self._successors = observations(buffer_size), observations(buffer_size, siblings, 2)
        self._actions = np.zeros((buffer_size, siblings), np.int64)
        self._rewards = np.zeros((buffer_size, siblings), np.float32)
        self._masks = np.zeros((buffer_size, siblings, 2), bool)

    def add(self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: list[dict[str, Any]]) -> None:
        """Store a state of each env. `info["siblings"]` holds the (action, probe) pairs that were only tried."""
        for env, info in enumerate(infos):
            for key, stored in self._observations.items():
                stored[self.pos] = obs[key][env]
            self._add_split(0, action[env], reward[env], info["successors"], info["successor_masks"])
            for place, (sibling, probe) in enumerate(info["siblings"], 1):
                self._add_split(place, sibling, probe.reward, probe.successors, probe.successor_masks)
            self.pos = (self.pos + 1) % self.buffer_size
            self.full |= self.pos == 0

    def _add_split(self, place: int, action: int, reward: float, successors: Any, masks: tuple[bool, bool]) -> None:
        at = self.pos, place
        self._actions[at], self._rewards[at], self._masks[at] = action, reward, masks
        for side in range(2):
            if masks[side]:
                for key, stored in self._successors.items():
                    stored[self.pos, place, side] = successors[side][key]

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        masks = self._masks[batch_inds]
        states, places, sides = masks.nonzero()
        return Batch(
            {key: self._tensor(stored[batch_inds]).float() for key, stored in self._observations.items()},
            self._tensor(self._actions[batch_inds]),
            self._tensor(self._rewards[batch_inds]),
            self._tensor(masks),
            {
                key: self._tensor(kept[batch_inds[states], places, sides]).float()
                for key, kept in self._successors.items()
            },
        )

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)
