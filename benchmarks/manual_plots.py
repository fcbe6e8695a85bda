"""The manual's two plots: a cactus plot of an evaluation, and the learning curves of some runs."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rsb_agents.evaluation import cactus, read_rows
from rsb_agents.settings import read_yaml
from rsb_agents.training import VALIDATION, RunFolder

DOCS = Path(__file__).parents[1] / "docs"


def learning_curves(runs: list[RunFolder]) -> Figure:
    figure = Figure((6, 2.6), layout="constrained")
    axes = figure.subplots()
    for run in runs:
        points = EventAccumulator(str(run.log_folder())).Reload().Scalars(f"{VALIDATION}/ratio")
        label = f"seed {read_yaml(run.settings)['seed']}"
        axes.plot([point.step for point in points], [point.value for point in points], marker=".", label=label)
    axes.axhline(1, color="grey", linewidth=0.8)
    axes.set(xlabel="steps", ylabel="subproblems / FSB's\non validation")
    axes.legend(frameon=False, ncols=len(runs))
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evaluation", type=Path)
    parser.add_argument("runs", type=RunFolder, nargs="+")
    flags = parser.parse_args()
    cactus(read_rows(flags.evaluation)).savefig(DOCS / "cactus.png", dpi=90)
    learning_curves(flags.runs).savefig(DOCS / "learning.png", dpi=90)


if __name__ == "__main__":
    main()
