"""From rows to the table that compares methods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .ratios import Ratio, paired_ratio
from .results import Row

BASELINE = "fsb"
ALL_SUITES = "all"
_SHORTEST_TIME = 1e-4


class Line(NamedTuple):
    suite: str
    method: str
    solved: float  # a mean, where the method stands for several seeds
    instances: int
    seconds: float  # this and the next two are sums over the instances that some method solved
    subproblems: float
    lookaheads: float
    subproblem_ratio: Ratio  # to the baseline
    time_ratio: Ratio


class Costs:
    """The rows of one suite as arrays [methods, instances]."""

    def __init__(self, rows: Sequence[Row], max_subproblems: int | None) -> None:
        table = pd.DataFrame(rows).pivot(index="method", columns=["suite", "instance"])
        self._capped = max_subproblems is not None
        self.solved = table["verdict"].isin(["sat", "unsat"])
        failed = table["verdict"] == "error"  # a method must not gain by failing early
        self.seconds, self.subproblems, self.lookaheads = (
            table[name].mask(failed, table[name].max(), axis=1) for name in ("seconds", "subproblems", "lookaheads")
        )
        if max_subproblems is not None:
            self.subproblems = self.subproblems.where(self.solved, max_subproblems)

    def line(self, suite: str, name: str, seeds: list[str], baseline: str) -> Line:
        """Sum up the methods `seeds` under one name."""
        counted = self.solved.any().to_numpy()
        # With no cap, the count of an unsolved run says only how fast its method is.
        comparable = counted if self._capped else self.solved.loc[[*seeds, baseline]].all().to_numpy()
        comparable = comparable & (self.subproblems.max() > 0).to_numpy()

        def total(costs: pd.DataFrame) -> float:
            return float(costs.loc[seeds].to_numpy()[:, counted].sum() / len(seeds))

        def ratio(costs: pd.DataFrame, chosen: np.ndarray, least: float) -> Ratio:
            values = costs.loc[[*seeds, baseline]].to_numpy(float)[:, chosen].clip(least)
            return paired_ratio(values[:-1], values[-1])

        sums = map(total, (self.seconds, self.subproblems, self.lookaheads))
        ratios = ratio(self.subproblems, comparable, 1), ratio(self.seconds, counted, _SHORTEST_TIME)
        return Line(suite, name, total(self.solved), len(counted), *sums, *ratios)  # type: ignore[call-arg, arg-type]


def baseline_of(rows: Sequence[Row]) -> str:
    return BASELINE if any(row.method == BASELINE for row in rows) else rows[0].method


def summarise(
    rows: Sequence[Row], max_subproblems: int | None, groups: dict[str, list[str]] | None = None
) -> list[Line]:
    """A line for each suite and method. `groups` names sets of methods that differ only in their seed."""
    groups, baseline = groups or {row.method: [row.method] for row in rows}, baseline_of(rows)
    suites = [
        (suite, [row for row in rows if row.suite == suite]) for suite in dict.fromkeys(row.suite for row in rows)
    ]
    lines = []
    for suite, own in [*suites, (ALL_SUITES, list(rows))] if len(suites) > 1 else suites:
        costs = Costs(own, max_subproblems)
        lines += [costs.line(suite, name, seeds, baseline) for name, seeds in groups.items()]
    return lines


def contradictions(rows: Sequence[Row]) -> list[str]:
    """The instances that one method calls sat and another unsat."""
    sat = {(row.suite, row.instance) for row in rows if row.verdict == "sat"}
    return list(
        dict.fromkeys(row.instance for row in rows if row.verdict == "unsat" and (row.suite, row.instance) in sat)
    )
