"""One whole verification: the root of each region, then its search."""

import math
import time
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from threadpoolctl import ThreadpoolController

from rsb.attack import attack
from rsb.formats import Case, Network, Property, Witness, cases_of
from rsb.support import Deadline, OutOfTime

from .late_attacks import LateAttacks
from .neuron_problem import NeuronProblem
from .problem import Branching, Subproblem
from .root import Splitting, analyse_root
from .workers import Tally, search_all

Verdict = Literal["sat", "unsat", "timeout", "unknown"]

_thread_pools = cache(ThreadpoolController)  # finding them takes as long as an easy instance


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    seconds: float
    branching_seconds: float  # the whole search after the root
    subproblems: int  # two for each split
    lookaheads: int  # children that the branching rule estimated or bounded in order to choose
    witness: Witness | None = None


class Verification:
    """One instance. Where several rules are run on it, `share_roots` has each root made once and charged to all."""

    def __init__(
        self,
        network: Network,
        prop: Property,
        splitting: Splitting = "auto",
        threads: int = 1,
        torch_device: str | None = None,
        share_roots: bool = False,
    ) -> None:
        self._cases = cases_of(network, prop)
        self._splitting, self._threads, self._torch_device = splitting, threads, torch_device
        self._share_roots = share_roots
        self._roots: dict[Case, tuple[Witness | list[Subproblem] | None, float]] = {}

    def run(self, branching: Branching, deadline: Deadline, max_subproblems: int | None = None) -> Result:
        """Spending either budget gives `timeout`. `seconds` counts from the deadline's making."""
        tally = Tally(math.inf if max_subproblems is None else max_subproblems)
        witness: Witness | None = None
        verdict: Verdict
        try:
            with _thread_pools().limit(limits=1):  # sums keep their order, and our own threads keep their cores
                witness = self._find_witness(branching, deadline, tally)
            verdict = "sat" if witness else "unknown" if tally.undecided else "unsat"
        except OutOfTime:
            verdict = "timeout"
        return Result(verdict, deadline.elapsed(), tally.seconds, tally.subproblems, tally.lookaheads, witness)

    def _find_witness(self, branching: Branching, deadline: Deadline, tally: Tally) -> Witness | None:
        for case in self._cases[1:]:  # a hard region must not hide an easy counterexample in a later one
            if witness := attack(case, case.region.goals, 0, deadline, seed=1):
                return witness
        for case in self._cases:
            try:
                found = self._root(case, deadline)
                if (
                    witness := found
                    if isinstance(found, Witness)
                    else self._search(case, found, branching, deadline, tally)
                ):
                    return witness
            except OverflowError:
                tally.undecided += 1
        return None

    def _root(self, case: Case, deadline: Deadline) -> Witness | list[Subproblem]:
        found, seconds = self._roots.get(case, (None, -math.inf))
        if seconds >= deadline.remaining():
            deadline.charge(deadline.remaining())
            raise OutOfTime
        if found is not None:
            deadline.charge(seconds)
        else:
            start = time.perf_counter()
            try:
                found = analyse_root(case, deadline, self._splitting, self._threads)
            finally:
                if self._share_roots:
                    self._roots[case] = found, time.perf_counter() - start
        return found if isinstance(found, Witness) else [replace(root) for root in found]

    def _search(
        self, case: Case, roots: list[Subproblem], branching: Branching, deadline: Deadline, tally: Tally
    ) -> Witness | None:
        if not roots:
            return None
        attacks, start = LateAttacks(case, roots, deadline), time.perf_counter()
        try:
            if self._torch_device and isinstance(roots[0].problem, NeuronProblem):
                from .batched_search import search_in_batches  # torch takes seconds to load

                return search_in_batches(roots, branching, deadline, tally, attacks, self._torch_device)
            return search_all(roots, branching, deadline, tally, attacks, self._threads)
        finally:
            tally.seconds += time.perf_counter() - start
