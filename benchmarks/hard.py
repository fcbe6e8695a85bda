"""The schedule on hard instances: its time over another checkout's, and CNNs with results in print."""

import argparse
import csv
import os
import resource
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import get_args

import numpy as np
from beside_peer import ONE_THREAD
from checkouts import exact_flags

import rsb
from rsb.formats import Arithmetic
from rsb.instances import BoxInstance

HARD = 0.3  # seconds in the other checkout
PUBLISHED = {"cifar_cnn_a_mix": 2 / 255, "cifar_cnn_a_adv": 2 / 255, "mnist_cnn_a_adv": 0.3}


def compare(other: Path, other_method: str, suites: list[str], limit: int, timeout: float, out: Path) -> None:
    """The two run at once, each on one core, so that both meet the same noise. A rerun goes on where it stopped."""
    runs = []
    for name, checkout, method in ("ours", Path(__file__).parents[1], "schedule"), ("other", other, other_method):
        command = [sys.executable, "evaluate.py", "--suites", *suites, "--methods", method, "--workers", "1"]
        command += ["--limit", str(limit), "--timeout", str(timeout), "--out", str(out / name), *exact_flags(checkout)]
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": f"{checkout}{os.pathsep}{checkout / 'agents'}"}
        runs.append(subprocess.Popen(command, cwd=checkout, env=environment, stdout=subprocess.DEVNULL))
    if any([run.wait() for run in runs]):
        sys.exit("an evaluation failed")
    pairs = defaultdict(list)
    with open(out / "ours/results.csv") as ours, open(out / "other/results.csv") as theirs:
        for pair in zip(csv.DictReader(ours), csv.DictReader(theirs), strict=True):
            pairs[pair[0]["suite"]].append(pair)
    for suite, own in pairs.items():
        print(f"{suite}: {summary(own, timeout)}")
    print(f"all: {summary([pair for own in pairs.values() for pair in own], timeout)}")


def summary(pairs: Sequence[Sequence[dict[str, str]]], timeout: float) -> str:
    kinds = defaultdict(list)
    for pair in pairs:
        verdicts, seconds = {row["verdict"] for row in pair}, [min(float(row["seconds"]), timeout) for row in pair]
        if {"sat", "unsat"} <= verdicts or "error" in verdicts:
            sys.exit(f"{pair[0]['instance']}: the verdicts are {verdicts}")
        if verdicts & {"sat", "unsat"}:
            kinds["sat" if "sat" in verdicts else "hard" if seconds[1] >= HARD else "easier"].append(seconds)
    solved = [sum(row["verdict"] in ("sat", "unsat") for row in side) for side in zip(*pairs, strict=True)]
    parts = [f"solved {solved[0]} against {solved[1]} of {len(pairs)}"]
    if hard := kinds.pop("hard", None):
        parts.append(f"{len(hard)} hard, geometric mean {geometric_mean(ours / theirs for ours, theirs in hard):.2f}")
    parts += [f"{len(times)} {kind}, sum {np.divide(*np.sum(times, axis=0)):.2f}" for kind, times in kinds.items()]
    return "; ".join(parts)


def published_instances(data: Path, name: str) -> list[BoxInstance]:
    """Is the label safe in a box around the image, clipped to [0, 1]?"""
    stored, unit, instances = np.load(data / f"published/{name.partition('_')[0]}.npz"), np.eye(10), []
    for index, (image, label) in enumerate(zip(stored["images"], stored["labels"], strict=True)):
        lower, upper = ((image.ravel() / 255 + side * PUBLISHED[name]).clip(0, 1) for side in (-1, 1))
        unsafe = [([unit[label] - unit[rival]], [0]) for rival in range(10) if rival != label]
        instances.append(BoxInstance(data / f"published/{name}.onnx", lower, upper, unsafe, name=f"image {index}"))
    return instances


def prove_published(data: Path, name: str, timeout: float, strategy: str | None, arithmetic: Arithmetic) -> None:
    verdicts = Counter[str]()
    for index, box in enumerate(published_instances(data, name)):
        result = rsb.verify_box(
            box.network, box.lower, box.upper, box.unsafe, timeout=timeout, strategy=strategy, arithmetic=arithmetic
        )
        verdicts[result.verdict] += 1
        if result.seconds > 3:
            print(f"  image {index}: {result.verdict} in {result.seconds:.1f} s", flush=True)
    print(
        f"{name}, {arithmetic}: {dict(verdicts)}; "
        f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    add = commands.add_parser("beside", help="times over those of another checkout").add_argument
    add("other", type=Path, help="a checkout of another commit")
    add("suites", nargs="+")
    add("--other-method", default="rsb")
    add("--limit", type=int, default=200)
    add("--timeout", type=float, default=15)
    add("--out", type=Path, default=Path("runs/hard"))
    add = commands.add_parser("published", help="the three CNNs of the SDP-FO benchmark").add_argument
    add("--data", type=Path, required=True, help="a folder with published/")
    add("--networks", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    add("--timeout", type=float, default=30)
    add("--strategy", help="default: that of `rsb verify`")
    add("--arithmetic", choices=get_args(Arithmetic), default="exact", help="default: exact, as the results in print")
    flags = parser.parse_args()
    if flags.command == "beside":
        suites = [os.path.abspath(suite) if os.path.exists(suite) else suite for suite in flags.suites]
        compare(flags.other.absolute(), flags.other_method, suites, flags.limit, flags.timeout, flags.out.absolute())
    else:
        for name in flags.networks:
            prove_published(flags.data, name, flags.timeout, flags.strategy, flags.arithmetic)


if __name__ == "__main__":
    main()
