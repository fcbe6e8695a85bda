"""The rows of a user's data, laid out for a network."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rsb.formats import Network
from rsb.support import InputError

from .arrays import checked_numbers
from .dataset import Dataset, Labels
from .images import check_pixels
from .layout import image_shape, is_scrambled, layout_of
from .reading import Reading


class Rows:
    """Values are in the data's own units, with pixels in [0, 1]. `chosen` is an index into the rows."""

    def __init__(self, data: Dataset, network: Network, reading: Reading, guesses: bool = True) -> None:
        """It `guesses` that a flat network takes pixels with their channels first."""
        self._data, self._reading = data, reading
        self.stored, shape = _in_rows(data, network)
        channels = max(len(reading.mean), len(reading.deviation), len(reading.scale))
        self.layout = layout_of(shape, network.input_shape, channels, data.are_pixels and guesses)
        self.are_images = data.name == "images" or (len(shape) == 3 and sum(length > 1 for length in shape) > 1)
        without = f", without {' and '.join(data.left_out)}" if data.left_out else ""
        count = f"{len(self.stored):,} row{'s' * (len(self.stored) > 1)}"
        holds = f"{count} of {network.input_size:,} {'pixels' if data.are_pixels else 'values'}"
        self.summary = f"{data.path}: {holds}{without}"

    def inputs(self, chosen: np.ndarray) -> np.ndarray:
        """[rows, input_size], not yet normalised."""
        return self.layout.as_inputs(self._values(chosen))

    def statistic(self, function: Callable[..., np.ndarray], chosen: np.ndarray) -> np.ndarray:
        """Of each feature; in images, of each channel."""
        values, channel = self._values(chosen), self.layout.channel_axis % len(self.layout.shape) + 1
        axes = tuple(axis for axis in range(values.ndim) if axis != channel) if self.are_images else 0
        return self.layout.spread("", function(values, axis=axes).ravel())

    def spread(self, chosen: np.ndarray) -> np.ndarray:
        """The standard deviation, which is exactly 0 where the values are all alike."""
        return np.where(self.statistic(np.ptp, chosen) > 0, self.statistic(np.std, chosen), 0)

    def normalisation(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation of each input."""
        reading, layout = self._reading, self.layout
        mean, deviation = layout.spread("--mean", reading.mean), layout.spread("--deviation", reading.deviation)
        if not reading.standardise:
            return mean, deviation
        if reading.given().keys() & {"--mean", "--deviation"}:
            raise InputError("--standardise takes the place of --mean and --deviation; give one or the other")
        spread = self.spread(chosen)
        return self.statistic(np.mean, chosen), np.where(spread > 0, spread, 1)

    def labels(self, chosen: np.ndarray) -> Labels | None:
        if (labels := self._data.labels) is None:
            return None
        values, place, count = np.atleast_1d(labels.values), f"{labels.file}: {labels.name}", len(self.stored)
        if len(values) != count:
            raise InputError(f"{place} has {len(values)} rows, but the data have {count}")
        if values.dtype.kind not in "USO":
            checked_numbers(values, place)
        return replace(labels, values=values.reshape(count, -1)[chosen])

    def _values(self, chosen: np.ndarray) -> np.ndarray:
        return self.stored[chosen].astype(float).reshape(-1, *self.layout.shape) / (255 if self._data.are_pixels else 1)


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
