"""The pictures of the manual's ablations, and how well Tabular-v0 ranks agents. Run the studies first."""

import argparse
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from scipy.stats import spearmanr

from rsb_agents.evaluation import read_rows
from rsb_agents.settings import config_file
from rsb_agents.studies import read_study
from rsb_agents.studies.findings import Finding, findings_of
from rsb_agents.studies.study import run_name

CONDITIONS = {"parts": "plain", "parts-scarce": "scarce data", "parts-unbalanced": "unbalanced", "parts-poor": "poor ω"}
PAIRED = ("rewards", "entropy", *CONDITIONS)  # each also has a study on the small suites


def findings(out: Path, name: str) -> dict[str, Finding]:
    study = read_study(config_file(name, "studies"))
    return {one.name: one for one in findings_of(study, read_rows(out / name), {})[1:]}


def forest(axes: Axes, groups: Mapping[str, Mapping[str, Finding]], ticks: list[float]) -> None:
    """Each variant over the first."""
    names = list(next(iter(groups.values())))[1:]
    for place, (group, own) in enumerate(groups.items()):
        rows = [row for row, name in enumerate(names) if name in own]
        mean, low, high = np.transpose([own[names[row]].to_first.ratio for row in rows])
        heights = np.add(rows, 0.7 * ((place + 0.5) / len(groups) - 0.5))
        axes.errorbar(mean, heights, xerr=[mean - low, high - mean], fmt="o", markersize=3.5, label=group)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_yticks(range(len(names)), names)
    axes.set(xscale="log", xticks=ticks, ylim=(len(names) - 0.5, -0.5), xlabel="cost over the base agent's")
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/ablations"), help="as given to ablate.py")
    parser.add_argument("--pictures", type=Path, default=Path("docs/how-to/ablations"))
    out, pictures = (flags := parser.parse_args()).out, flags.pictures
    pictures.mkdir(parents=True, exist_ok=True)

    figure = Figure((8, 4.6), layout="constrained")
    kinds = {"Tabular-v0": "rewards", "Branching-v0, small": "rewards-small", "Proof-v0, small": "rewards-proof"}
    forest(figure.subplots(), {kind: findings(out, name) for kind, name in kinds.items()}, [1, 1.5, 2, 3, 5, 10])
    figure.legend(loc="outside upper center", ncols=3)
    figure.savefig(pictures / "rewards.png", dpi=90)

    figure = Figure((8, 3.6), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (title, ending) in zip(panels, {"Tabular-v0": "", "Branching-v0, small": "-small"}.items(), strict=True):
        forest(axes, {own: findings(out, name + ending) for name, own in CONDITIONS.items()}, [0.8, 0.9, 1, 1.1, 1.25])
        axes.set_title(title)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(pictures / "parts.png", dpi=90)

    agents = {}
    for name in PAIRED:
        tabular, small = findings(out, name), findings(out, f"{name}-small")
        for variant, runs in read_study(config_file(name, "studies")).variants.items():
            agents[run_name(runs[0])] = [own[variant].to_baseline.ratio.mean for own in (tabular, small)]
    ratios = np.array(list(agents.values()))
    for title, own in ("agents", ratios), ("that beat FSB on Tabular-v0", ratios[ratios[:, 0] < 1]):
        print(f"{len(own)} {title}: Spearman's correlation is {spearmanr(*own.T).statistic:.2f}")


if __name__ == "__main__":
    main()
