"""Going through the tape on some boxes, beside the bounds of the layers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rsb.compiled import STREAM, WIDTH, spend

from .enclosure import Enclosure, Numbers
from .nonlinear import box_of
from .tape import Tape


class Rounded(NamedTuple):
    """Some rows in any run, as arrays [rows, boxes]. NaN stands where a run may overflow or be undefined."""

    lower: np.ndarray
    upper: np.ndarray
    allowance: np.ndarray  # the most that a run's value differs from the row's


class Hazard(OverflowError):
    """A node may give an infinity or a NaN, wrap around or fail, and some rows of a layer read that."""

    inputs: np.ndarray | None = None  # at which a run shows it

    def __init__(self, place: str, layer: int, rows: np.ndarray) -> None:
        super().__init__(place, layer, rows)
        self.place, self.layer, self.rows = place, layer, rows  # the outputs count as one more layer


class Allowances:
    """A line is enclosed when it is first needed, so neurons that the bounds have narrowed by then count as narrow."""

    def __init__(self, tape: Tape, lower: np.ndarray, upper: np.ndarray, is_whole: np.ndarray) -> None:
        """The ends are [inputs, boxes]."""
        self.tape, self._box = tape, box_of(lower, upper, is_whole)
        self._numbers = np.empty((len(Enclosure._fields), tape.size, lower.shape[1]))
        self.roundings: dict[int, tuple[Numbers, Numbers]] = {}  # the rate and floor of each line that is enclosed
        self._narrowed: set[int] = set()
        self._sources: set[int] = set()  # the lines in which a NaN arose

    def of(self, slots: np.ndarray, neurons: Sequence[int] = ()) -> Rounded:
        """`neurons` are the lines of the variables that the rows are about to give."""
        if early := [line for line in neurons if line in self.roundings]:  # what they were joined with was needed
            for line in [line for line in self.roundings if line >= min(early) and line not in self._narrowed]:
                del self.roundings[line]
        self._enclose(self.tape.lines_of(slots))
        return Rounded(*self._numbers[:3, slots])

    def narrow(self, slots: np.ndarray, neurons: Sequence[int], lower: np.ndarray, upper: np.ndarray) -> None:
        """Take in the intervals that the bounds found for those rows."""
        least, most = self._numbers[:2]
        least[slots], most[slots] = np.maximum(least[slots], lower), np.minimum(most[slots], upper)
        self._enclose(neurons)
        self._narrowed.update(neurons)

    def at(self, slots: np.ndarray | slice) -> Enclosure:
        return Enclosure(*self._numbers[:, slots])

    def cause(self, slots: np.ndarray) -> str:
        """The node in which the NaN of these slots arose."""
        line = self.tape.lines_of(slots)[0]
        while line not in self._sources:
            line = next(one for one in self.tape.lines[line].reads if self._has_nan(one))
        return self.tape.lines[line].place

    def _has_nan(self, line: int) -> bool:
        return bool(np.isnan(self._numbers[2, self.tape.lines[line].slots]).any())

    def _enclose(self, lines: Iterable[int]) -> None:
        with np.errstate(all="ignore"):
            for line in self.tape.needed_for(lines, self.roundings):
                self._enclose_one(line)

    def _enclose_one(self, index: int) -> None:
        line = self.tape.lines[index]
        operands = [self.at(slots) for slots in line.operands] if index else [self._box]
        numbers, rate, floor, is_lost = line.entry.enclose(*operands)
        own = self._numbers[:, line.slots]
        for field, values in zip(own, numbers, strict=True):
            field[...] = values
        self.roundings[index] = rate, floor
        if (is_lost := is_lost | ~np.isfinite(own[:3].sum(axis=0))).any():
            own[:, is_lost] = np.nan
            if not any(map(self._has_nan, line.reads)):
                self._sources.add(index)
        spend(STREAM, 30 * own[0].size // WIDTH)
