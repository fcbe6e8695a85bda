"""Measuring a policy against a baseline during training, on roots that are analysed only once."""

from collections import Counter
from contextlib import suppress

import numpy as np

from rsb.search import Budget, Move, Search, Strategy, Subproblem, search_from
from rsb.strategies import Fsb, Schedule
from rsb.support import OutOfTime
from rsb_agents.settings import ValidationSettings
from rsb_env import RootCache

from .run_folder import Score

MOVE_KINDS = ("split", "tighten", "cut", "optimise", "rebound", "attack")


class Validation:
    """Subproblems beside FSB's. Every instance that needs a move counts, and an unsolved one is charged the cap."""

    baseline: Strategy = Fsb()
    baseline_name, measure, small_cost = "FSB", "subproblems", 400.0

    def __init__(self, cache: RootCache, cap: float) -> None:
        self.cache, self.cap = cache, cap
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
        costs = np.array([self._cost(index, strategy) or np.nan for index in self._indices])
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
        asked = Counter[str]()

        def counted(subproblem: Subproblem) -> Move:
            move = policy(subproblem)
            asked[type(move).__name__.lower()] += 1
            return move

        score = super().score(counted)
        self.details = {f"moves/{kind}": asked[kind] / asked.total() for kind in MOVE_KINDS}
        return score

    def small_budget(self) -> Budget:
        return Budget(max_work=2 * min(self.small_cost, self.cap))

    def _cost(self, index: int, strategy: Strategy) -> float | None:
        verdict = search_from(self.cache.roots(index), strategy, budget := Budget(max_work=self.cap))
        return budget.work if verdict in ("sat", "unsat") else None


def validation_of(cache: RootCache, settings: ValidationSettings) -> Validation:
    if cache.splitting == "moves":
        return ProofValidation(cache, settings.max_work)
    return Validation(cache, settings.max_subproblems)
