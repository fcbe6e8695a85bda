"""The limits of one verification, and what its searches have spent: on all threads, nested ones included."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import get_ident

from rsb.compiled import work_done
from rsb.support import NEVER, Deadline, OutOfTime

_LOCK = threading.Lock()
_running = threading.local()


@dataclass(eq=False)
class Budget:
    deadline: Deadline = NEVER
    max_subproblems: float = math.inf
    max_work: float = math.inf
    subproblems: int = 0
    work: int = 0
    reason: str | None = None  # why a part was last left undecided
    _readings: dict[int, int] = field(default_factory=dict)  # of each thread's meter, when it was last settled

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
            if self.subproblems + subproblems > self.max_subproblems or self.work >= self.max_work:
                raise OutOfTime
            self.subproblems += subproblems


def running_budget() -> Budget:
    """That of the verification on this thread; outside one there are no limits."""
    return getattr(_running, "budget", None) or Budget()
