"""The designs of the varied suites: all that users' networks differ in is drawn at random."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..catalogue import Activation, Architecture, Convolution, Pool
from . import tasks
from .designs import Design

Random = np.random.Generator
Shaped = tuple[tasks.Task, Architecture]

_FOR_ANY_TASK = "plain", "plain", "decay", "l1", "noise", "fgsm", "fgsm", "pgd", "pgd", "pruned"
_FOR_CLASSES = "interval", "interval", "distilled"


def design_of(family: str, pool: Pool, random: Random) -> Design:
    task, architecture = _SHAPES[family](pool, random)
    task = replace(task, threat=task.threat._replace(radius=task.threat.radius * random.uniform(0.4, 1.8)))
    method = _one_of(random, *_FOR_ANY_TASK, *_FOR_CLASSES * (task.tolerance is None))
    steps = (1000, 4000) if family == "sensors" else (150, 400) if architecture.convolutions else (250, 900)
    return Design(task, architecture, method, _size(random, *steps))


def _one_of(random: Random, *choices: Any) -> Any:
    return choices[random.integers(len(choices))]


def _size(random: Random, least: int, most: int) -> int:
    """Small sizes are as likely as large ones, by their logarithm."""
    return round(math.exp(random.uniform(math.log(least), math.log(most))))


def _rectifier(random: Random) -> Activation:
    return "leaky" if random.random() < 0.08 else "relu"


def _images(pool: Pool, random: Random) -> tasks.Task:
    if random.random() < 0.5:
        return tasks.digits(_one_of(random, 14, 28, 28), pool, 0.15)
    return tasks.textures(random, 0.012, _one_of(random, 12, 16, 24, 32))


def _vectors(pool: Pool, random: Random) -> tasks.Task:
    kind = _one_of(random, 7, 14, 14, 28, 28, "textures", tasks.table, tasks.embeddings)
    if kind == "textures":
        return tasks.textures(random, 0.015, _one_of(random, 8, 12, 16))
    return kind(random) if callable(kind) else tasks.digits(kind, pool, 0.05)


def _widths(random: Random, width: int, depth: int) -> tuple[int, ...]:
    taper = _one_of(random, 1, 1, 0.75)
    return tuple(max(round(width * taper**layer), 12) for layer in range(depth))


def _dense(pool: Pool, random: Random) -> Shaped:
    widths = _widths(random, _size(random, 28, 300), _size(random, 2, 9))
    return _vectors(pool, random), Architecture(widths, activation=_rectifier(random))


def _cnn(pool: Pool, random: Random) -> Shaped:
    task, channels = _images(pool, random), _size(random, 4, 20)
    strides = _one_of(random, (2,), (2, 2), (2, 2), (2, 2), (2, 1, 2), (2, 2, 1), (2, 1, 1, 2))
    convolutions = tuple(
        Convolution(channels * (2 if place and stride > 1 else 1), stride + 2, stride)
        for place, stride in enumerate(strides)
    )
    widths = _widths(random, _size(random, 24, 128), _one_of(random, 1, 1, 1, 2))
    return task, Architecture(widths, convolutions, _rectifier(random))


def _residual(pool: Pool, random: Random) -> Shaped:
    if random.random() < 0.5:
        return _vectors(pool, random), Architecture((_size(random, 24, 128),) * _size(random, 3, 7), skips=True)
    channels = _size(random, 4, 12)
    block = Convolution(channels, 4, 2), Convolution(channels, 3, 1)
    convolutions = _one_of(random, (*block, block[0]), block * 2)
    return _images(pool, random), Architecture((_size(random, 24, 64),), convolutions, skips=True)


def _smooth(pool: Pool, random: Random) -> Shaped:
    widths = _widths(random, _size(random, 16, 160), _size(random, 2, 6))
    return _vectors(pool, random), Architecture(widths, activation=_one_of(random, "sigmoid", "tanh"))


def _wide(pool: Pool, random: Random) -> Shaped:
    task, width = _one_of(random, tasks.table, tasks.embeddings)(random), _size(random, 48, 512)
    return task, Architecture(_one_of(random, (width,), (width,), (width, width // 4)))


def _control(pool: Pool, random: Random) -> Shaped:
    return tasks.pendulums(random), Architecture(_widths(random, _size(random, 24, 128), _size(random, 2, 6)))


def _sensors(pool: Pool, random: Random) -> Shaped:
    """They are trained for long, as a network that has learned little is proved in a few splits."""
    return tasks.advisories(random), Architecture((_size(random, 28, 80),) * _size(random, 4, 9))


_SHAPES: dict[str, Callable[[Pool, Random], Shaped]] = {
    "dense": _dense,
    "cnn": _cnn,
    "residual": _residual,
    "smooth": _smooth,
    "wide": _wide,
    "control": _control,
    "sensors": _sensors,
}
