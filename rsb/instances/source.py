"""What a user's instances are made from: data, or specifications."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsb.formats import Arithmetic
from rsb.jobs import Workers
from rsb.search import Opening, before_splits


@dataclass(frozen=True)
class Wish:
    """What one suite should hold."""

    count: int | None  # None leaves it to the source
    seed: int
    fraction: float
    opening: Opening | None = before_splits  # which must leave them open


class Found(NamedTuple):
    name: str
    write: Callable[[Path], object]  # writes the specification there


class Source(ABC):
    network_file: Path
    path: Path
    arithmetic: Arithmetic  # in which the instances need branching
    summary = ""  # how it was understood, so that a user can notice a mistake

    @abstractmethod
    def fingerprint(self) -> bytes:
        """Differs where other files or options would give other instances."""

    @abstractmethod
    def shares(self, parts: int, wish: Wish, workers: Workers) -> list[np.ndarray]:
        """An `among` for each of some suites that have nothing in common."""

    @abstractmethod
    def hard(self, wish: Wish, workers: Workers, among: np.ndarray | None = None) -> Iterator[Found]:
        """Specifications that need branching. If there are too few, an InputError follows the last."""
