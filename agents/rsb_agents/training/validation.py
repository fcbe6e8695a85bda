"""Measuring a policy against a baseline during training, on roots that are analysed only once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
from scipy.stats import t

from rsb.memo import using_the_disk
from rsb.search import Budget, Search, Split, Strategy, Subproblem, plan_of, search_from
from rsb.strategies import Fsb, Schedule
from rsb.support import OutOfTime
from rsb_agents.settings import EnvSettings, ValidationSettings
from rsb_env import KIND_NAMES, RootCache

from .run_folder import Score
from .stored import VALIDATION

MOVE_KINDS = ("split", "tighten", "cut", "optimise", "rebound", "attack", "propagate", "attempt")


class Validation:
    """Subproblems beside FSB's. Every instance that needs a move counts, and an unsolved one is charged the cap."""

    baseline: Strategy = Fsb()
    baseline_name, unit, small_cost = "FSB", "FSB's subproblems", 400.0

    def __init__(self, cache: RootCache, settings: ValidationSettings, threads: int = 1) -> None:
        self.cache, self._threads = cache, threads
        self.cap = settings.max_work if cache.is_for_proofs else settings.max_subproblems
        self._made: list[np.ndarray] = []  # the moves of each kind, in each search of the last run
        self.details: dict[str, float] = {}  # further values to log, of the last score
        self._indices = [index for index in range(len(cache)) if cache.roots(index)]
        self._baseline_costs, self._baseline_solved = self._run(self.baseline)

    def score(self, policy: Strategy) -> Score:
        self._costs, solved = self._run(policy)
        ratio = np.exp(np.log(self._costs / self._baseline_costs).mean())
        return Score(float(ratio), float(solved.mean()), float(self._baseline_solved.mean()))

    def precision(self) -> str:
        """Of the last score. A few instances can be far from the rest of their suite, whatever the seed."""
        count, logs = len(self._costs), np.log(self._costs / self._baseline_costs)
        half = t.ppf(0.975, count - 1) * logs.std(ddof=1) / count**0.5 if count > 1 else np.inf
        return (
            f"±{np.expm1(half):.0%} by {count} instances"
            if half < 5
            else f"by {count} instance{'s' * (count > 1)} alone"
        )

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
    baseline_name, unit, small_cost = "schedule", "schedule's work", 5e8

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


def _best_split(subproblem: Subproblem) -> Split:
    splits = map(Split, subproblem.candidates.id.tolist())
    return min(splits, key=lambda split: sum(child.node.smallest for child in subproblem.probe(split).children))


class TabularValidation(Validation):
    """Subproblems beside the fewest that any rule needs."""

    baseline: Strategy = staticmethod(_best_split)
    baseline_name, unit = "optimum", "the smallest trees' subproblems"

    def __init__(self, cache: RootCache, settings: ValidationSettings, threads: int = 1) -> None:
        super().__init__(cache, settings)  # a search is over sooner than a thread starts
        self._of_fsb = super().score(Fsb()).ratio

    def score(self, policy: Strategy) -> Score:
        score, regret = super().score(policy), (self._costs - self._baseline_costs).mean()
        self.details = {f"{VALIDATION}/regret": regret, f"{VALIDATION}/ratio_of_fsb": self._of_fsb}
        return score

    def _cost(self, index: int, strategy: Strategy) -> float | None:
        return self.cache.roots(index)[0].node.smallest if strategy is _best_split else super()._cost(index, strategy)


def validation_kind(env: EnvSettings) -> type[Validation]:
    return ProofValidation if env.is_proof else TabularValidation if env.is_tabular else Validation
