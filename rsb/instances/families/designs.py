"""The families: from a size and a seed to a task, an architecture and a way of training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogue import Architecture, Convolution, Method, Pool
from ..drawn import Family
from . import tasks


@dataclass(frozen=True)
class Design:
    task: tasks.Task
    architecture: Architecture
    method: Method
    steps: int


def _in_turn(seed: int, *choices: Any) -> Any:
    """Neighbouring seeds differ, which a random draw would not ensure."""
    return choices[seed % len(choices)]


def _dense(size: int, seed: int, pool: Pool, random: np.random.Generator, is_small: bool) -> Design:
    method = _in_turn(seed, "plain", "pgd", "noise", "fgsm", "decay", "l1")
    depth = 4 if is_small else _in_turn(seed, 4, 6, 5, 8, 7)
    return Design(tasks.digits(7 if is_small else 14, pool, 0.05), Architecture((size,) * depth), method, 800)


def _cnn(size: int, seed: int, pool: Pool, random: np.random.Generator, is_small: bool) -> Design:
    side = 12 if is_small else 24
    task = tasks.textures(random, 0.015, side) if seed % 2 else tasks.digits(14 if is_small else 28, pool, 0.15)
    architecture = Architecture((16 if is_small else 48,), (Convolution(size, 4, 2), Convolution(2 * size, 4, 2)))
    return Design(task, architecture, _in_turn(seed, "pgd", "fgsm", "noise"), 300)


def _smooth(size: int, seed: int, pool: Pool, random: np.random.Generator, is_small: bool) -> Design:
    task = tasks.table(random) if seed % 4 == 3 else tasks.digits(7 if is_small else 14, pool, 0.05)
    architecture = Architecture((size,) * _in_turn(seed, 2, 3, 2), activation=_in_turn(seed, "sigmoid", "tanh"))
    return Design(task, architecture, _in_turn(seed, "plain", "pgd", "noise", "plain", "fgsm"), 800)


def _wide(size: int, seed: int, pool: Pool, random: np.random.Generator, is_small: bool) -> Design:
    task = _in_turn(seed, tasks.table, tasks.embeddings)(random)
    widths = (size, size // 4) if seed % 3 == 2 else (size,)
    return Design(task, Architecture(widths), _in_turn(seed, "plain", "noise", "pgd", "decay", "fgsm"), 800)


def _control(size: int, seed: int, pool: Pool, random: np.random.Generator, is_small: bool) -> Design:
    method = _in_turn(seed, "plain", "noise", "pgd", "fgsm")
    return Design(tasks.pendulums(random), Architecture((size,) * _in_turn(seed, 3, 4, 5)), method, 800)


DESIGNS: dict[Family, Callable[[int, int, Pool, np.random.Generator, bool], Design]] = {
    "dense": _dense,
    "cnn": _cnn,
    "smooth": _smooth,
    "wide": _wide,
    "control": _control,
}
