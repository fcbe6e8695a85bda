"""The three CNNs of the SDP-FO benchmark, which have results in print."""

import argparse
import resource
from collections import Counter
from pathlib import Path
from typing import get_args

import numpy as np

import rsb
from rsb.formats import Arithmetic
from rsb.instances import BoxInstance

PUBLISHED = {"cifar_cnn_a_mix": 2 / 255, "cifar_cnn_a_adv": 2 / 255, "mnist_cnn_a_adv": 0.3}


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
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder with published/")
    add("--networks", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    add("--timeout", type=float, default=30)
    add("--strategy", help="default: that of `rsb verify`")
    add("--arithmetic", choices=get_args(Arithmetic), default="exact", help="default: exact, as the results in print")
    flags = parser.parse_args()
    for name in flags.networks:
        prove_published(flags.data, name, flags.timeout, flags.strategy, flags.arithmetic)


if __name__ == "__main__":
    main()
