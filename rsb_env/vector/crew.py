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
        self.taken, interrupt = _NO_MORE, None
        while running := [helper for helper in self.helpers if not (helper.cancel() or helper.done())]:
            try:
                wait(running)
            except KeyboardInterrupt as error:  # they read and write memory that the caller may free next
                interrupt = error
        if interrupt:
            raise interrupt


class Crew:
    """Of one vector env. Its clones use the same threads."""

    def __init__(self, threads: int, pool: ThreadPoolExecutor | None = None) -> None:
        self.threads, self.pool = threads, pool or ThreadPoolExecutor(threads, "rsb")
        self.latest: Work | None = None

    def send(self, work: Work, woken: threading.Condition) -> None:
        """The other threads do all of it."""
        for _ in range(min(self.threads, len(work.actions))):
            work.helpers.append(self.pool.submit(work.share_in, woken))

    def begin(self, work: Work) -> Work:
        """This thread is to `finish` it, before the envs are used again."""
        self.latest = work
        for _ in range(min(self.threads, len(work.actions)) - 1):
            work.helpers.append(self.pool.submit(work.share_in))
        return work

    def settle(self) -> None:
        """Give up the latest work that was begun, if it is not finished."""
        if self.latest is not None:
            self.latest.abandon()
            self.latest = None
