"""A replay buffer with only the rows of the moves that were probed, and the first row of each state."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rsb_env import Entries

from .ring import Ring


class Probed(NamedTuple):
    states: Tensor  # [batch, width]
    rows: Tensor  # [batch, siblings, width]
    omega: Tensor  # [batch, siblings], as are the costs
    costs: Tensor
    successors: Tensor  # [any, width]
    owners: Tensor  # of each successor: its move's flat place in the costs


class ProbedMoves:
    """An entry takes about a twentieth of the memory that one of a `DualSuccessorBuffer` takes."""

    _OF_ENTRIES = "states", "rows", "omega", "costs", "counts"

    def __init__(self, buffer_size: int) -> None:
        self.buffer_size, self.added = buffer_size, 0
        self._rings = {name: Ring() for name in (*self._OF_ENTRIES, "first_successor", "successors")}

    def size(self) -> int:
        return min(self.added, self.buffer_size)

    def extend(self, entries: Entries) -> None:
        counts, features = entries["masks"].sum(2), entries["features"]
        sizes, firsts = counts.sum(1) + 1, entries["counts"].cumsum() - entries["counts"]
        own = sizes.cumsum() - sizes
        rows = firsts[own, None] + entries["actions"]
        arrays = {"states": features[firsts[own]], "rows": features[rows], "omega": entries["omega"][rows]}
        costs, successors = -entries["rewards"].astype(np.float32), features[np.delete(firsts, own)]
        self.restore(self.added, arrays | {"costs": costs, "counts": counts, "successors": successors})

    def export(self, first: int) -> dict[str, np.ndarray]:
        rings, place = self._rings, first - self._skipped
        successors = rings["successors"].since(int(rings["first_successor"][place]))
        return {name: rings[name].since(place) for name in self._OF_ENTRIES} | {"successors": successors}

    def restore(self, first: int, arrays: dict[str, np.ndarray]) -> None:
        rings, sizes = self._rings, arrays["counts"].sum(1)
        for name, array in (arrays | {"first_successor": rings["successors"].end + sizes.cumsum() - sizes}).items():
            rings[name].extend(array, 1.5)
        self.added = first + len(sizes)
        oldest = max(rings["states"].end - self.buffer_size, 0)
        successor = int(rings["first_successor"][oldest])
        for name, ring in rings.items():
            ring.first = successor if name == "successors" else oldest

    def sample(self, count: int, random: np.random.Generator) -> Probed:
        rings = self._rings
        places = rings["states"].end - 1 - random.integers(self.size(), size=count)
        *arrays, counts = (rings[name][places] for name in self._OF_ENTRIES)
        sizes = counts.sum(1)
        below = np.arange(sizes.sum()) + np.repeat(rings["first_successor"][places] - (sizes.cumsum() - sizes), sizes)
        successors = rings["successors"][below] if len(below) else arrays[0][:0]
        return Probed(*map(torch.from_numpy, (*arrays, successors, np.repeat(np.arange(counts.size), counts.ravel()))))

    @property
    def _skipped(self) -> int:
        """Entries that were overwritten before the checkpoint that this was restored from."""
        return self.added - self._rings["states"].end
