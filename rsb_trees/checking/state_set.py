"""A growing set of states, each packed into a few words and numbered in the order of its arrival."""

import math
from collections.abc import Sequence

import numpy as np

from ..batches import Values
from ..circuit import Gate
from ..machine import Step
from ..model import BOOLEAN, REAL
from .numbering import Numbering, extended

_WORD = 1 << 62


class StateSet:
    def __init__(self, states: Sequence[Gate]) -> None:
        self._states = states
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
        self._numbering, self._parents = Numbering(self._type), np.empty(1024, np.int32)

    @property
    def count(self) -> int:
        return self._numbering.count

    def key(self, step: Step, values: Values) -> np.ndarray:
        """Of the state after the step, in each row."""
        words = np.zeros((len(values[step.fault]), self.words), np.int64)
        with np.errstate(invalid="ignore"):  # in a tick that fails
            for gate, following, (word, unit, radix) in zip(self._states, step.following, self._places, strict=True):
                value = values[following]
                packed = (value - gate.ends[0]).astype(np.int64) * unit if radix else (value + 0.0).view(np.int64)
                words[:, word] += packed
        return words.view(self._type)[:, 0]

    def keys(self, states: slice | np.ndarray) -> np.ndarray:
        return self._numbering.keys[states]

    def values(self, states: slice | np.ndarray) -> dict[Gate, np.ndarray]:
        words, found = self.keys(states).view(np.int64).reshape(-1, self.words), {}
        for gate, (word, unit, radix) in zip(self._states, self._places, strict=True):
            value = words[:, word] // unit % radix + gate.ends[0] if radix else words[:, word].copy().view(float)
            found[gate] = value > 0 if gate.kind == BOOLEAN else value
        return found

    def parent(self, state: int) -> int:
        return int(self._parents[state])

    def add(self, keys: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """The number of each state. A new one keeps the first of its parents."""
        known = self.count
        numbers, new = self._numbering.add(keys)
        self._parents = extended(self._parents, known, parents[new])
        return numbers
