"""A search tree as text and as a picture."""

from typing import TYPE_CHECKING

import numpy as np

from .tree import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = {"split": "#777777", "open": "#e69f00", "closed": "#0072b2", "settled": "#cc79a7"}


def as_text(tree: Tree) -> str:
    spans, statuses = tree.spans(), tree.statuses()
    rows = sorted(zip(spans, tree.nodes, statuses, strict=True), key=lambda row: (row[0][0], row[1].depth))
    return "".join(f"{'  ' * node.depth}{node.label}: {node.bound:+.4g} {status}\n" for _, node, status in rows)


def draw(tree: Tree, axes: "Axes") -> None:
    from matplotlib.collections import LineCollection  # matplotlib takes half a second to load

    places = [(left + leaves / 2, node.depth) for (left, leaves), node in zip(tree.spans(), tree.nodes, strict=True)]
    edges = [
        (places[node.parent], place) for node, place in zip(tree.nodes, places, strict=True) if node.parent is not None
    ]
    axes.add_collection(LineCollection(edges, colors="#bbbbbb", linewidths=0.7, zorder=1))
    statuses, size = np.array(tree.statuses()), min(30, 3 + 1500 / (1 + len(places)))
    for status, colour in _COLOURS.items():
        if (chosen := statuses == status).any():
            x, y = np.array(places)[chosen].T
            axes.scatter(x, y, s=size, c=colour, label=status, zorder=2)
    if places:
        axes.legend(loc="lower right", fontsize="small")
    axes.set(xticks=[], ylabel="depth")
    axes.yaxis.set_inverted(True)
    axes.locator_params(axis="y", integer=True)


def as_pixels(tree: Tree) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(Figure((6.4, 4), 100, layout="constrained"))
    draw(tree, canvas.figure.subplots())
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
