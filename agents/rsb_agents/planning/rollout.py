"""A search that is made only as far as it is asked about."""

import math
from bisect import bisect_left

from rsb.search import Progress, Search, Strategy, Subproblem, past_the_opening, progress_of

_FIRST_PAUSE, _PAUSE_GROWTH = 4e6, 1.3  # of the work at which its progress is noted
_FIRST_FORECAST = 3e8  # of work; a shorter search may still be in its first dive
_HOPE, _LEAST_HOPE = 0.2, 1 / 12  # on curves a tree is so deep that these often forecast too much


class Rollout:
    def __init__(self, root: Subproblem, strategy: Strategy) -> None:
        self._search, self._strategy, self._goals = Search([past_the_opening(root)]), strategy, root.goals
        self._works, self._progress = [0], [progress_of(self._search, root.goals)]

    @property
    def work(self) -> int:
        """So far."""
        return self._search.work

    @property
    def verdict(self) -> str:
        return self._search.verdict

    @property
    def least(self) -> float:
        """The work that the whole search will most likely need at least, by how little it has closed."""
        share = (32 * max(self._progress[-1].closed, 0) / self._goals) ** _HOPE
        return self.work / min(max(share, _LEAST_HOPE), 1) if self.work > _FIRST_FORECAST else self.work

    def needs(self, limit: float, gives_up: bool = False) -> float:
        """The work of the whole search, or infinity beyond the limit. It may give up once `least` is beyond that."""
        search = self._search
        while not search.finished and (self.least if gives_up else self.work) < limit:
            search.pause_at_work = math.ceil(min(max(_PAUSE_GROWTH * search.work, _FIRST_PAUSE), limit))
            search.run(self._strategy, lambda: search.work < search.pause_at_work)
            self._works.append(search.work)
            self._progress.append(progress_of(search, self._goals))
        return math.inf if self.verdict == "unknown" else search.work

    def progress_at(self, work: float) -> Progress:
        """At a pause near that work, or the last so far. A far later one could betray that the search is to end."""
        place = min(bisect_left(self._works, work), len(self._works) - 1)
        return self._progress[place - (self._works[place] > 1.1 * work or not self._progress[place].waiting)]
