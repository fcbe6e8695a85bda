"""Worker processes on this machine, of which one may crash and lose nothing else."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from multiprocessing.connection import Connection

from .base import DIED, RETRIES, Job, Outcome, Workers


class Processes(Workers):
    def __init__(self, count: int) -> None:
        self._context = multiprocessing.get_context("spawn")
        self._lifeline, self._held_end = self._context.Pipe(duplex=False)
        self._pools = [self._new_pool() for _ in range(count)]  # one each, because a crash breaks the whole of a pool

    def run(self, function: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome | Exception]]:
        waiting = iter(jobs)
        running: dict[Future[Outcome], tuple[Job, int, int]] = {}

        def start(job: Job, place: int, retries: int = RETRIES) -> None:
            try:
                future = self._pools[place].submit(function, job)
            except BrokenProcessPool:
                self._pools[place] = self._new_pool()
                future = self._pools[place].submit(function, job)
            running[future] = job, place, retries

        for place, job in zip(range(len(self._pools)), waiting, strict=False):
            start(job, place)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (job, place, retries), error = running.pop(future), future.exception()
                if isinstance(error, BrokenProcessPool):
                    if retries:
                        start(job, place, retries - 1)
                        continue
                    error = RuntimeError(DIED)
                for following in islice(waiting, 1):
                    start(following, place)
                yield job, error if isinstance(error, Exception) else future.result()

    def close(self) -> None:
        self._held_end.close()
        for pool in self._pools:
            pool.shutdown(cancel_futures=True)
        self._lifeline.close()

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self._context, _follow_parent, (self._lifeline,))


def _follow_parent(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and exit when it lets go, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
