"""Hard instances around points of a user's data."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from rsb.formats import Arithmetic
from rsb.formats.vnnlib import write_property
from rsb.jobs import Workers
from rsb.search import Opening
from rsb.support import InputError, progress_bar

from .cache import cached_network
from .selection import Around, Draw, draws, hard_instances, hard_radius
from .source import Found, Source, Wish

_USUAL_COUNT = 20


class Points(Source):
    noun: str  # what a point is called in file names and messages
    usable: np.ndarray  # the points' indices
    why_too_few: str
    largest_radius = 1.0
    patience: int | None = None  # it gives up once about so many points fail in a row; by default all must

    @abstractmethod
    def around(self, index: int) -> Around: ...

    def shares(self, parts: int, wish: Wish, workers: Workers) -> list[np.ndarray]:
        if len(self.usable) < parts:
            raise InputError(f"{self.path}: needs at least {parts} {self.noun}s, as the suites may share none")
        return np.array_split(self.usable[np.random.default_rng(wish.seed).permutation(len(self.usable))], parts)

    def hard(self, wish: Wish, workers: Workers, among: np.ndarray | None = None) -> Iterator[Found]:
        def radii_of(batch: list[Draw]) -> Iterator[float | None]:
            jobs = ((self.around(one.image), one.position, self.largest_radius) for one in batch)
            return workers.map(partial(radius_of, self.network_file, self.arithmetic, wish.opening), jobs)

        usable, random = (self.usable if among is None else among).tolist(), np.random.default_rng(wish.seed)
        tries = (Draw(usable[one.image], one.position) for one in draws(len(usable), wish.fraction, random))
        count, found = wish.count or _USUAL_COUNT, 0
        with progress_bar("instances", count) as advance:
            for index, radius in hard_instances(radii_of, tries, count, len(usable[: self.patience])):
                name = f"{self.noun}_{index}_radius_{radius}.vnnlib"
                yield Found(name, partial(write_property, self.around(index).within(radius)))
                found += 1
                advance()
        if found < count:
            raise InputError(f"{self.path}: gave only {found} of {count} hard instances; {self.why_too_few}")


def radius_of(
    network_file: Path, arithmetic: Arithmetic, opening: Opening | None, job: tuple[Around, float, float]
) -> float | None:
    around, position, largest = job
    with threadpool_limits(1):  # the order of sums would vary with the number of threads
        return hard_radius(cached_network(network_file, arithmetic=arithmetic), around, position, opening, largest)
