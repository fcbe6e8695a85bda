"""A study's ratios as a picture."""

import io
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from rsb.support import one_line, replace_file
from rsb_agents.evaluation import Line


def plot_ratios(title: str, lines: Sequence[Line], path: Path, by_work: bool = False) -> None:
    """A panel for each suite, and in it each variant's ratio of subproblems or of work, with its interval."""
    suites = list(dict.fromkeys(line.suite for line in lines))
    figure = Figure((3 + 3.5 * len(suites), 1.4 + 0.35 * len(lines) / len(suites)), layout="constrained")
    figure.suptitle(one_line(title), parse_math=False)
    for suite, axes in zip(suites, figure.subplots(1, len(suites), sharey=True, squeeze=False)[0], strict=True):
        own = [line for line in lines if line.suite == suite]
        means, lows, highs = zip(
            *(line.whole_work_ratio if by_work else line.subproblem_ratio for line in own), strict=True
        )
        axes.axvline(1, color="grey", linestyle="--", linewidth=1)
        axes.hlines(range(len(own)), lows, highs)
        axes.plot(means, range(len(own)), "o")
        axes.set_yticks(range(len(own)), [one_line(line.method) for line in own], parse_math=False)
        axes.set_ylim(len(own) - 0.5, -0.5)
        measure = "whole work / schedule's" if by_work else "subproblems / FSB's"
        axes.set_xlabel(f"{measure} on {one_line(suite)} (95% interval)", parse_math=False)
    figure.savefig(content := io.BytesIO(), format="png", dpi=120)
    replace_file(path, content.getvalue())
