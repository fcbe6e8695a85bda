"""What callers need of workers, wherever those run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

RETRIES = 2  # of a job whose worker dies; a job that kills its worker would otherwise never end
DIED = "the worker process died, perhaps for lack of memory"


class Workers(ABC):
    @abstractmethod
    def run(self, function: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome | Exception]]:
        """Each job exactly once, with its outcome or error, as they finish."""

    @abstractmethod
    def close(self) -> None:
        """End all work at once."""

    def map(self, function: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[Outcome]:
        """The outcomes in the jobs' order. An error is raised."""
        early, due = {}, 0
        for (place, _), outcome in self.run(partial(_on_second, function), enumerate(jobs)):
            if isinstance(outcome, Exception):
                raise outcome
            early[place] = outcome
            while due in early:
                yield early.pop(due)
                due += 1


def _on_second(function: Callable[[Job], Outcome], pair: tuple[int, Job]) -> Outcome:
    return function(pair[1])
