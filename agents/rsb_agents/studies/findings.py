"""From a study's rows to its table."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rsb.support import one_line
from rsb_agents.evaluation import ALL_SUITES, Costs, Ratio, Row
from rsb_agents.settings import Settings

from .intervals import LEAST_TOLD, LEVEL, SEQUENTIAL_LEVEL, interval, least_width, verdict, width
from .on_tables import SMALLEST, Goal
from .study import Study

Optima = Mapping[Goal, Mapping[tuple[str, str], float]]  # the subproblems of optimal policies, by suite and instance


class Comparison(NamedTuple):
    ratio: Ratio
    verdict: str
    width: float  # infinite if most pairs of runs are equal only by the cap
    least_width: float


class Finding(NamedTuple):
    """Of one variant, or of the baseline, on one suite."""

    suite: str
    name: str
    solved: str
    seconds: float
    to_baseline: Comparison
    to_first: Comparison
    seeds: list[float]  # each one's ratio to the baseline
    to_smallest: Ratio | None = None  # on tables, where it is the product of the next two
    of_reward: float = math.nan
    of_learner: float = math.nan


def label(variant: str, seed: int) -> str:
    return f"{variant}, seed {seed}"


def goal_of(settings: Settings) -> Goal:
    env, agent = settings.env, settings.agent
    discount = agent.discount * (agent.successor_masks == "continuation")  # the other masks leave only the reward
    return Goal(env.reward, discount, env.reward_divisor, env.features)


def findings_of(study: Study, rows: Sequence[Row], optima: Optima) -> list[Finding]:
    """For each suite the baseline's, and then each variant's. The last are of all suites together."""
    suites = [
        (suite, [row for row in rows if row.suite == suite]) for suite in dict.fromkeys(row.suite for row in rows)
    ]
    suites += [(ALL_SUITES, list(rows))] * (len(suites) > 1)
    return [finding for suite, own in suites for finding in _on_suite(study, suite, own, optima)]


def _on_suite(study: Study, suite: str, rows: Sequence[Row], optima: Optima) -> list[Finding]:
    budget, level, found = study.budget, SEQUENTIAL_LEVEL if study.until else LEVEL, []
    costs = Costs(rows, budget.max_subproblems, budget.max_work)
    capped = costs.under_the_cap()
    best = {goal: np.log([sizes[key] for key in capped.columns]) for goal, sizes in optima.items()}
    groups: list[tuple[str, list[str], Goal | None]] = [(budget.baseline, [budget.baseline] * len(study.seeds), None)]
    groups += [
        (name, [label(name, run.seed) for run in runs], goal_of(runs[0])) for name, runs in study.variants.items()
    ]
    logs = [np.log(capped.loc[labels].to_numpy(float)) for _, labels, _ in groups]
    solves = [costs.solved.loc[labels, capped.columns].to_numpy(bool) for _, labels, _ in groups]

    def compared(own: int, other: int) -> Comparison:
        ratio = interval(differences := logs[own] - logs[other], level)
        told = float((solves[own] | solves[other]).sum() / max(differences.size, 1))
        reached = width(ratio) if told >= LEAST_TOLD else math.inf
        return Comparison(ratio, verdict(ratio, study.equal_within, told), reached, least_width(differences))

    for place, ((name, labels, goal), own) in enumerate(zip(groups, logs, strict=True)):
        solved = f"{round(costs.solved.loc[labels].sum(axis=1).mean(), 1):g}/{costs.solved.shape[1]}"
        seeds: list[float] = np.exp((own - logs[0]).mean(1)).tolist() if goal and own.size else []
        seconds = costs.seconds.loc[labels].sum(axis=1).mean()
        finding = Finding(suite, name, solved, seconds, compared(place, 0), compared(place, 1), seeds)
        if best and own.size:
            finding = finding._replace(to_smallest=(whole := interval(own - best[SMALLEST], level)))
            if goal:
                of_reward = math.exp((best[goal] - best[SMALLEST]).mean())
                finding = finding._replace(of_reward=of_reward, of_learner=whole.mean / of_reward)
        found.append(finding)
    return found


def widest(study: Study, findings: Sequence[Finding]) -> Comparison:
    """Of the intervals on all suites together: to the first variant, or to the baseline if there is no other."""
    first, *others = findings[-len(study.variants) :]
    return max((one.to_first for one in others), key=lambda one: one.width, default=first.to_baseline)


def cells_of(study: Study, findings: Sequence[Finding]) -> list[list[str]]:
    """The header, then a row for each finding. The last column has the seeds."""
    budget, first, group = study.budget, one_line(next(iter(study.variants))), len(study.variants) + 1
    header = [
        "suite",
        "variant",
        "solved",
        f"{budget.measure} / {budget.baseline}",
        "which is",
        f"/ {first}",
        "which is",
    ]
    header += ["/ smallest", "reward's share", "learner's share"] if budget.tables else ["seconds"]
    table = [[*header, f"seeds {' '.join(map(str, study.seeds))}, / {budget.baseline}"]]
    for place, one in enumerate(findings):
        row = [one_line(one.suite), one_line(one.name), one.solved]
        for own, other in enumerate((one.to_baseline, one.to_first)):
            row += ["1", "-"] if place % group == own else [_shown(other.ratio), other.verdict]
        shares = map(_figure, (one.of_reward, one.of_learner))
        row += [_shown(one.to_smallest), *shares] if budget.tables else [f"{one.seconds:.1f}"]
        table.append([*row, " ".join(map(_figure, one.seeds)) or "-"])
    return table


def legend_of(study: Study) -> list[str]:
    budget, seeds = study.budget, len(study.seeds)
    cap = f"{budget.max_work:g} on its search's work" if budget.max_work else f"{budget.max_subproblems:,} subproblems"
    lines = [
        f"Ratios are geometric means over {seeds} seed{'s' * (seeds > 1)} and the instances that some run solved.",
        "Each 95% interval counts the variation of both, and stands alone."
        if seeds > 1
        else "An interval needs two seeds.",
        f"An unsolved run is charged the cap of {cap}.",
    ]
    if budget.tables:
        lines.append(
            "The reward's share is its optimal policy's subproblems over the fewest, "
            "and the learner's is the agent's over that policy's."
        )
    return lines


def _figure(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def _shown(ratio: Ratio | None) -> str:
    if ratio is None or math.isnan(ratio.low):
        return _figure(ratio.mean if ratio else math.nan)
    return f"{ratio.mean:.3f} ({ratio.low:.3f}-{ratio.high:.3f})"
