"""Cactus and scatter plots of an evaluation."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from rsb.support import one_line

from .results import Row
from .summary import Costs, seed_groups

_LEAST = {"seconds": 1e-3, "subproblems": 1}  # on a logarithmic axis


def cactus(rows: Sequence[Row]) -> Figure:
    """For each suite, how many instances a method solves within a budget. Seeds share a colour."""
    suites, groups = list(dict.fromkeys(row.suite for row in rows)), seed_groups(rows)
    figure = Figure((8.5, 0.6 + 2.6 * len(suites)), layout="constrained")
    handles = {}
    for suite, panels in zip(suites, figure.subplots(len(suites), 2, sharey="row", squeeze=False), strict=True):
        solved = [row for row in rows if row.suite == suite and row.verdict in ("sat", "unsat")]
        for axes, (cost, least) in zip(panels, _LEAST.items(), strict=True):
            for place, (name, seeds) in enumerate(groups.items()):
                for seed in seeds:
                    costs = sorted(max(getattr(row, cost), least) for row in solved if row.method == seed)
                    (handles[name],) = axes.step(
                        costs[:1] + costs or [least], range(len(costs) + 1), where="post",
                        color=f"C{place % 10}", linestyle="-" if place < 10 else "--", linewidth=1.1,
                    )  # fmt: skip
            axes.set(xscale="log", xlabel=cost)
            axes.locator_params(axis="y", integer=True)
        panels[0].set_ylabel(f"solved in {one_line(suite)}", parse_math=False)
    add_legend(figure, handles)
    return figure


def scatter(rows: Sequence[Row], baseline: str, max_subproblems: int | None) -> Figure:
    """Each method against the baseline, on the instances that either solved. Below the diagonal is better."""
    groups = seed_groups(rows)
    base = groups.get(baseline, [baseline])
    others = {name: seeds for name, seeds in groups.items() if seeds != base} or groups
    costs, handles = Costs(rows, max_subproblems), {}
    suites = costs.solved.columns.get_level_values("suite")
    figure = Figure((8.5, 0.6 + 3.2 * len(others)), layout="constrained")
    for (name, seeds), panels in zip(others.items(), figure.subplots(len(others), 2, squeeze=False), strict=True):
        shown = costs.solved.loc[[*seeds, *base]].any().to_numpy()
        for axes, (cost, least) in zip(panels, _LEAST.items(), strict=True):
            values = getattr(costs, cost).loc[[*seeds, *base]].to_numpy(float).clip(least)
            for place, suite in enumerate(dict.fromkeys(row.suite for row in rows)):
                own = values[:, shown & (suites == suite)]
                across = np.exp(np.log(own[len(seeds) :]).mean(0))
                handles[suite] = axes.scatter(
                    np.tile(across, len(seeds)), own[: len(seeds)].ravel(),
                    s=9, alpha=0.6, linewidths=0, color=f"C{place % 10}",
                )  # fmt: skip
            ends = values.min() / 1.5, values.max() * 1.5
            axes.plot(ends, ends, color="grey", linewidth=0.8)
            axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
            axes.set_xlabel(f"{cost} of {one_line(baseline)}", parse_math=False)
            axes.set_ylabel(f"{cost} of {one_line(name)}", parse_math=False)
    add_legend(figure, handles)
    return figure


def add_legend(figure: Figure, handles: dict) -> None:
    legend = figure.legend(handles.values(), ["?"] * len(handles), loc="outside upper center", ncols=6, frameon=False)
    for text, name in zip(legend.get_texts(), handles, strict=True):  # as a label, `_name` would be left out
        text.set(text=one_line(name), parse_math=False)
