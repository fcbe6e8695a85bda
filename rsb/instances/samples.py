"""Rows of data of any shape, and how far each input may move around them."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from rsb.formats import Network
from rsb.support import InputError

from .dataset import LARGEST_VALUE, Dataset
from .neighbourhood import Neighbourhood
from .points import Points
from .reading import Reading
from .rows import Rows
from .tasks import task_of

MOST_ROWS = 5000  # a random choice of so many stands for a larger file
_BATCH = 128  # rows whose neurons are held at once


class Samples(Points):
    noun = "row"
    why_too_few = "the other rows need no branching at any radius, as is common for a small network"
    patience = 200

    def __init__(self, network_file: Path, network: Network, data: Dataset, reading: Reading) -> None:
        self.network_file, self.path, self._reading = network_file, data.path, reading
        self.arithmetic = network.arithmetic
        table = Rows(data, network, reading)
        rows = np.sort(np.random.default_rng(0).permutation(len(table.stored))[:MOST_ROWS])
        self._box, centres = _box_of(data, table, rows, reading)
        self.largest_radius = _covering_radius(self._box, centres)

        outputs = np.vstack([network.evaluate(centres[at : at + _BATCH]) for at in range(0, len(rows), _BATCH)])
        if not (is_finite := (np.abs(outputs) <= LARGEST_VALUE).all(axis=1)).all():
            raise InputError(
                f"{data.path}: the network's outputs overflow or are undefined on row {rows[is_finite.argmin()]}"
            )
        self._task = task_of(data.path, network, outputs, table.labels(rows), reading)
        self._rows, self._centres = rows, centres
        # A row that repeats could otherwise be in two suites.
        first = {centres[place].tobytes(): place for place in np.flatnonzero(self._task.is_usable)[::-1]}
        self.usable = rows[sorted(first.values())]
        self.summary = f"{table.summary}; {self._task.summary}"

    def fingerprint(self) -> bytes:
        # The usable rows stand for labels that are in another file.
        choices = repr((self._reading.given(), self.usable.tolist())).encode()
        return hashlib.sha256(self.path.read_bytes()).digest() + choices

    def around(self, index: int) -> Neighbourhood:
        place = int(np.searchsorted(self._rows, index))
        return replace(self._box, centre=self._centres[place], goals=self._task.goals_at(place))


def _box_of(data: Dataset, table: Rows, rows: np.ndarray, reading: Reading) -> tuple[Neighbourhood, np.ndarray]:
    """A neighbourhood that lacks its centre and goals, and each row as the network takes it."""
    least, most = table.statistic(np.min, rows), table.statistic(np.max, rows)
    if data.are_pixels:
        least, most = np.zeros_like(least), np.ones_like(most)
    if reading.scale:
        scale = table.layout.spread("--scale", reading.scale)
    else:
        scale = most - least if table.are_images else table.spread(rows)
    if reading.no_clip:
        least, most = np.full_like(least, -np.inf), np.full_like(most, np.inf)
    if not ((scale > 0) & (most > least)).any():
        raise InputError(f"{data.path}: no input may move, as the rows are all alike; pass --scale and --no-clip")

    mean, deviation = table.normalisation(rows)
    centres = (table.inputs(rows) - mean) / deviation
    if np.abs(centres).max() > LARGEST_VALUE:
        raise InputError(f"{data.path}: with this --mean and --deviation, the values are too large for float32")
    box = Neighbourhood(centres[0], (), scale / deviation, (least - mean) / deviation, (most - mean) / deviation)
    return box, centres


def _covering_radius(box: Neighbourhood, centres: np.ndarray) -> float:
    """One at which a box around any row holds all the others, and at least 1."""
    scale = np.asarray(box.scale)
    return float(np.max(np.ptp(centres, axis=0)[scale > 0] / scale[scale > 0], initial=1))
