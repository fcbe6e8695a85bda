"""The limits of one verification, and what its searches have spent: on all threads, nested ones included."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from threading import get_ident

import numpy as np

from rsb.compiled import work_done, workspace
from rsb.support import NEVER, Deadline, OutOfTime

from .engine import KINDS, Limits, allow

_running, _epochs = threading.local(), count(1)


class Budget(Limits):
    def __init__(
        self, deadline: Deadline = NEVER, max_subproblems: float = math.inf, max_work: float = math.inf
    ) -> None:
        super().__init__(max_subproblems=min(max_subproblems, 1e300), max_work=min(max_work, 1e300))
        self.deadline, self.epoch = deadline, next(_epochs)
        self.reason: str | None = None  # why a part was last left undecided
        self.close_call: np.ndarray | None = None  # inputs near which the allowance for rounding kept a leaf open
        self.made = np.zeros(KINDS, int)  # the moves of each kind, once the threads have ended
        self._readings: dict[int, int] = {}  # of each thread's meter, when it was last settled

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Count this thread's work within the block, and hold a strategy's probes to the limits."""
        space = workspace()
        outer = getattr(_running, "budget", None), space.epoch
        _running.budget, space.epoch = self, self.epoch
        if outer[0] is not self:
            self.skip()
        try:
            yield
        finally:
            _running.budget, space.epoch = outer
            self.settle()

    def skip(self) -> int:
        """Leave out this thread's work since the last reading, and return it."""
        thread, now = get_ident(), work_done()
        before, self._readings[thread] = self._readings.get(thread, now), now
        return now - before

    def settle(self) -> None:
        allow.call(self, self.skip(), 0)

    def allow(self, subproblems: int) -> None:
        """Grant a move that bounds so many subproblems, or raise OutOfTime."""
        self.deadline.check()
        if not allow.call(self, self.skip(), subproblems):
            raise OutOfTime


def running_budget() -> Budget:
    """That of the verification on this thread; outside one there are no limits."""
    return getattr(_running, "budget", None) or Budget()
