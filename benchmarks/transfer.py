"""How well the learned strategy's recipe does on a family that it never trained on. No public data take part.

`families` leaves out each family in turn. `curves` leaves out one, and varies the networks and the steps.
"""

import argparse
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from learned import PROTOCOL, line, ratios_of, table_of
from matplotlib.figure import Figure
from pandas import DataFrame

import rsb_agents
from rsb.instances import VARIED_FAMILIES, load_suite
from rsb_agents.evaluation.ratios import paired_ratio

PICTURE = Path(__file__).parents[1] / "docs/reference/transfer.png"
NETWORKS, STEPS = 300, 120_000
FEWER_NETWORKS, OTHER_STEPS = (10, 50), (8000, 30_000)


def suite_without(family: str, networks: int) -> str:
    return f"varied-train:without={family},networks={networks}"


def trained(family: str, networks: int, steps: int, flags: argparse.Namespace) -> str:
    """The polish keeps its share of the steps, and the validation chooses nothing."""
    changes = {
        "steps": steps,
        "env": {"suite": suite_without(family, networks), "weights": None},
        "agent.options.polish": steps // 22,
        "validation": {"suite": "small-validation", "limit": 4, "keep": "last"},
    }
    settings = rsb_agents.with_changes(rsb_agents.preset_settings("learned"), changes)
    rsb_agents.train(settings, out := flags.out / f"{family}-{networks}-{steps}", resume=True, workers=flags.workers)
    return str(out)


def compared(family: str, runs: list[tuple[int, int]], flags: argparse.Namespace) -> DataFrame:
    agents = {str(run): trained(family, *run, flags) for run in runs}
    out = flags.out / f"{family}-{flags.step}"
    how = {"max_work": PROTOCOL.max_work, "out": out, "workers": flags.workers, "baselines": PROTOCOL.baseline}
    suites = {family: load_suite(f"varied-validation:only={family}")}
    return table_of(rsb_agents.evaluate(agents, suites=suites, **how).rows)


def families(flags: argparse.Namespace) -> None:
    means, label = [], [str((NETWORKS, STEPS))]
    for family in flags.families:
        print(line(f"`{family}`", table := compared(family, [(NETWORKS, STEPS)], flags), label), flush=True)
        means.append([geometric_mean(ratios_of(table, cost, label)[0]) for cost in ("seconds", "whole_work")])
    print("With equal weights, the time and the work:", np.exp(np.log(means).mean(0)).round(2))


def curves(flags: argparse.Namespace) -> None:
    family = flags.families[0]
    by_networks = [(count, STEPS) for count in (*FEWER_NETWORKS, NETWORKS)]
    by_steps = sorted((NETWORKS, count) for count in (*OTHER_STEPS, STEPS))
    table, figure = compared(family, [*by_networks[:-1], *by_steps], flags), Figure((8, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    seen = [len({one.name.split("/")[0] for one in load_suite(suite_without(family, run[0]))}) for run in by_networks]
    for axes, runs, places in (left, by_networks, seen), (right, by_steps, [run[1] for run in by_steps]):
        ratios = [paired_ratio(ratios_of(table, "seconds", [str(run)]), np.ones(len(table))) for run in runs]
        print(*(f"{place}: {ratio}" for place, ratio in zip(places, ratios, strict=True)), sep="\n")
        axes.semilogx(places, [ratio.mean for ratio in ratios], "o-")
        axes.fill_between(places, [ratio.low for ratio in ratios], [ratio.high for ratio in ratios], alpha=0.2)
        axes.axhline(1, color="grey", linewidth=0.8)
        axes.set_xticks(places, [f"{place:,}" for place in places])
        axes.minorticks_off()
    left.set(xlabel=f"training networks, with {STEPS:,} steps", ylabel=f"time over the schedule's on {family}")
    right.set(xlabel=f"steps, on {seen[-1]} networks")
    figure.savefig(PICTURE, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=(steps := {"families": families, "curves": curves}))
    parser.add_argument("--families", nargs="+", choices=VARIED_FAMILIES, default=VARIED_FAMILIES)
    parser.add_argument("--out", type=Path, default=Path("runs/transfer"))
    parser.add_argument("--workers", type=int, default=2)
    flags = parser.parse_args()
    steps[flags.step](flags)


if __name__ == "__main__":
    main()
