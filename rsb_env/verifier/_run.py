"""One whole verification: the root of each region, then its search."""

import math
import time
from dataclasses import dataclass
from typing import Literal

from threadpoolctl import threadpool_limits

from .._deadline import Deadline, OutOfTime
from ..formats._network import Network
from ..formats._property import Property
from ._cases import cases_of
from ._problem import Branching
from ._root import analyse_root
from ._witness import Case, Witness
from ._workers import Tally, search_all

Verdict = Literal["sat", "unsat", "timeout", "unknown"]


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    seconds: float
    branching_seconds: float  # the whole search after the root
    subproblems: int  # two for each split
    lookaheads: int  # children that the branching rule estimated or bounded in order to choose
    witness: Witness | None = None


def solve(
    network: Network,
    prop: Property,
    branching: Branching,
    deadline: Deadline,
    max_subproblems: int | None = None,
    threads: int = 1,
) -> Result:
    """Decide a property. Spending either budget gives `timeout`. `seconds` counts from the deadline's making."""
    tally = Tally(math.inf if max_subproblems is None else max_subproblems)
    witness: Witness | None = None
    verdict: Verdict
    try:
        with threadpool_limits(threads):
            for case in cases_of(network, prop):
                if witness := _solve_case(case, branching, deadline, tally, threads):
                    break
        verdict = "sat" if witness else "unknown" if tally.undecided else "unsat"
    except OutOfTime:
        verdict = "timeout"
    return Result(verdict, deadline.elapsed(), tally.seconds, tally.subproblems, tally.lookaheads, witness)


def _solve_case(case: Case, branching: Branching, deadline: Deadline, tally: Tally, threads: int) -> Witness | None:
    try:
        roots = analyse_root(case, deadline)
    except OverflowError:
        tally.undecided += 1
        return None
    if isinstance(roots, Witness):
        return roots
    start = time.perf_counter()
    try:
        return search_all(roots, branching, deadline, tally, threads)
    finally:
        tally.seconds += time.perf_counter() - start
