"""Running jobs in worker processes, so that one that crashes loses nothing else."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(
    function: Callable[[Job], Outcome], jobs: Iterable[Job], workers: int
) -> Generator[tuple[Job, Outcome | Exception], None, None]:
    """Each job with its outcome or error, as they finish. Closing the iterator ends the workers at once."""
    context, waiting = multiprocessing.get_context("spawn"), iter(jobs)
    lifeline, held_end = context.Pipe(duplex=False)
    running: dict[Future[Outcome], tuple[Job, ProcessPoolExecutor]] = {}

    def new_worker() -> ProcessPoolExecutor:  # a pool each, because a crash breaks the whole of a pool
        return ProcessPoolExecutor(1, context, _follow_parent, (lifeline,))

    def feed(worker: ProcessPoolExecutor) -> None:
        for job in waiting:
            running[worker.submit(function, job)] = job, worker
            return
        worker.shutdown()

    with lifeline, held_end:
        for _ in range(workers):
            feed(new_worker())
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (job, worker), error = running.pop(future), future.exception()
                if isinstance(error, BrokenProcessPool):
                    worker, error = new_worker(), RuntimeError("the worker process died, perhaps for lack of memory")
                feed(worker)
                yield job, error if isinstance(error, Exception) else future.result()


def _follow_parent(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and exit when it lets go, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
