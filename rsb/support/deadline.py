"""A time limit that every long phase checks."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock


class _Pauses:
    lock, seconds = RLock(), 0.0
    since: float | None = None


def _now() -> float:
    return (_Pauses.since or time.perf_counter()) - _Pauses.seconds


@contextmanager
def off_the_clock() -> Iterator[None]:
    """No deadline runs while kernels are compiled or loaded."""
    with _Pauses.lock:
        is_outermost, _Pauses.since = _Pauses.since is None, _Pauses.since or time.perf_counter()
        try:
            yield
        finally:
            if is_outermost:
                _Pauses.seconds, _Pauses.since = _Pauses.seconds + time.perf_counter() - _Pauses.since, None


class OutOfTime(Exception):
    """The deadline has passed."""


class Deadline:
    def __init__(self, seconds: float | None = None) -> None:
        self._start = _now()
        self._end = math.inf if seconds is None else self._start + seconds

    def elapsed(self) -> float:
        return _now() - self._start

    def remaining(self) -> float:
        return self._end - _now()

    def charge(self, seconds: float) -> None:
        """Count time that was spent earlier, on work whose result is now used again."""
        self._start -= seconds
        self._end -= seconds

    def check(self) -> None:
        if _now() > self._end:
            raise OutOfTime


NEVER = Deadline()
