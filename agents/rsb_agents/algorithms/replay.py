"""A replay buffer that keeps both successors of every action tried at a state."""

from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import BaseBuffer
from torch import Tensor

from rsb_agents.networks import Observations, Packed, collate, graph_arrays, graphs_in, pack


class Batch(NamedTuple):
    """A sample of states, with the actions that were tried at each and the children that those gave."""

    observations: Observations
    actions: Tensor  # int64 [batch, siblings]
    rewards: Tensor  # [batch, siblings]
    successor_masks: Tensor  # bool [batch, siblings, 2]: true for a child that has to be split in turn
    successors: Observations  # [true masks, ...]: those children alone, in the masks' order
    taught: Tensor  # int64 [batch]: the action of strong branching, where it was asked


class DualSuccessorBuffer(BaseBuffer):
    """A replay buffer that keeps both children of each of the `siblings` actions tried at a state.

    The next observation and `done` are ignored, because the search's next subproblem need not be a child of this one.
    Its `sample(size)` returns a `Batch`, and it can be an algorithm's `memory`.
    """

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
        flat = spaces.Dict({key: part for key, part in observation_space.items() if key != "graph"})  # SB3 knows none
        super().__init__(buffer_size, flat, action_space, device, n_envs)
        self.added = 0  # states, overwritten ones included
        self._states: dict[int, Packed] = {}
        self._successors: dict[int, list[Packed]] = {}
        self._actions, self._taught = np.zeros((buffer_size, siblings), np.int64), np.zeros(buffer_size, np.int64)
        self._rewards = np.zeros((buffer_size, siblings), np.float32)
        self._masks = np.zeros((buffer_size, siblings, 2), bool)

    def add(self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: list[dict[str, Any]]) -> None:
        """Stores a state of each env. `info["tried"]` has an (action, probe) pair for each sibling."""
        for env, info in enumerate(infos):
            at = self.pos
            self._states[at], self._successors[at] = pack({key: entry[env] for key, entry in obs.items()}), []
            self._taught[at] = info.get("taught", 0)
            for place, (tried, probe) in enumerate(info["tried"]):
                self._actions[at, place], self._rewards[at, place] = tried, probe.reward
                self._masks[at, place] = probe.successor_masks
                self._successors[at] += [pack(probe.successors[side]) for side in (0, 1) if probe.successor_masks[side]]
            self._count_up_to(self.added + 1)

    def export(self, first: int) -> dict[str, np.ndarray]:
        """Returns the states that were added from the `first` on, each followed by its successors."""
        places = np.arange(first, self.added) % self.buffer_size
        states = [state for at in places.tolist() for state in (self._states[at], *self._successors[at])]
        features, omega, previous, _ = zip(*states, strict=True)
        arrays = {"features": np.concatenate(features), "omega": np.concatenate(omega)} | graph_arrays(states)
        arrays |= {"counts": np.array(list(map(len, omega)))} | {name: a[places] for name, a in self._columns().items()}
        return arrays if previous[0] is None else arrays | {"previous": np.stack(previous)}

    def restore(self, first: int, arrays: dict[str, np.ndarray]) -> None:
        """Puts back what `export` returned. Later states must be restored later."""
        places, ends = (first + np.arange(len(arrays["actions"]))) % self.buffer_size, arrays["counts"].cumsum()[:-1]
        for name, column in self._columns().items():
            column[places] = arrays[name]
        parts = np.split(arrays["features"], ends), np.split(arrays["omega"], ends)
        states = map(Packed, *parts, arrays.get("previous", repeat(None)), graphs_in(arrays))
        for at in places.tolist():
            self._states[at], self._successors[at] = next(states), list(islice(states, int(self._masks[at].sum())))
        self._count_up_to(first + len(places))

    def _columns(self) -> dict[str, np.ndarray]:
        return {"actions": self._actions, "rewards": self._rewards, "masks": self._masks, "taught": self._taught}

    def _count_up_to(self, added: int) -> None:
        self.added, self.pos, self.full = added, added % self.buffer_size, added >= self.buffer_size

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        places = batch_inds.tolist()
        actions, rewards, masks, taught = (
            torch.as_tensor(column[batch_inds], device=self.device) for column in self._columns().values()
        )
        states = collate([self._states[at] for at in places], self.device)
        successors = collate([child for at in places for child in self._successors[at]], self.device)
        return Batch(states, actions, rewards, masks, successors, taught)
