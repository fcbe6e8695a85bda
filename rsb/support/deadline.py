"""A time limit that every long phase checks."""

import math
import time


class OutOfTime(Exception):
    """The deadline has passed."""


class Deadline:
    def __init__(self, seconds: float | None = None) -> None:
        self._start = time.perf_counter()
        self._end = math.inf if seconds is None else self._start + seconds

    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    def remaining(self) -> float:
        return self._end - time.perf_counter()

    def charge(self, seconds: float) -> None:
        """Count time that was spent earlier, on work whose result is now used again."""
        self._start -= seconds
        self._end -= seconds

    def check(self) -> None:
        if time.perf_counter() > self._end:
            raise OutOfTime


NEVER = Deadline()
