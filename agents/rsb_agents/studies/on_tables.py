"""Rules and rewards on the tables of `Tabular-v0`, an instance at a time."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from rsb.instances import Instance
from rsb.jobs import Workers
from rsb.search import Budget, Search, Strategy
from rsb.stepping import load_stepping
from rsb.strategies import FeatureSettings, method_named
from rsb.support import OutOfTime, progress_bar
from rsb.tabular import is_stored
from rsb_agents.evaluation import Row
from rsb_env import Shortlist, Tables, reward_named


class Goal(NamedTuple):
    """What an agent is asked to maximise."""

    reward: str = "subproblems"
    discount: float = 1.0
    divisor: int = 1000
    features: FeatureSettings = FeatureSettings()


SMALLEST = Goal()


def build_tables(instances: Iterable[Instance], workers: Workers) -> None:
    _for_each("Building tables", _build, [instance for instance in instances if not is_stored(instance)], workers)


def rows_on_tables(
    suites: Mapping[str, Sequence[Instance]], methods: Mapping[str, str], cap: int, workers: Workers
) -> list[Row]:
    listed = [(suite, instance) for suite, instances in suites.items() for instance in instances]
    job = partial(_rows, tuple(methods.items()), cap, time.time())
    return [row for rows in _for_each("Evaluating", job, listed, workers) for row in rows]


def optimal_sizes(instances: Sequence[Instance], goals: Iterable[Goal], workers: Workers) -> dict[Goal, np.ndarray]:
    """The mean subproblems [instances] of each goal's optimal policy."""
    sizes = _for_each("Solving", partial(_sizes, distinct := list(dict.fromkeys(goals))), instances, workers)
    return {goal: np.array([own[goal] for own in sizes]) for goal in distinct}


def random_sizes(instances: Sequence[Instance], workers: Workers) -> np.ndarray:
    return np.array(_for_each("Solving", _random_size, instances, workers))


def _for_each(title: str, function: Callable[[Any], Any], jobs: Sequence[Any], workers: Workers) -> list[Any]:
    load_stepping()  # or each worker would compile the kernels
    outcomes = []
    with progress_bar(title, len(jobs), quiet=not jobs) as advance:
        for outcome in workers.map(function, jobs):
            outcomes.append(outcome)
            advance()
    return outcomes


def _build(instance: Instance) -> None:
    Tables([instance]).table(0)


def _rows(methods: tuple[tuple[str, str], ...], cap: int, asked_at: float, listed: tuple[str, Instance]) -> list[Row]:
    (suite, instance), rows = listed, []
    roots = Tables([instance]).roots(0)
    for label, rule in _rules(methods, asked_at).items():
        search = Search(roots, Budget(max_subproblems=cap))
        with suppress(OutOfTime):
            search.run(rule)
        row = Row(suite, instance.name, label, search.verdict if search.finished else "timeout")
        rows.append(row._replace(lookaheads=search.lookaheads, subproblems=search.subproblems))
    return rows


@lru_cache(1)
def _rules(methods: tuple[tuple[str, str], ...], asked_at: float) -> dict[str, Strategy]:
    """With the time in the key, a file that has changed since an earlier call is read again."""
    return {label: method_named(rule) for label, rule in methods}


def _sizes(goals: list[Goal], instance: Instance) -> dict[Goal, float]:
    tables, sizes = Tables([instance]), dict[Goal, float]()
    for kind in dict.fromkeys(goal._replace(discount=1) for goal in goals):
        own = [goal for goal in goals if goal._replace(discount=1) == kind]
        reward, discounts = reward_named(kind.reward, kind.divisor), [goal.discount for goal in own]
        optima = tables.optima(0, reward, discounts, Shortlist(kind.features))
        sizes |= {goal: optimum.subproblems for goal, optimum in zip(own, optima, strict=True)}
    return sizes


def _random_size(instance: Instance) -> float:
    return Tables([instance]).table(0).graph().tree_size()
