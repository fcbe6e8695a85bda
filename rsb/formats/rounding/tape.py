"""The record of a graph's arithmetic. Every number that it computes has a slot."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .entry import Entry
from .linear import Addition, Constants, Scaling
from .nonlinear import Inputs, Multiples, Neurons, Stored


class Line(NamedTuple):
    entry: Entry
    operands: tuple[np.ndarray | slice, ...]  # slots
    slots: slice
    reads: tuple[int, ...]  # the lines that the operands lie in
    place: str  # the node, as messages name it
    rounds: bool
    is_rounded: bool  # it or an earlier line, since the last variables
    heaviest: float  # the largest weight of the sum that it continues, if any
    is_constant: bool  # and no run can make it otherwise


@dataclass(eq=False)
class Tape:
    """The inputs come first."""

    lines: list[Line] = field(default_factory=list)
    has_rounded: bool = False
    _ends: list[int] = field(default_factory=list)

    @property
    def size(self) -> int:
        return self._ends[-1] if self._ends else 0

    def copy(self) -> "Tape":
        return Tape(self.lines.copy(), self.has_rounded, self._ends.copy())

    def record(self, entry: Entry, size: int, operands: tuple[np.ndarray, ...], place: str, rounds: bool) -> np.ndarray:
        """Returns the slots of its results."""
        reads = tuple(sorted({line for slots in operands for line in self.lines_of(slots)}))
        earlier, is_variable = [self.lines[line] for line in reads], isinstance(entry, Inputs | Neurons | Multiples)
        is_rounded = not is_variable and (rounds or any(line.is_rounded for line in earlier))
        is_constant = isinstance(entry, Constants) or not (
            is_variable or rounds or not all(line.is_constant for line in earlier)
        )
        own = slice(self.size, self.size + size)
        is_continued = entry.is_linear or getattr(entry, "activation", None) == "identity"
        heaviest = getattr(entry, "heaviest", max((line.heaviest for line in earlier), default=0.0) * is_continued)
        flags = rounds and not is_variable, is_rounded, heaviest, is_constant
        self.has_rounded |= is_rounded
        self.lines.append(Line(entry, tuple(map(_compact, operands)), own, reads, place, *flags))
        self._ends.append(own.stop)
        return np.arange(own.start, own.stop, dtype=np.int32)

    def lines_of(self, slots: np.ndarray) -> list[int]:
        if not len(slots):
            return []
        if (last := len(self._ends) - 1) and slots.min() >= self._ends[-2]:
            return [last]
        return np.flatnonzero(np.bincount(np.searchsorted(self._ends, slots, "right"))).tolist()

    def needed_for(self, lines: Iterable[int], known: Container[int]) -> list[int]:
        """Those lines and all that they read, in order, short of the ones that are known."""
        needed, waiting = set[int](), list(lines)
        while waiting:
            if (line := waiting.pop()) not in needed and line not in known:
                needed.add(line)
                waiting += self.lines[line].reads
        return sorted(needed)

    def is_constant(self, slots: np.ndarray) -> bool:
        return all(self.lines[line].is_constant for line in self.lines_of(slots))

    def heaviest(self, slots: np.ndarray) -> float:
        return max((self.lines[line].heaviest for line in self.lines_of(slots)), default=0.0)

    def factor_of(self, slots: np.ndarray) -> float:
        """The magnitude of the one number that they have all just been multiplied by."""
        factor, lines = 1.0, tuple(self.lines_of(slots))
        while len(lines) == 1 and isinstance(entry := self.lines[lines[0]].entry, Scaling | Stored):
            if isinstance(entry, Scaling):
                if np.ptp(entry.factors) or not entry.factors.any():
                    break
                factor *= abs(entry.factors.item(0))
            lines = self.lines[lines[0]].reads
        return factor

    def origins(self, slots: np.ndarray) -> np.ndarray:
        """The numbers of which these are exact multiples, plus constants."""
        while len(lines := self.lines_of(slots)) == 1 and not (line := self.lines[lines[0]]).rounds:
            operands = [np.r_[own][slots - line.slots.start] for own in line.operands if _is_elementwise(line)]
            if len(varying := [own for own in operands if not self.is_constant(own)]) != 1:
                break
            slots = varying[0]
        return slots.astype(int)

    def is_rounded(self, slots: np.ndarray) -> bool:
        return any(self.lines[line].is_rounded for line in self.lines_of(slots))


def _is_elementwise(line: Line) -> bool:
    return isinstance(line.entry, Addition) or (isinstance(line.entry, Scaling) and len(line.operands) == 1)


def _compact(slots: np.ndarray) -> np.ndarray | slice:
    is_run = len(slots) and slots[-1] - slots[0] == len(slots) - 1 and (np.diff(slots) == 1).all()
    return slice(int(slots[0]), int(slots[-1]) + 1) if is_run else slots
