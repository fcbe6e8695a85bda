"""From rows to a ranked table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rsb.instances import joined_arithmetics
from rsb.support import one_line

from .. import table
from ..results import PASSED, Row, common_version
from ..summary import baseline_among, seed_groups
from .protocol import Protocol
from .statistics import Bootstrap, Estimate

_CHECKED = "*"


class Entry(NamedTuple):
    """One method on a leaderboard. Sums and counts are means over its seeds.

    Attributes:
        method: Its label.
        shipped: Whether its rows came with the package. Its seconds are then those of another machine.
        scores: Its scores, as an array [seeds, instances].
        iqm: The interquartile mean of those, by which methods are ranked.
        improvement: The probability that it beats the baseline on an instance.
        solved: The instances that it solved within the cap.
        work: The whole work of all instances, where an unsolved one counts as the cap.
        seconds: The time of all instances.
        by_group: The mean score on each family, or on each public suite.
        is_metered: Whether all of its own arithmetic counts as work. If not, its score is too high, and is marked.
        is_certified: Whether each of its verdicts has passed `--certify`.
    """

    method: str
    shipped: bool
    scores: np.ndarray
    iqm: Estimate
    improvement: Estimate
    solved: float
    work: float
    seconds: float
    by_group: dict[str, float]
    is_metered: bool
    is_certified: bool


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """Methods by falling score. It prints as the table.

    Attributes:
        title: What was scored.
        entries: One for each method.
        baseline: The method that the probability of improvement is taken to.
        arithmetic: What the verdicts speak of: `exact`, `rounded` or `exact+rounded`.
        verifier_version: The version of the verifier that made all rows.
    """

    title: str
    entries: list[Entry]
    baseline: str
    arithmetic: str
    verifier_version: int
    bootstrap: Bootstrap = field(compare=False)

    @property
    def note(self) -> str:
        note = f"The verdicts are in {self.arithmetic} arithmetic. The verifier's version is {self.verifier_version}."
        if any(entry.is_certified for entry in self.entries):
            note = f"{note} Every verdict of a row marked {_CHECKED} has passed an independent check."
        return note if all(entry.is_metered for entry in self.entries) else f"{note} {table.MEANING_OF_THE_MARK}"

    def cells(self) -> list[list[str]]:
        groups = list(self.entries[0].by_group)
        header = ["method", "rows", "seeds", "IQM", f"P(beats {one_line(self.baseline)})", "solved", "work", "seconds"]
        return [[*header, *map(one_line, groups)]] + [
            [
                one_line(entry.method),
                "shipped" if entry.shipped else "this run",
                str(len(entry.scores)),
                f"{entry.iqm}{table.MARK * (not entry.is_metered)}",
                str(entry.improvement),
                f"{round(entry.solved, 1):g}/{entry.scores.shape[1]}{_CHECKED * entry.is_certified}",
                f"{entry.work:.2e}",
                f"{entry.seconds:.0f}",
                *(f"{entry.by_group[group]:.2f}" for group in groups),
            ]
            for entry in self.entries
        ]

    def __repr__(self) -> str:
        return f"{self.title}\n{table.as_plain_text(self.cells())}\n{self.note}"


def leaderboard_of(
    protocol: Protocol, title: str, own: Sequence[Row], shipped: Sequence[Row], baseline: str | None = None
) -> Leaderboard:
    """Every method needs a row for each instance. A baseline's label means this run's method if there is one."""
    version = common_version([*own, *shipped])
    instances = list(dict.fromkeys((row.suite, row.instance) for row in own or shipped))
    groups = [name.partition("-")[0] if suite == protocol.suite else suite for suite, name in instances]
    bootstrap = Bootstrap(groups, [name.partition("/")[0] for _, name in instances])
    runs = {
        (method, is_shipped): [[by_key[(*instance, seed)] for instance in instances] for seed in seeds]
        for rows, is_shipped in ((own, False), (shipped, True))
        for by_key in [{row[:3]: row for row in rows}]
        for method, seeds in seed_groups(rows).items()
    }
    scores = {key: np.array([list(map(protocol.score, rows)) for rows in seeds]) for key, seeds in runs.items()}
    baseline = baseline_among([method for method, _ in runs], baseline or protocol.baseline)
    other = scores.get((baseline, False), scores.get((baseline, True)))
    assert other is not None

    def entry(key: tuple[str, bool]) -> Entry:
        own, rows = scores[key], [row for seed in runs[key] for row in seed]
        work = sum(
            (row.work or 0) + (row.root_work or 0) if score else protocol.max_work
            for row, score in zip(rows, own.flat, strict=True)
        )
        improvement = Estimate(0.5, 0.5, 0.5) if own is other else bootstrap.probability_of_improvement(own, other)
        sums = (float(total / len(own)) for total in ((own > 0).sum(), work, sum(row.seconds for row in rows)))
        by_group = {group: float(own[:, np.equal(groups, group)].mean()) for group in dict.fromkeys(groups)}
        marks = not any(row.thinking for row in rows), {row.certified for row in rows if row.is_decided} == {PASSED}
        return Entry(*key, own, bootstrap.interquartile_mean(own), improvement, *sums, by_group, *marks)  # type: ignore[call-arg, arg-type]

    entries = sorted(map(entry, runs), key=lambda one: (-one.iqm.value, -one.scores.mean()))
    arithmetic = joined_arithmetics(row.arithmetic for row in (*own, *shipped))
    return Leaderboard(title, entries, baseline, arithmetic, version, bootstrap)
