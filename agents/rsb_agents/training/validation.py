"""Measuring a policy against a baseline during training, on roots that are analysed only once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np

from rsb.memo import using_the_disk
from rsb.search import Budget, Search, Strategy, plan_of, search_from
from rsb.strategies import Fsb, Schedule
from rsb.support import OutOfTime
from rsb_agents.settings import ValidationSettings
from rsb_env import KIND_NAMES, RootCache

from .run_folder import Score

MOVE_KINDS = ("split", "tighten", "cut", "optimise", "rebound", "attack")


class Validation:
    """Subproblems beside FSB's. Every instance that needs a move counts, and an unsolved one is charged the cap."""

    baseline: Strategy = Fsb()
    baseline_name, measure, small_cost = "FSB", "subproblems", 400.0

    def __init__(self, cache: RootCache, cap: float, threads: int = 1) -> None:
        self.cache, self.cap, self._threads = cache, cap, threads
        self._made: list[np.ndarray] = []  # the moves of each kind, in each search of the last run
        self.details: dict[str, float] = {}  # further values to log, of the last score
        self._indices = [index for index in range(len(cache)) if cache.roots(index)]
        self._baseline_costs, self._baseline_solved = self._run(self.baseline)

    def score(self, policy: Strategy) -> Score:
        costs, solved = self._run(policy)
        ratio = np.exp(np.log(costs / self._baseline_costs).mean())
        return Score(float(ratio), float(solved.mean()), float(self._baseline_solved.mean()))

    def small_instances(self) -> list[int]:
        """The instances, starting with the baseline's largest trees that are still small."""
        costs = self._baseline_costs
        order = np.argsort(np.where(costs < min(self.small_cost, self.cap), -costs, costs), kind="stable")
        return [self._indices[place] for place in order]

    def small_budget(self) -> Budget:
        """The policy may take twice as much as the baseline."""
        return Budget(max_subproblems=2 * min(self.small_cost, self.cap))

    def _run(self, strategy: Strategy) -> tuple[np.ndarray, np.ndarray]:
        self._made = []
        with ThreadPoolExecutor(self._threads if plan_of(strategy) else 1) as pool:  # a user's code may keep state
            costs = np.array(
                [cost or np.nan for cost in pool.map(partial(self._cost, strategy=strategy), self._indices)]
            )
        return np.nan_to_num(costs, nan=self.cap), ~np.isnan(costs)

    def _cost(self, index: int, strategy: Strategy) -> float | None:
        search = Search(self.cache.roots(index), Budget(max_subproblems=self.cap))
        with suppress(OutOfTime):
            search.run(strategy)
        return None if search.verdict == "unknown" else search.subproblems


class ProofValidation(Validation):
    """The work of the search beside the schedule's, late attacks and the strategy's own cost included."""

    baseline: Strategy = Schedule()
    baseline_name, measure, small_cost = "schedule", "work", 5e8

    def score(self, policy: Strategy) -> Score:
        score, made = super().score(policy), np.sum(self._made, 0)
        self.details = {f"moves/{kind}": made[KIND_NAMES.index(kind)] / max(made.sum(), 1) for kind in MOVE_KINDS}
        return score

    def small_budget(self) -> Budget:
        return Budget(max_work=2 * min(self.small_cost, self.cap))

    def _cost(self, index: int, strategy: Strategy) -> float | None:
        with using_the_disk():
            verdict = search_from(self.cache.roots(index), strategy, budget := Budget(max_work=self.cap))
        self._made.append(budget.made)
        return budget.work if verdict in ("sat", "unsat") else None


def validation_of(cache: RootCache, settings: ValidationSettings, threads: int) -> Validation:
    if cache.splitting == "moves":
        return ProofValidation(cache, settings.max_work, threads)
    return Validation(cache, settings.max_subproblems, threads)
