"""Hard conditions for the studies of the method's parts."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from rsb import Candidates
from rsb.instances import Instance
from rsb.search import Budget, Search
from rsb.strategies import Upb
from rsb.support import OutOfTime
from rsb_env import RootCache, Tables, Tree


def polarity(candidates: Candidates) -> np.ndarray:
    """The weakest of the published heuristics."""
    return candidates.upper * candidates.lower / (candidates.lower - candidates.upper)


@cache
def unbalanced_tabular() -> Sequence[Instance]:
    return _most_unbalanced(Tables("tabular-train"))


@cache
def unbalanced_small() -> Sequence[Instance]:
    return _most_unbalanced(RootCache("small-train"))


def _most_unbalanced(suite: RootCache) -> Sequence[Instance]:
    """A third of the suite."""
    order = np.argsort([-imbalance(suite, index) for index in range(len(suite))], kind="stable")
    return [suite.instances[index] for index in sorted(order[: len(suite) // 3])]


def imbalance(suite: RootCache, index: int) -> float:
    """By how much the leaves under two siblings differ in UPB's trees, as a share of both. Zero if they are large."""
    search, tree = Search(roots := suite.roots(index), Budget(max_subproblems=1000)), Tree(roots)
    search.watchers = (tree.grow,)
    with suppress(OutOfTime):
        search.run(Upb())
    first, second = np.reshape([leaves for _, leaves in tree.spans()[len(roots) :]], (-1, 2)).T
    return np.abs(first - second).sum() / (first + second).sum() if search.finished and len(first) else 0.0
