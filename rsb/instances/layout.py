"""How the axes of a user's data meet those of the network's input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsb.support import InputError

_MOST_COLOURS = 4


@dataclass(frozen=True, eq=False)
class Layout:
    shape: tuple[int, ...]  # of one sample, as it is stored
    channel_axis: int  # 0 or -1
    order: np.ndarray  # for each input of the network, its place in the flat sample

    def as_inputs(self, samples: np.ndarray) -> np.ndarray:
        """From [N, *shape] to [N, input_size]."""
        return samples.reshape(len(samples), -1)[:, self.order]

    def spread(self, flag: str, values: Sequence[float] | np.ndarray) -> np.ndarray:
        """One value, one for each channel or one for each number of a sample, as [input_size]."""
        channels, size = self.shape[self.channel_axis], len(self.order)
        if len(values) in (1, channels):
            along = np.reshape(values, -1 if self.channel_axis else (-1, *(1,) * (len(self.shape) - 1)))
            return np.broadcast_to(along, self.shape).ravel()[self.order].astype(float)
        if len(values) == size:
            return np.asarray(values, float)[self.order]
        holds = f"{size} features" if channels == size else f"{channels} channels"
        raise InputError(f"{flag} has {len(values)} values, but the data have {holds}")


def layout_of(shape: tuple[int, ...], input_shape: tuple[int, ...], channels: int, are_pixels: bool) -> Layout:
    """The network's shape decides. `channels`, the length of a flag such as --mean, settles what it leaves open.

    A flat network takes pixels with the channels first, and other data in the order in which they are stored.
    """
    places = np.arange(math.prod(shape)).reshape(shape)
    moved = {0: np.moveaxis(places, 0, -1), -1: np.moveaxis(places, -1, 0)}  # by where the channels are stored
    wanted = input_shape[-len(shape) :]
    deciding = [axis for axis in moved if moved[axis].shape == wanted != shape]
    # Images have few channels, and a sequence has its features last.
    axes = deciding if len(deciding) == 1 else [0, -1]
    if len(axes) > 1 and (len(shape) == 2 or shape[-1] <= _MOST_COLOURS < shape[0]):
        axes = [-1, 0]
    axis = next((axis for axis in axes if shape[axis] == channels > 1), axes[0])
    if deciding or (are_pixels and axis == -1 and wanted != shape):
        places = moved[axis]
    return Layout(shape, axis, places.ravel())


def is_scrambled(shape: tuple[int, ...], input_shape: tuple[int, ...]) -> bool:
    """Whether both have several axes, and no move of the channels makes one of the other."""
    stored, wanted = ([length for length in each if length > 1] for each in (shape, input_shape))
    is_moved = input_shape[-len(shape) :] in (shape[1:] + shape[:1], shape[-1:] + shape[:-1])
    return len(stored) > 1 and len(wanted) > 1 and stored != wanted and not is_moved


def image_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """With three axes, as a grey image has one channel."""
    return (1,) * (3 - len(shape)) + shape
