"""One whole verification: the root of each region, then its search."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from threadpoolctl import ThreadpoolController

from rsb.attack import attack, by_replays
from rsb.bounds import refuse_if_foreseen_too_large
from rsb.certificates import mark, rewind, unnoted
from rsb.compiled import work_done
from rsb.formats import Arithmetic, Case, Network, Property, Witness, cases_of
from rsb.support import Deadline, OutOfTime

from . import certifying, reasons
from .branching_rule import opening_of
from .budget import Budget
from .close_calls import MOST_TIGHTENINGS, CloseCall, close_call_at, tightened, without_rounding
from .late_attacks import LateAttacks
from .openings import Opening
from .problem import Strategy, Subproblem
from .questions import Rules, Splitting
from .root import roots_of
from .screening import MANY_BOXES, has_few_inputs, screened
from .team import Team

Verdict = Literal["sat", "unsat", "timeout", "unknown"]

_thread_pools = cache(ThreadpoolController)  # finding them takes as long as an easy instance


@dataclass(frozen=True)
class Result:
    """What one verification found, and what it cost.

    Attributes:
        verdict: `unsat` if the property holds, `sat` if a counterexample was found, `timeout` if a limit was reached,
            and `unknown` if the search ended with a part that it could not settle.
        seconds: The time from the opening of the files to the verdict.
        branching_seconds: The part of that time which the search took, after the root.
        subproblems: The subproblems that the search bounded, two for each split.
        lookaheads: The children that the strategy estimated or bounded in order to choose.
        witness: The counterexample, for `sat`. For a VNN-LIB 2.0 query it is an `Assignment`.
        work: The work of the search, the strategy's own included.
        root_work: The work before the strategy is first asked: the cheapest bounds, and any fixed opening.
        tightened: The ends of intervals that moves narrowed.
        cuts: The cuts that moves added.
        reason: Why the verdict is `unknown`, in one sentence. It is None for any other verdict.
        arithmetic: What the verdict speaks of: `rounded` for the network as it runs, or `exact` for real numbers.
    """

    verdict: Verdict
    seconds: float
    branching_seconds: float
    subproblems: int
    lookaheads: int
    witness: Witness | None = None
    work: int = 0
    root_work: int = 0
    tightened: int = 0
    cuts: int = 0
    reason: str | None = None
    arithmetic: Arithmetic = "rounded"


@dataclass
class _Tally:
    """What the budget does not count."""

    lookaheads: int = 0
    undecided: int = 0
    seconds: float = 0.0
    root_work: int = 0
    tightened: int = 0
    cuts: int = 0
    close_call: CloseCall | None = None  # that ended all hope of a proof


class _Root(NamedTuple):
    found: Witness | list[Subproblem] | None  # None if it was cut short
    seconds: float
    work: int


class Verification:
    """One instance. Where several strategies run on it, `share_roots` makes each root once and charges it to all."""

    def __init__(
        self,
        network: Network,
        prop: Property,
        splitting: Splitting = "auto",
        threads: int = 1,
        torch_device: str | None = None,
        share_roots: bool = False,
    ) -> None:
        self._cases, self._arithmetic = cases_of(network, prop), network.arithmetic
        for case in self._cases[:1]:  # before any attack
            refuse_if_foreseen_too_large(case.network, case.region)
        # On such boxes the search tries points of its own, and the root's attacks would take most of the time.
        self._is_many = len(self._cases) >= MANY_BOXES and all(map(has_few_inputs, self._cases))
        self._rules = Rules(splitting, threads, torch_device, attacks=not self._is_many)
        self._share_roots = share_roots
        self._roots: dict[tuple[Case, Opening | None], _Root] = {}

    def run(
        self, strategy: Strategy, deadline: Deadline, max_subproblems: int | None = None, max_work: float | None = None
    ) -> Result:
        """Reaching any limit gives `timeout`. `seconds` counts from the deadline's making."""
        limits = (math.inf if limit is None else limit for limit in (max_subproblems, max_work))
        budget, tally = Budget(deadline, *limits), _Tally()
        witness: Witness | None = None
        verdict: Verdict
        try:
            with _thread_pools().limit(limits=1):  # sums keep their order, and our own threads keep their cores
                witness = self._find_witness(strategy, budget, tally)
            verdict = "sat" if witness else "unknown" if tally.undecided or tally.close_call else "unsat"
        except OutOfTime:
            verdict = "timeout"
        counts = tally.lookaheads, witness, budget.work, tally.root_work, tally.tightened, tally.cuts
        if tally.close_call:
            budget.reason = reasons.of_close_call(*tally.close_call, holds_exactly=not tally.undecided)
        reason = budget.reason if verdict == "unknown" else None
        return Result(verdict, deadline.elapsed(), tally.seconds, budget.subproblems, *counts, reason, self._arithmetic)

    def _find_witness(self, strategy: Strategy, budget: Budget, tally: _Tally) -> Witness | None:
        before = work_done()
        try:
            cases = self._first_look(budget.deadline)
        finally:
            tally.root_work += work_done() - before
        if isinstance(cases, Witness):
            return cases
        for case in cases:
            try:
                if witness := self._decide(case, strategy, budget, tally):
                    return witness
            except OverflowError as error:
                tally.undecided += 1
                budget.reason = reasons.of_overflow(error)
        return None

    def _decide(self, case: Case, strategy: Strategy, budget: Budget, tally: _Tally) -> Witness | None:
        """Where the allowance for rounding stops the search, it starts again with a smaller one."""
        if tally.close_call:  # only a counterexample can still change the verdict
            return self._look_without_rounding(case, strategy, budget, tally)
        waiting, tightenings, deadline = [(case, certifying.note_region(case))], 0, budget.deadline
        while waiting:
            undecided, budget.close_call = tally.undecided, None
            (part, label), before = waiting.pop(), mark()
            certifying.turn_to(label)
            if witness := self._prove(part, strategy, budget, tally):
                return witness
            if (point := budget.close_call) is None:
                continue
            tally.undecided, budget.close_call = undecided, None
            call = close_call_at(part, point, deadline)
            parts = tightened(part) if call.margin > call.allowance and tightenings < MOST_TIGHTENINGS else []
            if not (tightenings and parts) and (witness := by_replays(case, point[None], deadline).witness):
                return witness
            if not parts:  # no proof can follow, but a counterexample may
                witness = self._look_without_rounding(case, strategy, budget, tally)
                tally.close_call = call
                return witness
            rewind(before)
            waiting += zip(parts, certifying.note_halves(label, parts), strict=True)
            tightenings += 1
        return None

    @unnoted()
    def _look_without_rounding(self, case: Case, strategy: Strategy, budget: Budget, tally: _Tally) -> Witness | None:
        return self._prove(without_rounding(case), strategy, budget, tally)

    def _prove(self, case: Case, strategy: Strategy, budget: Budget, tally: _Tally) -> Witness | None:
        found = self._root(case, opening_of(strategy), budget.deadline, tally)
        if isinstance(found, Witness):
            return found
        return self._search(found[0].problem.case, found, strategy, budget, tally) if found else None

    def _first_look(self, deadline: Deadline) -> Witness | list[Case]:
        """A hard region must not hide an easy counterexample in a later one. Returns the cases that are left."""
        is_screened = self._is_many and not self._cases[0].network.is_literal  # it leaves no multipliers
        cases = screened(self._cases, deadline) if is_screened else self._cases
        if isinstance(cases, Witness):
            return cases
        later = cases if self._is_many else cases[1:]
        return next(filter(None, (attack(case, case.region.goals, 0, deadline, seed=1) for case in later)), cases)

    def _root(
        self, case: Case, opening: Opening | None, deadline: Deadline, tally: _Tally
    ) -> Witness | list[Subproblem]:
        found, seconds, work = self._roots.get((case, opening), (None, -math.inf, 0))
        if seconds >= deadline.remaining():
            tally.root_work += work
            deadline.charge(deadline.remaining())
            raise OutOfTime
        if found is not None:
            tally.root_work += work
            deadline.charge(seconds)
            return found
        start, before = deadline.elapsed(), work_done()
        try:
            found = roots_of(case, opening, deadline, self._rules)
        finally:
            tally.root_work += (work := work_done() - before)
            if self._share_roots:
                self._roots[case, opening] = _Root(found, deadline.elapsed() - start, work)
        return found

    def _search(
        self, case: Case, roots: list[Subproblem], strategy: Strategy, budget: Budget, tally: _Tally
    ) -> Witness | None:
        team = Team(strategy, budget, LateAttacks(case, roots, budget.deadline), self._rules.threads)
        start = budget.deadline.elapsed()
        try:
            return team.run(roots)
        finally:
            tally.seconds += budget.deadline.elapsed() - start
            tally.lookaheads += sum(search.lookaheads for search in team.searches)
            tally.tightened += team.tightened
            tally.cuts += team.cuts
            tally.undecided += sum(search.undecided for search in team.searches)


def search_from(roots: list[Subproblem], strategy: Strategy, budget: Budget) -> Verdict:
    """What a verification does after its root stage, late attacks included, on one thread."""
    undecided = False
    for case in dict.fromkeys(root.problem.case for root in roots):
        own = [root for root in roots if root.problem.case is case]
        team = Team(strategy, budget, LateAttacks(case, own, budget.deadline), 1)
        try:
            if team.run(own):
                return "sat"
        except OutOfTime:
            return "timeout"
        undecided |= any(search.undecided for search in team.searches)
        if budget.close_call is not None:
            return "unknown"
    return "unknown" if undecided else "unsat"
