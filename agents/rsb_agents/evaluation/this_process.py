"""Jobs in the calling process, so that a script needs no guard around its main code and nothing is pickled."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from threadpoolctl import threadpool_limits

from rsb.jobs import Workers

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


class ThisProcess(Workers):
    def run(self, function: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome | Exception]]:
        with threadpool_limits(1):  # the verifier's own limit misses a library that was loaded after its first run
            for job in jobs:
                outcome: Outcome | Exception
                try:
                    outcome = function(job)
                except Exception as error:
                    outcome = error
                yield job, outcome

    def close(self) -> None:
        """Nothing runs by itself."""
