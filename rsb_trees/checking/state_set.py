"""A growing set of states, each packed into a few words and numbered in the order of its arrival."""

import math
from collections.abc import Sequence

import numpy as np

from ..circuit import Gate
from ..model import BOOLEAN, REAL

_WORD = 1 << 62


class StateSet:
    def __init__(self, states: Sequence[Gate]) -> None:
        self._states, self.count = states, 0
        self._places: list[tuple[int, int, int]] = []  # word, unit and radix; a radix of 0 for the bits of a float
        filled = [1]
        for gate in states:
            is_small = gate.kind != REAL and gate.ends[1] - gate.ends[0] < 1 << 52
            radix = int(gate.ends[1] - gate.ends[0]) + 1 if is_small else 0
            if filled[-1] * (radix or _WORD) > _WORD:
                filled.append(1)
            self._places.append((len(filled) - 1, filled[-1], radix))
            filled[-1] *= radix or _WORD + 1
        self.words, self.is_finite = len(filled), all(math.isfinite(g.ends[0]) and g.kind != REAL for g in states)
        self._type = np.dtype(np.int64 if self.words == 1 else f"V{8 * self.words}")
        self._keys, self._parents = np.empty(1024, self._type), np.empty(1024, np.int32)
        self._runs: list[tuple[np.ndarray, np.ndarray]] = []  # sorted keys with their numbers, each half the last

    def key(self, values: Sequence[np.ndarray], rows: int) -> np.ndarray:
        words = np.zeros((rows, self.words), np.int64)
        for gate, value, (word, unit, radix) in zip(self._states, values, self._places, strict=True):
            words[:, word] += (value - gate.ends[0]).astype(np.int64) * unit if radix else (value + 0.0).view(np.int64)
        return words.view(self._type)[:, 0]

    def keys(self, first: int, last: int) -> np.ndarray:
        return self._keys[first:last]

    def values(self, first: int, last: int) -> dict[Gate, np.ndarray]:
        words, found = self._keys[first:last].view(np.int64).reshape(-1, self.words), {}
        for gate, (word, unit, radix) in zip(self._states, self._places, strict=True):
            value = words[:, word] // unit % radix + gate.ends[0] if radix else words[:, word].copy().view(float)
            found[gate] = value > 0 if gate.kind == BOOLEAN else value
        return found

    def parent(self, state: int) -> int:
        return int(self._parents[state])

    def add(self, keys: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """The number of each state. A new one keeps the first of its parents."""
        distinct, firsts, back = np.unique(keys, return_index=True, return_inverse=True)
        numbers = np.full(len(distinct), -1, np.int32)
        for known, its_numbers in self._runs:
            at = np.searchsorted(known, distinct).clip(max=len(known) - 1)
            is_known = known[at] == distinct
            numbers[is_known] = its_numbers[at[is_known]]
        if len(new := np.flatnonzero(numbers < 0)):
            first, self.count = self.count, self.count + len(new)
            if self.count > len(self._keys):
                self._keys, self._parents = (np.resize(a, self.count * 3 // 2) for a in (self._keys, self._parents))
            numbers[new] = np.arange(first, self.count)
            self._keys[first : self.count], self._parents[first : self.count] = distinct[new], parents[firsts[new]]
            self._runs.append((distinct[new], numbers[new]))
            while len(self._runs) > 1 and 2 * len(self._runs[-1][0]) > len(self._runs[-2][0]):
                merged, its_numbers = map(np.concatenate, zip(self._runs.pop(), self._runs.pop(), strict=True))
                order = np.argsort(merged, kind="stable")
                self._runs.append((merged[order], its_numbers[order]))
        return numbers[back]
