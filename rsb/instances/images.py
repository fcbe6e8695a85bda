"""A user's labelled images, and how they enter a network."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rsb.formats import Network
from rsb.support import InputError

from .robustness import Robustness

MAX_BYTES = 1 << 31


@dataclass(frozen=True, eq=False)
class Images:
    path: Path
    pixels: np.ndarray  # [N, C, H, W], from 0 to 255
    labels: np.ndarray
    mean: np.ndarray  # [C, 1, 1] or [1, 1, 1]
    deviation: np.ndarray

    def check_fit(self, network: Network) -> None:
        if self.pixels[0].size != network.input_size:
            raise InputError(
                f"{self.path}: an image has {self.pixels[0].size} values, the network {network.input_size} inputs"
            )
        if network.output_size < 2 or self.labels.max() >= network.output_size:
            raise InputError(
                f"{self.path}: the labels go up to {self.labels.max()}, but the network has {network.output_size} "
                "outputs; it needs one for each of two or more classes"
            )

    def robustness(self, index: int, network: Network) -> Robustness:
        channels, height, width = shape = self.pixels.shape[1:]
        channels_last = network.input_shape[-3:] == (height, width, channels) != shape

        def as_inputs(values: np.ndarray) -> np.ndarray:
            image = np.broadcast_to(values, shape)
            return (np.moveaxis(image, 0, -1) if channels_last else image).ravel()

        pixels, mean, deviation = map(as_inputs, (self.pixels[index] / 255, self.mean, self.deviation))
        return Robustness(pixels, int(self.labels[index]), network.output_size, mean, deviation)


def read_images(path: Path, mean: Sequence[float] = (0,), deviation: Sequence[float] = (1,)) -> Images:
    pixels, labels = _read_arrays(path)
    if pixels.ndim < 2 or pixels.ndim > 4 or not pixels.size:
        raise InputError(f"{path}: `images` has the shape {pixels.shape}, but must be [N, C, H, W] and not empty")
    if pixels.dtype.kind not in "iu" or pixels.min() < 0 or pixels.max() > 255:
        raise InputError(f"{path}: `images` must hold whole numbers from 0 to 255, as uint8; it holds {pixels.dtype}")
    pixels = pixels.reshape(len(pixels), *(1,) * (4 - pixels.ndim), *pixels.shape[1:])
    if pixels.shape[3] <= 4 < pixels.shape[1]:
        pixels = np.moveaxis(pixels, 3, 1)  # saved with the channels last
    labels = labels.ravel()
    if labels.dtype.kind not in "iuf" or len(labels) != len(pixels) or not ((labels >= 0) & (labels % 1 == 0)).all():
        raise InputError(f"{path}: `labels` must hold a class index for each of the {len(pixels)} images")
    for name, values in ("--mean", mean), ("--deviation", deviation):
        if len(values) not in (1, pixels.shape[1]):
            raise InputError(f"{name} has {len(values)} values, but the images have {pixels.shape[1]} channels")
    return Images(path, pixels, labels.astype(int), np.reshape(mean, (-1, 1, 1)), np.reshape(deviation, (-1, 1, 1)))


def _read_arrays(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path}: its arrays pass the limit of {MAX_BYTES >> 30} GiB")
        with np.load(path, allow_pickle=False) as stored:
            names = {name.lower(): name for name in stored.files}
            if not {"images", "labels"} <= names.keys():
                raise InputError(f"{path}: needs the arrays `images` and `labels`, but holds {stored.files}")
            return np.asarray(stored[names["images"]]), np.asarray(stored[names["labels"]])
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError):
        raise InputError(f"{path}: not an .npz file of plain arrays, or a damaged one") from None
