"""Trains the examples' networks into this folder: python examples/trees/make_networks.py [NAME ...]

Each is trained on, with its mistakes drawn more often, until it makes none on any input.
"""

import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from scipy.sparse.csgraph import shortest_path
from torch import Tensor, nn

MOVES = np.array([(-1, 0), (1, 0), (0, 1), (0, -1), (0, 0)])  # west, east, north, south, stay
ROBOT_WALLS = [(1, 1, 1, 3), (3, 3, 1, 1), (3, 4, 3, 3)]  # from x, to x, from y, to y
A_STAR_WALLS = [(10, 17, 8, 30), (28, 40, 34, 40), (30, 36, 10, 20)]
ROUNDS, STEPS, BATCH = 60, 500, 512

Measure = Callable[[Tensor, Tensor], Tensor]  # of the outputs and their rows


def fitted(
    inputs: Tensor, widths: list[int], loss: Measure, is_wrong: Measure, checked: Tensor, least_rounds: int = 1
) -> nn.Sequential:
    """Only the rows `checked` can be wrong."""
    torch.manual_seed(0)
    linears = [nn.Linear(a, b) for a, b in pairwise([inputs.shape[1], *widths])]
    model = nn.Sequential(*[layer for linear in linears for layer in (nn.ReLU(), linear)][1:])
    mean, deviation = inputs.mean(0), inputs.std(0)
    optimiser, hard = torch.optim.Adam(model.parameters(), fused=True), checked
    for done in range(1, ROUNDS + 1):
        for step in range(STEPS):
            optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / STEPS) / max(done - least_rounds, 1) ** 0.7
            rows = torch.cat(
                [
                    torch.randint(len(inputs), (BATCH,)),
                    *(p[torch.randint(len(p), (BATCH // 4,))] for p in (checked, hard)),
                ]
            )
            optimiser.zero_grad()
            loss(model((inputs[rows] - mean) / deviation), rows).backward()
            optimiser.step()
        with torch.no_grad():
            wrong = checked[is_wrong(model((inputs[checked] - mean) / deviation), checked)]
            if not len(wrong) and done >= least_rounds:
                linears[0].weight.div_(deviation)  # so that the network takes the tree's plain integers
                linears[0].bias.sub_(linears[0].weight @ mean)
                return model
        hard = torch.cat([hard[torch.randint(len(hard), (len(wrong) + 1,))], wrong])
    sys.exit(f"{len(wrong)} inputs are still wrong")


def navigator(size: int, walls: list[tuple[int, int, int, int]], widths: list[int], is_exact: bool) -> nn.Sequential:
    """From a cell and a goal to the first move of a shortest path, which is what A* finds. No move enters a wall."""
    cells = np.indices((size, size)).reshape(2, -1).T
    x, y = cells.T
    blocked = np.any([(a <= x) & (x <= b) & (c <= y) & (y <= d) for a, b, c, d in walls], axis=0)
    after = (cells[:, None] + MOVES).clip(0, size - 1) @ [size, 1]
    edges = np.zeros((size**2, size**2), np.float32)
    edges[np.arange(size**2)[:, None], after] = ~blocked[after] & ~blocked[:, None]
    distance = shortest_path(edges, unweighted=True).astype(np.float32)
    free, goals = (part.ravel() for part in np.meshgrid(np.flatnonzero(~blocked), np.arange(size**2), indexing="ij"))
    unsafe, remaining = blocked[after[free]], distance[after[free], goals[:, None]]
    shortest = remaining == remaining.min(1, keepdims=True)
    shortest[free == goals, :4] = False
    good = torch.tensor(np.where(blocked[goals, None], ~unsafe, shortest))  # any safe move, if the goal is a wall
    banned = ~good if is_exact else torch.tensor(unsafe)

    def lead(scores: Tensor, among: Tensor) -> Tensor:
        return scores.masked_fill(~among, -1e9).amax(1) - scores.masked_fill(among, -1e9).amax(1)

    def loss(scores: Tensor, rows: Tensor) -> Tensor:
        imitation = scores.logsumexp(1) - scores.masked_fill(~good[rows], -1e9).logsumexp(1)
        return (imitation + (lead(scores, banned[rows]) + 3).relu()).mean()

    inputs = torch.tensor(np.hstack([cells[free], cells[goals]]), dtype=torch.float32)
    checked = banned.any(1).nonzero()[:, 0]
    model = fitted(
        inputs,
        [*widths, 5],
        loss,
        lambda scores, rows: lead(scores, banned[rows]) > -0.1,
        checked,
        1 if is_exact else 16,
    )
    with torch.no_grad():
        moves = torch.cat([model(part).argmax(1) for part in inputs.split(1 << 14)]).numpy()
    print(f"{shortest[np.arange(len(moves)), moves][~blocked[goals]].mean():.1%} of its moves lie on a shortest path")
    return model


def cruise() -> nn.Sequential:
    """From the gap and the speed to the next speed: one faster, but at most 5 and a third of the gap."""
    inputs = torch.cartesian_prod(torch.arange(31.0), torch.arange(6.0))
    wanted = (
        torch.minimum((inputs[:, 1] + 1).clamp(max=5), inputs[:, 0] / 3)[:, None] + 0.17
    )  # clear of truncation's steps

    def loss(speeds: Tensor, rows: Tensor) -> Tensor:
        return (speeds - wanted[rows]).square().mean()

    return fitted(
        inputs,
        [8, 8, 1],
        loss,
        lambda speeds, rows: (speeds - wanted[rows])[:, 0].abs() > 0.15,
        torch.arange(len(inputs)),
    )


def save(model: nn.Sequential, name: str) -> None:
    linears, nodes, weights = [layer for layer in model if isinstance(layer, nn.Linear)], [], []
    for k, linear in enumerate(linears):
        weights += [numpy_helper.from_array(p.detach().numpy(), f"{kind}{k}") for kind, p in linear.named_parameters()]
        nodes += [helper.make_node("Relu", [f"z{k - 1}"], [f"x{k}"])] if k else []
        nodes.append(helper.make_node("Gemm", [f"x{k}", f"weight{k}", f"bias{k}"], [f"z{k}"], transB=1))
    source = helper.make_tensor_value_info("x0", TensorProto.FLOAT, ["batch", linears[0].in_features])
    result = helper.make_tensor_value_info(f"z{k}", TensorProto.FLOAT, ["batch", linears[-1].out_features])
    graph = helper.make_graph(nodes, name, [source], [result], weights)
    onnx.save(
        helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)]),
        Path(__file__).with_name(f"{name}.onnx"),
    )


RECIPES: dict[str, Callable[[], nn.Sequential]] = {
    "robot": lambda: navigator(5, ROBOT_WALLS, [32, 16], is_exact=True),
    "a_star": lambda: navigator(50, A_STAR_WALLS, [64, 48], is_exact=False),
    "cruise": cruise,
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    for wanted_name in sys.argv[1:] or RECIPES:
        save(RECIPES[wanted_name](), wanted_name)
