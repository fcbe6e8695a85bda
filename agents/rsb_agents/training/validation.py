"""Measuring a policy against FSB during training, on roots that are analysed only once."""

from contextlib import suppress

import numpy as np

from rsb.search import Budget, Search, Strategy
from rsb.strategies.heuristics import Fsb
from rsb.support import OutOfTime
from rsb_env import RootCache

from .run_folder import Score


class Validation:
    """Every instance that needs a split counts, and one that is not solved is charged the cap."""

    def __init__(self, cache: RootCache, max_subproblems: int) -> None:
        self.cache, self.cap = cache, max_subproblems
        self._indices = [index for index in range(len(cache)) if cache.roots(index)]
        self._fsb_sizes, self._fsb_solved = self._run(Fsb())

    def score(self, rule: Strategy) -> Score:
        sizes, solved = self._run(rule)
        return Score(float(np.exp(np.log(sizes / self._fsb_sizes).mean())), solved, self._fsb_solved)

    def nearest_below(self, subproblems: int) -> list[int]:
        """The instances, starting with FSB's largest trees that are below this size."""
        sizes = self._fsb_sizes
        order = np.argsort(np.where(sizes < subproblems, -sizes, sizes), kind="stable")
        return [self._indices[place] for place in order]

    def _run(self, rule: Strategy) -> tuple[np.ndarray, float]:
        sizes, solved = [], 0
        for index in self._indices:
            search = Search(self.cache.roots(index), Budget(max_subproblems=self.cap))
            with suppress(OutOfTime):
                search.run(rule)
            solved += search.verdict != "unknown"
            sizes.append(self.cap if search.verdict == "unknown" else search.subproblems)
        return np.array(sizes), solved / len(sizes)
