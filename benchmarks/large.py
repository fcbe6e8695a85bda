"""Time and memory on large convolutional networks, each measured in a process of its own on one core."""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, get_args

import numpy as np
from beside_peer import ONE_THREAD

from rsb.formats import Arithmetic, Network, Property, box_property, cases_of
from rsb.formats.onnx import read_network
from rsb.search import Verification, cheapest_root
from rsb.strategies import default_strategy
from rsb.support import Deadline
from rsb.warm_up import load_kernels

RADIUS = 0.001
SIDES = (32, 45, 64, 101, 143)


def make_networks(folder: Path) -> None:
    import large_networks as made

    folder.mkdir(parents=True, exist_ok=True)
    resnet, any_size = made.trained(made.resnet, 100, 60), made.trained(made.any_size, 10, 60)
    made.export(resnet, made.near_a_boundary(resnet, 32, RADIUS), folder / "resnet.onnx")
    for side in SIDES:
        made.export(any_size, made.near_a_boundary(any_size, side, RADIUS), folder / f"side-{side}.onnx")


def robustness(network: Network, image: np.ndarray) -> Property:
    rows, label = np.eye(network.output_size), network.evaluate(image[None]).argmax()
    unsafe = [(rows[label] - row, 0) for other, row in enumerate(rows) if other != label]
    return box_property(network, image - RADIUS, image + RADIUS, unsafe, False)


def gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure(path: Path, timeout: float, arithmetic: Arithmetic) -> dict[str, Any]:
    """Reading the network and its root bounds; and with a timeout, a whole verification."""
    load_kernels()
    start, network = time.process_time(), read_network(path, arithmetic=arithmetic)
    prop = robustness(network, np.load(path.with_suffix(".npy")).astype(float))
    (case,) = cases_of(network, prop)
    root = cheapest_root(case, case.region)
    found = {
        "network": path.stem,
        "neurons": sum(len(layer.bias) for layer in network.layers if layer.operator.is_rectifier),
        "unstable": root and int((root.problem.relaxation.origin >= 0).sum()),
        "open_goals": root.goals if root else 0,
        "seconds": round(time.process_time() - start, 2),
        "gigabytes": round(gigabytes(), 2),
    }
    if timeout:
        del root
        result = Verification(network, prop).run(default_strategy(), Deadline(timeout))
        counts = {name: getattr(result, name) for name in ("verdict", "seconds", "branching_seconds", "subproblems")}
        found["whole"] = counts | {"gigabytes": round(gigabytes(), 2)}
    return found


def measured_apart(path: Path, arithmetic: Arithmetic, timeout: float = 0) -> dict[str, Any]:
    command = [sys.executable, __file__, "--only", str(path), "--timeout", str(timeout), "--arithmetic", arithmetic]
    print(line := subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True), end="", flush=True)
    return dict(json.loads(line))


def plot(rows: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure, neurons = Figure((8, 3), layout="constrained"), [row["neurons"] / 1000 for row in rows]
    for axes, name in zip(figure.subplots(1, 2), ("seconds", "gigabytes"), strict=True):
        axes.loglog(neurons, values := [row[name] for row in rows], "o-", label="RSB")
        axes.loglog(neurons, values[-1] * np.divide(neurons, neurons[-1]), ":", color="grey", label="in proportion")
        axes.set(xlabel="thousands of ReLUs", ylabel=name)
        for axis in axes.xaxis, axes.yaxis:
            axis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter="")
        axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/large"), help="for the networks and the plot")
    parser.add_argument("--timeout", type=float, default=120, help="for the whole verification of the ResNet")
    parser.add_argument("--only", type=Path, help="measure one of the networks, in this process")
    parser.add_argument("--arithmetic", choices=get_args(Arithmetic), default="exact", help="the peer's is exact")
    flags = parser.parse_args()
    if flags.only:
        print(json.dumps(measure(flags.only, flags.timeout, flags.arithmetic)))
        return
    with ProcessPoolExecutor(
        1
    ) as pool:  # a process inherits its parent's peak of memory, so torch stays out of this one
        pool.submit(make_networks, flags.out).result()
    plot([measured_apart(flags.out / f"side-{side}.onnx", flags.arithmetic) for side in SIDES], flags.out / "large.png")
    measured_apart(flags.out / "resnet.onnx", flags.arithmetic, flags.timeout)


if __name__ == "__main__":
    main()
