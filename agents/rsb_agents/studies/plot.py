"""A study's ratios and learning curves as pictures."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from rsb.support import one_line

from .curves import BIAS, ERROR, RATIO, REGRET, TAGS, Curve
from .findings import Finding
from .study import Study

_TITLES = {RATIO: "validation ratio", REGRET: "regret of an episode", ERROR: "critics' error", BIAS: "critics' bias"}


def plot_ratios(study: Study, findings: Sequence[Finding]) -> Figure:
    """A panel for each suite, and in it each variant's ratio to the baseline, with its interval and its seeds."""
    group, budget = len(study.variants) + 1, study.budget
    suites = [findings[first + 1 : first + group] for first in range(0, len(findings), group)]
    figure = Figure((3 + 4 * len(suites), 1.2 + 0.3 * group), layout="constrained")
    figure.suptitle(one_line(study.name), parse_math=False)
    for own, axes in zip(suites, figure.subplots(1, len(suites), sharey=True, squeeze=False)[0], strict=True):
        means, lows, highs = zip(*(one.to_baseline.ratio for one in own), strict=True)
        axes.axvline(1, color="grey", linestyle="--", linewidth=1)
        for place, one in enumerate(own):
            axes.plot(one.seeds, [place] * len(one.seeds), "|", color="grey")
        axes.hlines(range(len(own)), lows, highs, linewidth=3)
        axes.plot(means, range(len(own)), "o")
        axes.set_yticks(range(len(own)), [one_line(one.name) for one in own], parse_math=False)
        axes.set_ylim(len(own) - 0.5, -0.5)
        axes.set_xlabel(f"{budget.measure} / {budget.baseline} on {one_line(own[0].suite)}", parse_math=False)
        _spread(axes.xaxis, [value for one in own for value in one.seeds])
    return figure


def plot_curves(curves: Mapping[str, Mapping[str, Curve]]) -> Figure:
    tags = [tag for tag in TAGS if any(tag in own for own in curves.values())] or [RATIO]
    rows = math.ceil(len(tags) / 2)
    figure, lines = Figure((11, 3.2 * rows + 0.3 * math.ceil(len(curves) / 3)), layout="constrained"), {}
    for place, tag in enumerate(tags):
        axes = figure.add_subplot(rows, min(len(tags), 2), place + 1, xlabel="steps", title=_TITLES[tag])
        for colour, (name, own) in enumerate(curves.items()):
            if curve := own.get(tag):
                (lines[name],) = axes.plot(*curve[:2], ".--" if colour // 10 % 2 else ".-", color=f"C{colour}")
                axes.fill_between(curve.steps, curve.low, curve.high, color=f"C{colour}", alpha=0.2, linewidth=0)
        if tag == RATIO:
            _spread(axes.yaxis, [value for own in curves.values() if tag in own for value in own[tag].mean])
    # A name that starts with an underscore would be left out.
    legend = figure.legend(
        lines.values(), [f" {one_line(name)}" for name in lines], loc="outside lower center", ncols=3
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _spread(axis: Any, ratios: Sequence[float]) -> None:
    """A logarithmic scale, if one poor variant would squeeze all others together."""
    if ratios and max(ratios) > 3 * min(ratios):
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
