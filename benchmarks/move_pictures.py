"""The pictures of docs/learn/moves.md. Every interval, cut and bound in them is the verifier's, on tiny networks."""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from onnx import helper, numpy_helper

import rsb
from rsb import Move, Subproblem
from rsb.compiled import blocks

SEED, PROPAGATION_SEED = 161, 65  # propagation closes the first network at once, which leaves nothing to draw
MARGIN = 0.1  # by which the property holds
SIZES = (2, 4, 4, 1)  # with more neurons, the verifier would start by splitting inputs
NAMES = ("x0", "x1", "a0", "a1", "a2", "a3", "b0", "b1", "b2", "b3")  # by id
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 401)] * 2))
GREY, BLUE, ORANGE = "#c4c4c4", "#0072b2", "#d55e00"
MOST_ROUNDS = 8


class Example:
    """A random network, with the true property that its output stays above a limit on the square [-1, 1]²."""

    def __init__(self, seed: int) -> None:
        draw = np.random.default_rng(seed).standard_normal
        self.layers = [
            (draw((after, before), np.float32), draw(after, np.float32) / 4)
            for before, after in itertools.pairwise(SIZES)
        ]
        values, outputs = [GRID], GRID
        for weight, bias in self.layers:
            values.append(np.tensordot(weight, outputs, 1) + bias[:, None, None])
            outputs = values[-1].clip(0)
        self.values = np.concatenate(values[:-1])  # of each id on the grid, before the ReLU
        self.limit = values[-1].min() - MARGIN
        self.margin = values[-1][0] - self.limit

    def root(self) -> Subproblem:
        seen: list[Subproblem] = []

        def remember(subproblem: Subproblem) -> Move:
            seen.append(subproblem)
            return rsb.Upb()(subproblem)

        result = rsb.verify_box(self._model(), -1, 1, [([1], self.limit)], strategy=remember, arithmetic="exact")
        if result.verdict != "unsat" or not seen:
            raise SystemExit("This example needs no search, or its property fails.")
        return seen[0]

    def _model(self) -> onnx.ModelProto:
        nodes, weights = [], []
        for i, (weight, bias) in enumerate(self.layers):
            weights += [numpy_helper.from_array(weight, f"w{i}"), numpy_helper.from_array(bias, f"b{i}")]
            nodes.append(helper.make_node("Gemm", [f"h{i}", f"w{i}", f"b{i}"], [f"z{i}"], transB=1))
            nodes.append(helper.make_node("Relu", [f"z{i}"], [f"h{i + 1}"]))
        first = helper.make_tensor_value_info("h0", onnx.TensorProto.FLOAT, [1, SIZES[0]])
        last = helper.make_tensor_value_info(nodes[-2].output[0], onnx.TensorProto.FLOAT, [1, SIZES[-1]])
        graph = helper.make_graph(nodes[:-1], "example", [first], [last], weights)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])


def after(subproblem: Subproblem, move: Move) -> Subproblem:
    return subproblem.probe(move).children[0]


def repeated(subproblem: Subproblem, move: Move) -> list[Subproblem]:
    """The subproblem, and what the same move makes of it again and again."""
    path = [subproblem]
    while path[-1].needs_a_move and len(path) <= MOST_ROUNDS:
        path.append(after(path[-1], move))
    return path


def intervals(subproblem: Subproblem) -> dict[int, np.ndarray]:
    """By id, with the neurons that have turned stable since the network was folded."""
    problem = subproblem.problem
    ids = [*range(SIZES[0]), *problem.ids.tolist()]
    ends = np.hstack([problem.input_box(subproblem), problem.intervals(subproblem)]).T
    return {one: interval for one, interval in zip(ids, ends, strict=True) if one >= 0}


def leaves(
    example: Example, subproblem: Subproblem, strategy: rsb.Strategy, inside: np.ndarray
) -> Iterator[np.ndarray]:
    """The part of the square that each leaf of a proof by splits covers."""
    if not subproblem.needs_a_move:
        yield inside
        return
    move = strategy(subproblem)
    assert isinstance(move, rsb.Split)
    is_above = example.values[move.candidate] >= (move.at or 0)
    for child, side in zip(subproblem.probe(move).children, (is_above, ~is_above), strict=True):
        yield from leaves(example, child, strategy, inside & side)


def panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure((2.9 * count, 2.9), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def square(axes: Axes, title: str) -> None:
    axes.set(xlim=(-1, 1), ylim=(-1, 1), xticks=(-1, 0, 1), yticks=(-1, 0, 1), xlabel="x0", ylabel="x1", aspect=1)
    axes.set_title(title, fontsize=10)


def draw_intervals(axes: Axes, before: Subproblem, later: Subproblem) -> None:
    old, new = intervals(before), intervals(later)
    for ends, colour, width, label in (old, GREY, 8, "before"), (new, BLUE, 3, "after"):
        lower, upper = np.array(list(ends.values())).T
        axes.hlines(list(ends), lower, upper, colour, linewidth=width, label=label)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_yticks(list(old), [NAMES[one] for one in old])
    axes.invert_yaxis()
    axes.set_title("Intervals before (grey) and after", fontsize=10)


def draw_region(axes: Axes, example: Example, subproblem: Subproblem) -> None:
    inside = np.ones(GRID.shape[1:], bool)
    for one, (lower, upper) in intervals(subproblem).items():
        inside &= (lower <= example.values[one]) & (example.values[one] <= upper)
    axes.set_facecolor(GREY)
    axes.contourf(*GRID, inside, [0.5, 1.5], colors=[BLUE])
    square(axes, "Inputs that are left (blue)")


def draw_bounds(axes: Axes, path: list[Subproblem], label: str) -> None:
    """A closed subproblem may be empty, so that its bound says nothing more than that."""
    bounds = [min(subproblem.bound, 0) for subproblem in path]
    axes.axhline(0, color="black", linewidth=0.6)
    axes.plot(bounds, color=BLUE, marker="o")
    if path[-1].closed:
        axes.plot(len(path) - 1, 0, color=ORANGE, marker="*", markersize=14, linestyle="", label="proved")
        axes.legend(frameon=False, loc="lower right")
    axes.set(xlabel=label, xticks=range(len(path)))
    axes.set_title("The bound", fontsize=10)


def split_picture(example: Example, root: Subproblem) -> Figure:
    def input_first(subproblem: Subproblem) -> Move:
        return rsb.Upb()(subproblem) if subproblem.depth else rsb.Split(0, at=0.25)

    figure, (first, *others) = panels(3)
    figure.colorbar(first.contourf(*GRID, example.margin, 10, cmap="Blues"), ax=first, shrink=0.6)
    square(first, f"The margin; bound {root.bound:.2f}")
    proofs: dict[str, rsb.Strategy] = {"Neurons": rsb.Upb(), "x0, then neurons": input_first}
    for axes, (name, strategy) in zip(others, proofs.items(), strict=True):
        parts = list(leaves(example, root, strategy, np.ones(GRID.shape[1:], bool)))
        for index, part in enumerate(part for part in parts if part.any()):
            axes.contourf(*GRID, part, [0.5, 1.5], colors=[f"C{index}"], alpha=0.45)
            axes.contour(*GRID, part, [0.5], colors="black", linewidths=0.7)
        square(axes, f"{name}: {len(parts)} leaves")
    return figure


def optimise_picture(example: Example, root: Subproblem) -> Figure:
    """On the child of a first split that further steps help most."""
    children = [child for one in root.neurons.id for child in root.probe(rsb.Split(one)).children]
    paths = [repeated(child, rsb.Optimise()) for child in children if child.needs_a_move]
    figure, (axes,) = panels(1)
    draw_bounds(axes, max(paths, key=lambda path: (path[-1].closed, path[0].gap - path[-1].gap)), "moves of 20 steps")
    return figure


def narrowing_picture(example: Example, root: Subproblem, move: Move) -> Figure:
    figure, (first, second, third) = panels(3)
    path = repeated(root, move)
    draw_intervals(first, root, path[1])
    draw_region(second, example, path[1])
    draw_bounds(third, path, "moves")
    return figure


def tighten_picture(example: Example, root: Subproblem) -> Figure:
    return narrowing_picture(example, root, rsb.Tighten(np.concatenate([root.inputs.id, root.neurons.id])))


def propagate_picture(example: Example, root: Subproblem) -> Figure:
    return narrowing_picture(example, root, rsb.Propagate())


def slack(z: np.ndarray, lower: float, upper: float) -> np.ndarray:
    """How far the upper side of a ReLU's triangle lies above the ReLU."""
    return upper * (z - lower) / (upper - lower) - z.clip(0)


def cut_picture(example: Example, root: Subproblem) -> Figure:
    """Of the first round's cuts, the one that takes most off its neuron's slack."""
    path = repeated(root, rsb.Cut())
    folded, plain, ids = path[1].folded, root.folded, root.problem.ids
    owners = folded.cut_owner[folded.cut_owner >= 0]
    cuts = slice(plain.neurons, plain.neurons + len(owners))
    variables = np.zeros((plain.inputs + plain.neurons, *GRID.shape[1:]))
    variables[: SIZES[0]], variables[plain.inputs :][ids >= 0] = GRID, example.values[ids[ids >= 0]].clip(0)
    rows = blocks.densify(folded.exact_rows, len(variables))[cuts]
    under_cuts = -np.tensordot(rows, variables, 1) - folded.exact_bias[cuts, None, None]
    neurons = ids[owners]
    under_chords = np.array([slack(example.values[one], *intervals(root)[one]) for one in neurons])
    best = (under_chords - under_cuts).clip(0).sum(axis=(1, 2)).argmax()
    neuron, chord, facet = neurons[best], under_chords[best], under_cuts[best]

    figure, (first, second, third) = panels(3)
    z, levels = example.values[neuron], np.linspace(0, chord.max(), 9)
    for axes, room, title in (first, chord, "before"), (second, np.minimum(chord, facet), "with one cut"):
        filled = axes.contourf(*GRID, room.clip(0), levels, cmap="Oranges")
        axes.contour(*GRID, z, [0], colors="black", linewidths=0.7, linestyles="dashed")
        square(axes, f"Slack of {NAMES[neuron]} {title}")
    second.contour(*GRID, chord - facet, [0], colors=BLUE)
    figure.colorbar(filled, ax=second, format="%.1f", shrink=0.7)
    draw_bounds(third, path, "moves")
    return figure


def rebound_picture(example: Example, root: Subproblem) -> Figure:
    figure, (first, second) = panels(2)
    child = after(root, rsb.Rebound(16))
    draw_intervals(first, root, child)
    draw_bounds(second, [root, child], "moves")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/learn/moves")
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)
    for draw in split_picture, optimise_picture, tighten_picture, propagate_picture, cut_picture, rebound_picture:
        example = Example(PROPAGATION_SEED if draw is propagate_picture else SEED)
        draw(example, example.root()).savefig(flags.out / f"{draw.__name__.removesuffix('_picture')}.png", dpi=80)


if __name__ == "__main__":
    main()
