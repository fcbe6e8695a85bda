"""The limits of one verification, and what its searches have spent: on all threads, nested ones included."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import get_ident

import numpy as np

from rsb.compiled import work_done
from rsb.support import NEVER, Deadline, OutOfTime

_LOCK = threading.Lock()
_RELEASED = threading.Condition(_LOCK)
_running = threading.local()


@dataclass(eq=False)
class Budget:
    deadline: Deadline = NEVER
    max_subproblems: float = math.inf
    max_work: float = math.inf
    subproblems: int = 0
    work: int = 0
    reason: str | None = None  # why a part was last left undecided
    close_call: np.ndarray | None = None  # inputs near which the allowance for rounding kept a leaf open
    _readings: dict[int, int] = field(default_factory=dict)  # of each thread's meter, when it was last settled
    _held_subproblems: int = 0  # reserved for the stretches that are under way
    _held_work: int = 0

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Count this thread's work within the block, and hold a strategy's probes to the limits."""
        outer, _running.budget = getattr(_running, "budget", None), self
        self._readings[get_ident()] = work_done()
        try:
            yield
        finally:
            _running.budget = outer
            self.settle()

    def settle(self) -> None:
        thread, now = get_ident(), work_done()
        with _LOCK:
            self.work += now - self._readings.get(thread, now)
        self._readings[thread] = now

    def allow(self, subproblems: int) -> None:
        """Grant a move that bounds so many subproblems, or raise OutOfTime."""
        self.deadline.check()
        thread, now = get_ident(), work_done()  # `settle`, under the same lock: this runs for every move
        with _LOCK:
            self.work += now - self._readings.get(thread, now)
            self._readings[thread] = now
            while (
                self.subproblems + self._held_subproblems + subproblems > self.max_subproblems
                or self.work + self._held_work >= self.max_work
            ):
                if not (self._held_subproblems or self._held_work):
                    raise OutOfTime
                _RELEASED.wait()  # the stretch may not need all that it holds
            self.subproblems += subproblems

    def reserve(self, splits: int, work: int) -> tuple[int, int]:
        """Hold as many of these for a stretch as the limits leave. `release` must follow, before any other call."""
        self.settle()
        if self.deadline.remaining() < 0:
            return 0, 0
        with _LOCK:
            splits = int(min(2 * splits, max(self.max_subproblems - self.subproblems - self._held_subproblems, 0))) // 2
            work = math.ceil(min(work, max(self.max_work - self.work - self._held_work, 0)))
            self._held_subproblems += 2 * splits
            self._held_work += work
        return splits, work

    def release(self, splits: int, work: int, splits_made: int) -> None:
        self.settle()
        with _LOCK:
            self.subproblems += 2 * splits_made
            self._held_subproblems -= 2 * splits
            self._held_work -= work
            _RELEASED.notify_all()


def running_budget() -> Budget:
    """That of the verification on this thread; outside one there are no limits."""
    return getattr(_running, "budget", None) or Budget()
