"""A search tree as text and as a picture."""

from typing import TYPE_CHECKING

import numpy as np

from .tree import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = {
    "split": "#777777", "part": "#000000", "tighten": "#009e73", "cut": "#d55e00", "optimise": "#56b4e9",
    "rebound": "#882255", "attack": "#f0e442", "propagate": "#999933", "attempt": "#332288",
    "open": "#e69f00", "closed": "#0072b2", "settled": "#cc79a7", "witness": "#ff0000",
}  # fmt: skip


def as_text(tree: Tree) -> str:
    """A line for each subproblem: what made it, its bound, and what became of it."""
    spans, statuses, lines = tree.spans(), tree.statuses(), []
    for place in sorted(range(len(spans)), key=lambda place: (spans[place][0], tree.nodes[place].level)):
        node, has_work = tree.nodes[place], tree.has_strategy and place in tree.made
        work = f" ({tree.made[place][1]:,} work)" if has_work else ""
        lines.append(f"{'  ' * node.depth}{node.label}: {node.bound:+.4g} {statuses[place]}{work}\n")
    return "".join(lines)


def draw(tree: Tree, axes: "Axes") -> None:
    from matplotlib.collections import LineCollection  # matplotlib takes half a second to load

    places = [(left + leaves / 2, node.level) for (left, leaves), node in zip(tree.spans(), tree.nodes, strict=True)]
    edges = [
        (places[node.parent], place) for node, place in zip(tree.nodes, places, strict=True) if node.parent is not None
    ]
    axes.add_collection(LineCollection(edges, colors="#bbbbbb", linewidths=0.7, zorder=1))
    statuses, size = np.array(tree.statuses()), min(30, 3 + 1500 / (1 + len(places)))
    sizes = np.full(len(places), float(size))
    if tree.has_strategy and tree.made:
        works = np.array([work for _, work in tree.made.values()])
        sizes[list(tree.made)] *= np.sqrt(works / np.median(works)).clip(0.5, 8)
    for status, colour in _COLOURS.items():
        if (chosen := statuses == status).any():
            x, y = np.array(places)[chosen].T
            axes.scatter(x, y, s=sizes[chosen], c=colour, label=status, zorder=2)
    if places:
        axes.legend(loc="lower right", fontsize="small", title="larger: more work" if tree.has_strategy else None)
    axes.set(xticks=[], ylabel="moves" if tree.has_strategy else "depth")
    axes.yaxis.set_inverted(True)
    axes.locator_params(axis="y", integer=True)


def as_pixels(tree: Tree) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(Figure((6.4, 4), 100, layout="constrained"))
    draw(tree, canvas.figure.subplots())
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
