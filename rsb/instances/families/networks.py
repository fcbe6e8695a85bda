"""One network of a family, fitted to its task."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from onnx import ModelProto
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from ..catalogue import Architecture, Pool
from ..drawn import Family
from ..export import to_onnx
from ..fitting import build, descend
from .designs import DESIGNS, Design

_TEACHER, _TEMPERATURE = Architecture((64,)), 2.0


@dataclass(frozen=True)
class Member:
    """The pool is part of every seed, so no size and seed give a network of another pool."""

    family: Family
    size: int
    seed: int
    pool: Pool
    is_small: bool = False  # with fewer inputs and layers, and easier tiers

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng(
            [
                zlib.crc32(f"{self.family} {self.pool}{' small' * self.is_small}".encode()),
                self.size,
                self.seed,
                *purpose,
            ]
        )

    @cached_property
    def design(self) -> Design:
        return DESIGNS[self.family](self.size, self.seed, self.pool, self.random(1), self.is_small)

    @property
    def name(self) -> str:
        name = f"{self.family}-{self.size}-{self.pool}{self.seed}-{self.design.task.name}-{self.design.method}"
        return name + "-small" * self.is_small

    def fitted(self) -> ModelProto:
        design = self.design
        return to_onnx(fitted(design, self.random(2)), self.name, design.task.shape, design.task.outputs)


def fitted(design: Design, random: np.random.Generator, samples: int = 6000, batch_size: int = 64) -> nn.Sequential:
    task = design.task
    with _repeatable(int(random.integers(2**31))):
        inputs, targets = map(torch.from_numpy, task.for_fitting(random, samples))
        inputs, targets = inputs.float(), targets if task.tolerance is None else targets.float()
        if design.method == "distilled":
            teacher = fitted(replace(design, architecture=_TEACHER, method="noise"), random, samples, batch_size)
            targets = (teacher(inputs).detach() / _TEMPERATURE).softmax(-1)
        model = build(design.architecture, task.shape, task.outputs)
        batches = ((inputs[own], targets[own]) for own in torch.randint(samples, (design.steps, batch_size)))
        criterion = cross_entropy if task.tolerance is None else mse_loss
        descend(model, design.architecture, design.method, batches, design.steps, task.threat, criterion)
    return model.half().float()  # the weights then take half the room in a wheel


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the order of sums would vary with the number of threads
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
