"""A classifier's labelled images, as whole numbers from 0 to 255."""

from pathlib import Path

import numpy as np

from rsb.formats import Network
from rsb.support import InputError

from .dataset import Dataset
from .layout import image_shape, layout_of
from .neighbourhood import Neighbourhood, around_image
from .points import Points
from .reading import Reading


def are_labelled_images(data: Dataset, network: Network, reading: Reading) -> bool:
    """Whether `Images` takes them. It checks the labels more strictly than `Samples`, and uses every image."""
    if not (data.name == "images" and data.are_pixels and data.labels and data.labels.name.lower() == "`labels`"):
        return False
    is_plain = reading.given().keys() <= {"--mean", "--deviation"}
    gives_scores = network.output_size > 1 and not network.labels
    return is_plain and gives_scores and data.labels.values.size <= len(data.values)


def check_pixels(data: Dataset) -> None:
    pixels = data.values
    if pixels.ndim < 2 or pixels.ndim > 4:
        raise InputError(f"{data.path}: the images have the shape {pixels.shape}, but must be [N, C, H, W]")
    if pixels.min() < 0 or pixels.max() > 255:
        raise InputError(f"{data.path}: `images` must hold floats, or whole numbers from 0 to 255")


class Images(Points):
    noun = "image"
    why_too_few = "the other images are misclassified (check --mean and --deviation) or need no branching at any radius"

    def __init__(self, network_file: Path, network: Network, data: Dataset, reading: Reading) -> None:
        assert data.labels is not None
        check_pixels(data)
        path, pixels, labels = data.path, data.values, data.labels.values.ravel()
        is_whole = labels.dtype.kind in "iuf" and ((labels >= 0) & (labels % 1 == 0)).all()
        if len(labels) != len(pixels) or not is_whole:
            raise InputError(f"{path}: `labels` must hold a class index for each of the {len(pixels)} images")
        if pixels[0].size != network.input_size:
            raise InputError(f"{path}: an image has {pixels[0].size} values, the network {network.input_size} inputs")
        if labels.max() >= network.output_size:
            raise InputError(
                f"{path}: the labels go up to {labels.max()}, but the network has {network.output_size} outputs; "
                "it needs one for each class"
            )
        self.network_file, self.path, self.usable = network_file, path, np.arange(len(pixels))
        self.arithmetic = network.arithmetic
        self._pixels, self._labels, self._classes = pixels, labels.astype(int), network.output_size
        channels = max(len(reading.mean), len(reading.deviation))
        self._layout = layout_of(image_shape(pixels.shape[1:]), network.input_shape, channels, are_pixels=True)
        self._mean = self._layout.spread("--mean", reading.mean)
        self._deviation = self._layout.spread("--deviation", reading.deviation)

    def fingerprint(self) -> bytes:
        return self.path.read_bytes()

    def around(self, index: int) -> Neighbourhood:
        (pixels,) = self._layout.as_inputs(self._pixels[[index]] / 255)
        return around_image(pixels, int(self._labels[index]), self._classes, self._mean, self._deviation)
