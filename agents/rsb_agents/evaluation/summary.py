"""From rows to the table that compares methods."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from rsb.instances import joined_arithmetics
from rsb.support import InputError

from .ratios import Ratio, paired_ratio
from .results import Row, common_version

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
    search_ratio: Ratio  # of the time after the root
    work: float  # of the search, summed as the subproblems are; NaN, like its ratios, if a row has none
    work_ratio: Ratio
    whole_work_ratio: Ratio  # with the root's
    arithmetic: str  # `exact+rounded` where the instances differ in it
    is_metered: bool = True  # all of the method's own arithmetic counts as work


class Costs:
    """The rows of one suite as arrays [methods, instances]."""

    def __init__(self, rows: Sequence[Row], max_subproblems: int | None, max_work: float | None = None) -> None:
        frame = pd.DataFrame(rows).astype({"work": float, "root_work": float})
        table = frame.pivot(index="method", columns=["suite", "instance"])
        self._caps_subproblems, self._caps_work = max_subproblems is not None, max_work is not None
        self.arithmetic = joined_arithmetics(row.arithmetic for row in rows)
        self._unmetered = {row.method for row in rows if row.thinking}
        self.solved = table["verdict"].isin(["sat", "unsat"])
        failed = table["verdict"] == "error"  # a method must not gain by failing early
        self.seconds, self.search_seconds, self.subproblems, self.lookaheads, self.work, self.root_work = (
            table[name].mask(failed, table[name].max(), axis=1)
            for name in ("seconds", "branching_seconds", "subproblems", "lookaheads", "work", "root_work")
        )
        if max_subproblems is not None:
            self.subproblems = self.subproblems.where(self.solved, max_subproblems)
        if max_work is not None:
            self.work = self.work.where(self.solved, max_work)

    def under_the_cap(self) -> pd.DataFrame:
        """The whole work if that is capped, or else the subproblems, of the instances that the ratio of it covers."""
        if self._caps_work:
            return (self.work + self.root_work).loc[:, self.solved.any()].clip(1)
        return self.subproblems.loc[:, self.solved.any() & (self.subproblems.max() > 0)].clip(1)

    def line(self, suite: str, name: str, seeds: list[str], baseline: list[str]) -> Line:
        """Sum up the methods `seeds` under one name."""
        counted = self.solved.any().to_numpy()
        # Where one budget cut a run short, its other costs say only how fast its method is.
        by_both = self.solved.loc[[*seeds, *baseline]].all().to_numpy()
        comparable = counted if self._caps_subproblems else by_both
        worked = counted if self._caps_work else by_both
        timed = by_both if self._caps_subproblems or self._caps_work else counted
        searched = (self.subproblems.max() > 0).to_numpy()
        moved = (self.work != 0).any().to_numpy()  # not every move makes subproblems

        def total(costs: pd.DataFrame) -> float:
            return float(costs.loc[seeds].to_numpy(float)[:, counted].sum() / len(seeds))

        def ratio(costs: pd.DataFrame, chosen: np.ndarray, least: float) -> Ratio:
            return paired_ratio(*(costs.loc[side].to_numpy(float)[:, chosen].clip(least) for side in (seeds, baseline)))

        sums = map(total, (self.seconds, self.subproblems, self.lookaheads))
        ratios = (
            ratio(self.subproblems, comparable & searched, 1),
            ratio(self.seconds, timed, _SHORTEST_TIME),
            ratio(self.search_seconds, timed & searched, _SHORTEST_TIME),
        )
        work = total(self.work), ratio(self.work, worked & moved, 1), ratio(self.work + self.root_work, worked, 1)
        last = self.arithmetic, self._unmetered.isdisjoint(seeds)
        return Line(suite, name, total(self.solved), len(counted), *sums, *ratios, *work, *last)  # type: ignore[call-arg, arg-type]


def baseline_among(methods: Sequence[str], wanted: str | None = None) -> str:
    """A method's label, or the name that several seeds share."""
    methods = list(dict.fromkeys([*map(group_of, methods), *methods]))
    if wanted is None:
        return BASELINE if BASELINE in methods else methods[0]
    for name in wanted, wanted.lower():
        if name in methods:
            return name
    raise InputError(f"the baseline {wanted} is none of the methods {', '.join(methods)}")


def group_of(method: str) -> str:
    return re.sub(r"(?<=.)#\d+$", "", method)


def seed_groups(rows: Sequence[Row]) -> dict[str, list[str]]:
    """Methods labelled `NAME#1`, `NAME#2` and so on are the seeds of one."""
    groups: dict[str, list[str]] = {}
    for method in dict.fromkeys(row.method for row in rows):
        groups.setdefault(group_of(method), []).append(method)
    return groups


def summarise(
    rows: Sequence[Row],
    max_subproblems: int | None,
    groups: dict[str, list[str]] | None = None,
    baseline: str | None = None,
    max_work: float | None = None,
) -> list[Line]:
    """A line for each suite and method. `groups` names sets of methods that differ only in their seed."""
    common_version(rows)
    groups, baseline = groups or seed_groups(rows), baseline or baseline_among([row.method for row in rows])
    suites = [
        (suite, [row for row in rows if row.suite == suite]) for suite in dict.fromkeys(row.suite for row in rows)
    ]
    lines = []
    for suite, own in [*suites, (ALL_SUITES, list(rows))] if len(suites) > 1 else suites:
        costs = Costs(own, max_subproblems, max_work)
        lines += [costs.line(suite, name, seeds, groups.get(baseline, [baseline])) for name, seeds in groups.items()]
    return lines


def by_verdict(rows: Sequence[Row]) -> list[Row]:
    """The rows of solved instances, with the verdict that some method found in place of the suite."""
    found = {row[:2]: row.verdict for row in rows if row.verdict in ("sat", "unsat")}
    kept = [row._replace(suite=found[row[:2]], instance=repr(row[:2])) for row in rows if row[:2] in found]
    return sorted(kept, key=lambda row: row.suite, reverse=True)


def contradictions(rows: Sequence[Row]) -> list[str]:
    """The instances that one method calls sat and another unsat."""
    sat = {(row.suite, row.instance) for row in rows if row.found == "sat"}
    return list(
        dict.fromkeys(row.instance for row in rows if row.found == "unsat" and (row.suite, row.instance) in sat)
    )
