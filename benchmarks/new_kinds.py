"""The learned strategy beside the schedule on networks with curves and products, which neither was made on.

Each network is trained for a moment on a seeded synthetic task. A box's radius lies between the largest that the cheap
root bounds prove and the smallest that the attack breaks, so no strategy has a say in it.
"""

import argparse
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import onnx
import pandas as pd
import torch
from torch import Tensor, nn

from rsb.formats import Case, Network, Property, box_property, cases_of
from rsb.formats.onnx import read_network
from rsb.instances.selection import smallest_broken
from rsb.search import Verification, cheap_open_goals
from rsb.strategies import strategy_named
from rsb.support import Deadline
from rsb.warm_up import load_kernels
from rsb_agents.evaluation.ratios import paired_ratio

INPUTS, WIDTH, CLASSES, TOKENS = 48, 64, 4, 4
STRATEGIES = ("learned", "schedule")


class Gated(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate, self.value = nn.Linear(INPUTS, WIDTH), nn.Linear(INPUTS, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.silu(self.gate(x)) * self.value(x)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.GRU(INPUTS // TOKENS, WIDTH // TOKENS, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.cell(x.unflatten(1, (TOKENS, -1)))[0].flatten(1)


class Attending(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(INPUTS // TOKENS, size) for size in (4, 4, WIDTH // TOKENS))

    def forward(self, x: Tensor) -> Tensor:
        x = x.unflatten(1, (TOKENS, -1))
        weights = (self.query(x) @ self.key(x).transpose(1, 2) / 2).softmax(-1)
        return (self.value(x) + weights @ self.value(x)).flatten(1).relu()


def _plain(activation: Callable[[], nn.Module]) -> list[nn.Module]:
    return [part for size in (INPUTS, WIDTH, WIDTH) for part in (nn.Linear(size, WIDTH), activation())]


KINDS: dict[str, Callable[[], list[nn.Module]]] = {
    "gelu": partial(_plain, nn.GELU),
    "silu": partial(_plain, nn.SiLU),
    "elu": partial(_plain, nn.ELU),
    "layernorm": partial(_plain, lambda: nn.Sequential(nn.LayerNorm(WIDTH), nn.ReLU())),
    "gated": lambda: [Gated(), nn.Linear(WIDTH, WIDTH), nn.ReLU()],
    "gru": lambda: [Recurrent()],
    "attention": lambda: [Attending()],
}


def trained(kind: str, seed: int) -> Network:
    torch.manual_seed(seed)
    points, teacher = torch.randn(2000, INPUTS), nn.Sequential(*_plain(nn.Tanh), nn.Linear(WIDTH, CLASSES))
    scores = teacher(2 * points).detach()
    labels, model = (scores - scores.mean(0)).argmax(1), nn.Sequential(*KINDS[kind](), nn.Linear(WIDTH, CLASSES))
    optimiser = torch.optim.AdamW(model.parameters(), 0.01, weight_decay=0.1)
    for _ in range(150):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(points), labels).backward()
        optimiser.step()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model.eval(), (points[:1],), file := io.BytesIO(), dynamo=False, opset_version=20)  # type: ignore[arg-type]
    return read_network(onnx.load_from_string(file.getvalue()), arithmetic="exact")


def robustness(network: Network, point: np.ndarray, radius: float) -> Property:
    rows, label = np.eye(CLASSES), network.evaluate(point[None]).argmax()
    unsafe = [(rows[label] - rows[other], 0) for other in range(CLASSES) if other != label]
    return box_property(network, point - radius, point + radius, unsafe, False)


def properties(network: Network, count: int, random: np.random.Generator) -> Iterator[Property]:
    for point in random.standard_normal((count, INPUTS)):

        def case_at(radius: float, point: np.ndarray = point) -> Case:
            return cases_of(network, robustness(network, point, radius))[0]

        high = smallest_broken(case_at, 1e-3, 2.0, 10) or 1e-3
        proven, doubted = 1e-3, high
        for _ in range(9):
            radius = (proven * doubted) ** 0.5
            proven, doubted = (proven, radius) if cheap_open_goals(case_at(radius)) else (radius, doubted)
        yield robustness(network, point, doubted + random.uniform(0.4, 0.95) * (high - doubted))


def line(name: str, rows: pd.DataFrame) -> str:
    table = rows.pivot(index=["kind", "instance"], columns="strategy")
    solved, useful = (
        " against ".join(str(table.solved[one].sum()) for one in STRATEGIES),
        table[table.solved.any(axis=1)],
    )
    ratio = paired_ratio(
        useful.seconds[STRATEGIES[0]].to_numpy(float)[None], useful.seconds[STRATEGIES[1]].to_numpy(float)
    )
    return f"| {name} | {len(table)} | {solved} | {ratio} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=KINDS)
    parser.add_argument("--count", type=int, default=12, help="boxes for each kind")
    parser.add_argument("--timeout", type=float, default=5)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    load_kernels()
    torch.set_num_threads(1)
    rows = []
    for kind in flags.kinds:
        network = trained(kind, flags.seed)
        for index, prop in enumerate(properties(network, flags.count, np.random.default_rng(flags.seed))):
            for name in STRATEGIES:
                result = Verification(network, prop).run(strategy_named(name), Deadline(flags.timeout))
                rows.append((kind, index, name, result.verdict in ("sat", "unsat"), result.seconds))
                print(
                    "#",
                    *rows[-1][:3],
                    result.verdict,
                    f"{result.seconds:.2f}",
                    result.subproblems,
                    f"{result.branching_seconds:.2f} {result.work:.1e}",
                    flush=True,
                )
    table = pd.DataFrame(rows, columns=["kind", "instance", "strategy", "solved", "seconds"])
    print("| Kind | Boxes | Solved | Time of `learned` over `schedule` |")
    print(*(line(f"`{kind}`", table[table.kind == kind]) for kind in flags.kinds), line("All", table), sep="\n")


if __name__ == "__main__":
    main()
