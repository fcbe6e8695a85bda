"""The table of built-in networks, and where they and their held-out images are stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Role = Literal[
    "train", "validation", "fnn", "cnn", "train-cnn", "validation-cnn", "sigmoid", "train-sigmoid", "validation-sigmoid"
]
Method = Literal["plain", "decay", "l1", "noise", "fgsm", "pgd", "interval", "pruned", "distilled"]
Activation = Literal["relu", "sigmoid", "tanh", "leaky"]
Pool = Literal["train", "validation", "test"]

DATA_DIRECTORY = Path(__file__).parent / "data"
IMAGE_SHAPE = (1, 28, 28)
CLASS_COUNT = 10
POOL_SIZES: dict[Pool, int] = {"train": 800, "validation": 300, "test": 900}


@dataclass(frozen=True)
class Convolution:
    """A square convolution with one pixel of zero padding."""

    channels: int
    kernel: int
    stride: int


@dataclass(frozen=True)
class Architecture:
    """Convolutions, then dense hidden layers of these widths, then the logits."""

    widths: tuple[int, ...]
    convolutions: tuple[Convolution, ...] = ()
    activation: Activation = "relu"
    skips: bool = False  # around each later layer that keeps the shape


@dataclass(frozen=True)
class BuiltinNetwork:
    """An MNIST classifier that takes float32 [1, 1, 28, 28] in [0, 1] and gives 10 logits."""

    role: Role
    shape_name: str
    architecture: Architecture
    method: Method

    @property
    def name(self) -> str:
        return f"{self.role}-{self.shape_name}-{self.method}"

    @property
    def path(self) -> Path:
        return DATA_DIRECTORY / "networks" / f"{self.name}.onnx"


def _dense(
    role: Role, depth: int, width: int, method: Method, first_width: int | None = None, activation: Activation = "relu"
) -> BuiltinNetwork:
    """The first layer holds most of the weights, so a smaller `first_width` saves space."""
    widths = (first_width or width,) + (width,) * (depth - 1)
    return BuiltinNetwork(role, f"{depth}x{width}", Architecture(widths, activation=activation), method)


def _convolutional(role: Role, convolutions: tuple[Convolution, ...], width: int, method: Method) -> BuiltinNetwork:
    shape_name = "".join(f"c{convolution.channels}" for convolution in convolutions) + f"d{width}"
    return BuiltinNetwork(role, shape_name, Architecture((width,), convolutions), method)


NETWORKS: tuple[BuiltinNetwork, ...] = (
    _dense("train", 2, 64, "plain"),
    _dense("train", 2, 112, "fgsm"),
    _dense("train", 3, 48, "noise"),
    _dense("train", 3, 64, "pgd"),
    _dense("train", 3, 128, "decay", first_width=96),
    _dense("train", 4, 56, "plain"),
    _dense("train", 4, 96, "l1", first_width=64),
    _dense("train", 5, 80, "pgd", first_width=64),
    _dense("train", 6, 32, "fgsm"),
    _dense("train", 6, 64, "decay"),
    _dense("validation", 2, 88, "noise"),
    _dense("validation", 4, 72, "pgd"),
    _dense("validation", 5, 48, "plain"),
    _dense("fnn", 2, 128, "plain"),
    _dense("fnn", 3, 100, "pgd"),
    _dense("fnn", 5, 64, "plain"),
    _convolutional("cnn", (Convolution(4, 4, 2), Convolution(8, 4, 2)), 64, "plain"),
    _convolutional("cnn", (Convolution(8, 4, 2), Convolution(16, 4, 2)), 64, "pgd"),
    _convolutional("train-cnn", (Convolution(6, 4, 2), Convolution(6, 4, 2)), 32, "decay"),
    _convolutional("train-cnn", (Convolution(10, 5, 3),), 40, "noise"),
    _convolutional("train-cnn", (Convolution(5, 4, 2), Convolution(10, 3, 2), Convolution(12, 3, 2)), 32, "pgd"),
    _convolutional("validation-cnn", (Convolution(6, 5, 2), Convolution(12, 3, 2)), 48, "fgsm"),
    _dense("sigmoid", 2, 32, "plain", activation="sigmoid"),
    _dense("sigmoid", 3, 24, "fgsm", activation="sigmoid"),
    _dense("train-sigmoid", 2, 20, "pgd", activation="sigmoid"),
    _dense("train-sigmoid", 2, 48, "decay", activation="sigmoid"),
    _dense("train-sigmoid", 3, 36, "plain", activation="sigmoid"),
    _dense("train-sigmoid", 4, 28, "noise", activation="sigmoid"),
    _dense("validation-sigmoid", 2, 40, "noise", activation="sigmoid"),
)


def networks_with_role(role: Role) -> tuple[BuiltinNetwork, ...]:
    return tuple(network for network in NETWORKS if network.role == role)


def pool_path(pool: Pool) -> Path:
    return DATA_DIRECTORY / "images" / f"{pool}.npz"


def load_pool(pool: Pool) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return a pool's images, [N, 1, 28, 28] from 0 to 255, and labels. No network was fitted to them."""
    with np.load(pool_path(pool)) as stored:
        return stored["images"], stored["labels"]
