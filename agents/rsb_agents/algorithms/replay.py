"""A replay buffer that keeps both successors of every action tried at a state."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import BaseBuffer
from torch import Tensor

from rsb_agents.networks import Observations, graph_arrays, graphs_in, joined
from rsb_env import Entries

from .entries import entries_of, with_packed_graphs
from .ring import Ring

_OF_ROWS, _OF_STATES = ("features", "omega"), ("counts", "previous", "graph")


class Batch(NamedTuple):
    """A sample of states, with the actions that were tried at each and the children that those gave."""

    observations: Observations
    actions: Tensor  # int64 [batch, siblings]
    rewards: Tensor  # [batch, siblings]
    successor_masks: Tensor  # bool [batch, siblings, 2 or more]: true for a successor that needs a move in turn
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
        self._rings = {name: Ring() for name in (*_OF_ROWS, *_OF_STATES, "first_row")}
        self._actions, self._taught = np.zeros((buffer_size, siblings), np.int64), np.zeros(buffer_size, np.int64)
        self._rewards = np.zeros((buffer_size, siblings), np.float32)
        self._masks = np.zeros((buffer_size, siblings, 2), bool)  # it widens where forced moves left more
        self._first_state = np.zeros(buffer_size, np.int64)  # an entry's own; its successors follow

    def add(self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: list[dict[str, Any]]) -> None:
        """Stores a state of each env. `info["tried"]` has an (action, probe) pair for each sibling."""
        actions = np.array([[action for action, _ in info["tried"]] for info in infos])
        entries = entries_of(obs, actions, [[probe for _, probe in info["tried"]] for info in infos])
        self.extend(entries | {"taught": np.array([info.get("taught", 0) for info in infos])})

    def extend(self, entries: Entries) -> None:
        entries, rings, count = with_packed_graphs(entries), self._rings, len(entries["actions"])
        sizes, width = entries["masks"].sum((1, 2)) + 1, entries["masks"].shape[2]
        if width > self._masks.shape[2]:
            self._masks = np.pad(self._masks, ((0, 0), (0, 0), (0, width - self._masks.shape[2])))
        kept = slice(max(count - self.buffer_size, 0), None)
        places = (self.added + np.arange(count)[kept]) % self.buffer_size
        self._actions[places], self._rewards[places] = entries["actions"][kept], entries["rewards"][kept]
        self._masks[places], self._taught[places] = False, entries["taught"][kept] if "taught" in entries else 0
        self._masks[places, :, :width] = entries["masks"][kept]
        self._first_state[places] = (rings["counts"].end + sizes.cumsum() - sizes)[kept]
        self._count_up_to(self.added + count)

        growth = min(max(1.1 * self.buffer_size / self.size(), 1.25), 4)
        entries["first_row"] = rings["omega"].end + entries["counts"].cumsum() - entries["counts"]
        for name in rings.keys() & entries.keys():
            rings[name].extend(entries[name], growth)
        if self.full:
            state = self._first_state[self.pos]
            row = rings["first_row"][state]
            for name, ring in rings.items():
                ring.first = min(int(row if name in _OF_ROWS else state), ring.end)

    def export(self, first: int) -> dict[str, np.ndarray]:
        """Returns the states that were added from the `first` on, each followed by its successors."""
        places, rings = np.arange(first, self.added) % self.buffer_size, self._rings
        state = self._first_state[places[0]]
        arrays = {name: rings[name].since(int(rings["first_row"][state])) for name in _OF_ROWS} | self._columns(places)
        arrays |= {name: rings[name].since(state) for name in _OF_STATES if rings[name].end}
        return graph_arrays(arrays.pop("graph", ())) | arrays

    def restore(self, first: int, arrays: dict[str, np.ndarray]) -> None:
        """Puts back what `export` returned. Later states must be restored later."""
        self._count_up_to(first)
        self.extend(arrays | graphs_in(arrays))

    def _columns(self, places: np.ndarray) -> dict[str, np.ndarray]:
        masks = self._masks[places]
        masks = masks[..., : 1 + np.flatnonzero(masks.any((0, 1))).max(initial=1)]
        return {
            "actions": self._actions[places],
            "rewards": self._rewards[places],
            "masks": masks,
            "taught": self._taught[places],
        }

    def _count_up_to(self, added: int) -> None:
        self.added, self.pos, self.full = added, added % self.buffer_size, added >= self.buffer_size

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        columns, own = self._columns(batch_inds), self._first_state[batch_inds]
        sizes = columns["masks"].sum((1, 2))
        successors = np.arange(sizes.sum()) + np.repeat(own + 1 - (sizes.cumsum() - sizes), sizes)
        actions, rewards, masks, taught = (torch.as_tensor(column, device=self.device) for column in columns.values())
        return Batch(self._batch(own), actions, rewards, masks, self._batch(successors), taught)

    def _batch(self, states: np.ndarray) -> Observations:
        """Padded to the longest."""
        if not len(states):
            return {}
        rings = self._rings
        places = np.arange((counts := rings["counts"][states]).max())
        rows = np.where(mask := places < counts[:, None], rings["first_row"][states][:, None] + places, -1)
        arrays = {"mask": mask.astype(np.float32)} | {name: rings[name][rows] for name in _OF_ROWS}
        if rings["previous"].end:
            arrays["previous"] = rings["previous"][states]
        if rings["graph"].end:
            arrays |= joined(rings["graph"][states].tolist(), len(places))
        return {name: torch.as_tensor(array, device=self.device) for name, array in arrays.items()}
