"""Threads that try moves in many episodes."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from rsb import stepping
from rsb.compiled import workspace
from rsb.search import Search

from ..episode import Episode

_NO_MORE = 1 << 62


class Work(stepping.Jobs):
    """Job k tries `actions[k]` in `episodes[owners[k]]`. With `folds`, it goes on through forced moves below."""

    def __init__(
        self,
        episodes: Sequence[Episode],
        stacks: np.ndarray,
        owners: np.ndarray,
        actions: np.ndarray,
        folds: bool = False,
    ) -> None:
        further = np.zeros((len(owners), stepping.MOST_FURTHER * folds), np.int64)
        super().__init__(rules=episodes[0].task.rules, stacks=stacks[owners], actions=actions, further=further)
        self._episodes, self._owners = episodes, owners
        self.helpers: list[Future[None]] = []

    def share_in(self, woken: threading.Condition | None = None) -> None:
        """Until every job is taken."""
        job, want, judge = -1, stepping.Want(), None
        while (job := stepping.work_on.call(self, job, want, workspace())) != stepping.ALL_TAKEN:
            if job >= 0:
                episode, judge = self._episodes[self._owners[job]], judge or Search([])
                table, place = (episode.trials, want.action) if want.place < 0 else (self.further[job], want.place)
                table[place] = episode.make_trial(want.parent, want.action, judge)
            elif woken:
                with woken:
                    woken.notify_all()

    def finish(self) -> None:
        """This thread takes the jobs that are left."""
        try:
            self.share_in()
        finally:
            self.abandon()
        for helper in self.helpers:
            if not helper.cancelled():
                helper.result()

    def abandon(self) -> None:
        """Wait for the jobs that are under way, and start no other."""
        self.taken = _NO_MORE
        wait([helper for helper in self.helpers if not helper.cancel()])


class Crew:
    def __init__(self, threads: int) -> None:
        self.threads, self._pool = threads, ThreadPoolExecutor(threads, "rsb")

    def start(self, work: Work, helpers: int, woken: threading.Condition | None = None) -> Work:
        work.helpers = [self._pool.submit(work.share_in, woken) for _ in range(helpers)]
        return work

    def do(self, work: Work) -> None:
        self.start(work, min(self.threads, len(work.actions)) - 1).finish()
