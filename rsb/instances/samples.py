"""Rows of data of any shape, and how far each input may move around them."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from rsb.formats import Network
from rsb.support import InputError

from .arrays import checked_numbers
from .dataset import LARGEST_VALUE, Dataset, Labels
from .images import check_pixels
from .layout import Layout, image_shape, is_scrambled, layout_of
from .neighbourhood import Neighbourhood
from .points import Points
from .reading import Reading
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
        values, shape = _in_rows(data, network)
        rows = np.sort(np.random.default_rng(0).permutation(len(values))[:MOST_ROWS])
        channels = max(len(reading.mean), len(reading.deviation), len(reading.scale))
        layout = layout_of(shape, network.input_shape, channels, data.are_pixels)
        self._box, centres = _box_of(data, values[rows], layout, _are_images(data, shape), reading)
        self.largest_radius = _covering_radius(self._box, centres)

        outputs = np.vstack([network.evaluate(centres[at : at + _BATCH]) for at in range(0, len(rows), _BATCH)])
        if not (is_finite := (np.abs(outputs) <= LARGEST_VALUE).all(axis=1)).all():
            raise InputError(
                f"{data.path}: the network's outputs overflow or are undefined on row {rows[is_finite.argmin()]}"
            )
        labels = data.labels and _labels_of(data.labels, len(values), rows)
        self._task = task_of(data.path, network, outputs, labels, reading)
        self._rows, self._centres = rows, centres
        # A row that repeats could otherwise be in two suites.
        first = {centres[place].tobytes(): place for place in np.flatnonzero(self._task.is_usable)[::-1]}
        self.usable = rows[sorted(first.values())]
        without = f", without {' and '.join(data.left_out)}" if data.left_out else ""
        holds = f"{len(values):,} rows of {network.input_size:,} {'pixels' if data.are_pixels else 'values'}{without}"
        self.summary = f"{data.path}: {holds}; {self._task.summary}"

    def fingerprint(self) -> bytes:
        # The usable rows stand for labels that are in another file.
        choices = repr((self._reading.given(), self.usable.tolist())).encode()
        return hashlib.sha256(self.path.read_bytes()).digest() + choices

    def around(self, index: int) -> Neighbourhood:
        place = int(np.searchsorted(self._rows, index))
        return replace(self._box, centre=self._centres[place], goals=self._task.goals_at(place))


def _in_rows(data: Dataset, network: Network) -> tuple[np.ndarray, tuple[int, ...]]:
    """The data as [N, ...], and the shape of a sample."""
    values, wanted = data.values, network.input_shape
    if data.are_pixels:
        check_pixels(data)
    if values.size == network.input_size:  # one sample may come with no axis of rows
        values = values if len(values) == 1 else values[None]
    shape = values.shape[1:] or (1,)
    if math.prod(shape) != network.input_size:
        raise InputError(
            f"{data.path}: a row has {math.prod(shape)} values (the shape is {list(values.shape)}), "
            f"but the network has {network.input_size} inputs"
        )
    # A grey image may come with no axis for its channel.
    if data.are_pixels or data.name == "images" or (len(wanted) == 4 and len(shape) == 2 and 1 in wanted[1::2]):
        shape = image_shape(shape)
    if is_scrambled(shape, wanted):
        raise InputError(f"{data.path}: a row has the shape {list(shape)}, but the network takes {list(wanted)}")
    return values, shape


def _are_images(data: Dataset, shape: tuple[int, ...]) -> bool:
    return data.name == "images" or (len(shape) == 3 and sum(length > 1 for length in shape) > 1)


def _box_of(
    data: Dataset, values: np.ndarray, layout: Layout, are_images: bool, reading: Reading
) -> tuple[Neighbourhood, np.ndarray]:
    """A neighbourhood that lacks its centre and goals, and each row as the network takes it."""
    values = values.astype(float).reshape(-1, *layout.shape) / (255 if data.are_pixels else 1)

    def statistic(function: Callable[..., np.ndarray]) -> np.ndarray:
        """Of each feature; in images, of each channel."""
        channel = layout.channel_axis % len(layout.shape) + 1
        axes = tuple(axis for axis in range(values.ndim) if axis != channel) if are_images else 0
        return layout.spread("", function(values, axis=axes).ravel())

    least, most = statistic(np.min), statistic(np.max)
    spread = np.where(most > least, statistic(np.std), 0)
    if data.are_pixels:
        least, most = np.zeros_like(least), np.ones_like(most)
    scale = layout.spread("--scale", reading.scale) if reading.scale else most - least if are_images else spread
    if reading.no_clip:
        least, most = np.full_like(least, -np.inf), np.full_like(most, np.inf)
    if not ((scale > 0) & (most > least)).any():
        raise InputError(f"{data.path}: no input may move, as the rows are all alike; pass --scale and --no-clip")

    mean, deviation = layout.spread("--mean", reading.mean), layout.spread("--deviation", reading.deviation)
    if reading.standardise:
        if reading.given().keys() & {"--mean", "--deviation"}:
            raise InputError("--standardise takes the place of --mean and --deviation; give one or the other")
        mean, deviation = statistic(np.mean), np.where(spread > 0, spread, 1)
    centres = (layout.as_inputs(values) - mean) / deviation
    if np.abs(centres).max() > LARGEST_VALUE:
        raise InputError(f"{data.path}: with this --mean and --deviation, the values are too large for float32")
    box = Neighbourhood(centres[0], (), scale / deviation, (least - mean) / deviation, (most - mean) / deviation)
    return box, centres


def _covering_radius(box: Neighbourhood, centres: np.ndarray) -> float:
    """One at which a box around any row holds all the others, and at least 1."""
    scale = np.asarray(box.scale)
    return float(np.max(np.ptp(centres, axis=0)[scale > 0] / scale[scale > 0], initial=1))


def _labels_of(labels: Labels, count: int, rows: np.ndarray) -> Labels:
    values, place = np.atleast_1d(labels.values), f"{labels.file}: {labels.name}"
    if len(values) != count:
        raise InputError(f"{place} has {len(values)} rows, but the data have {count}")
    if values.dtype.kind not in "USO":
        checked_numbers(values, place)
    return replace(labels, values=values.reshape(count, -1)[rows])
