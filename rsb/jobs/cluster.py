"""Workers on a Ray cluster. A job is run again if its worker or its node dies."""

import logging
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from rsb.support import InputError

from .base import DIED, RETRIES, Job, Outcome, Workers

_SUBMITTED_AHEAD = 2048
_SECONDS_TO_CONNECT = 5


class Cluster(Workers):
    def __init__(self, address: str) -> None:
        try:
            import ray
        except ImportError:
            raise InputError("--ray needs the package ray; install rsb[ray]") from None
        try:
            if address != "auto":  # Ray itself keeps trying a wrong address for minutes
                place = urlsplit(address if "://" in address else f"//{address}")
                socket.create_connection((place.hostname, place.port or 0), _SECONDS_TO_CONNECT).close()
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, ValueError) as error:
            raise InputError(f"{address}: no Ray cluster answers there: {error}") from None
        self._ray: Any = ray
        # With any other number, Ray retries without end the tasks that its memory monitor kills.
        self._task = self._ray.remote(num_cpus=1, max_retries=0)(_in_folder)

    def run(self, function: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome | Exception]]:
        ray, waiting, folder = self._ray, iter(jobs), os.getcwd()
        running: dict[Any, tuple[Job, int]] = {}
        while True:
            for job in islice(waiting, _SUBMITTED_AHEAD - len(running)):
                running[self._task.remote(folder, function, job)] = job, RETRIES
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            job, retries = running.pop(done)
            try:
                outcome = ray.get(done)
            except ray.exceptions.RayTaskError as error:
                outcome = error.cause
            except ray.exceptions.RayError:
                if retries:
                    running[self._task.remote(folder, function, job)] = job, retries - 1
                    continue
                outcome = RuntimeError(DIED)
            yield job, outcome

    def close(self) -> None:
        self._ray.shutdown()


def _in_folder(folder: str, function: Callable[[Job], Outcome], job: Job) -> Outcome:
    """Relative paths must mean what they mean to the user."""
    if os.path.isdir(folder):
        os.chdir(folder)
    return function(job)
