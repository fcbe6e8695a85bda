"""`rsb instances`."""

import argparse
from pathlib import Path

from rsb.jobs import declare_workers, open_workers
from rsb.support import finite_number, fraction, positive_number, whole_number


def declare_images(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("network", type=Path, metavar="NETWORK", help="a classifier, as an .onnx or .onnx.gz file")
    add("images", type=Path, metavar="IMAGES.npz", help="`images`, uint8 [N, C, H, W], and their `labels`")
    add("--mean", type=finite_number, nargs="+", default=[0.0], help="one value, or one for each channel")
    add("--deviation", "--std", type=positive_number, nargs="+", default=[1.0], help="likewise")
    add("--fraction", type=fraction, default=0.5, help="the lower part of the hard radii to draw from; default: 0.5")
    declare_workers(parser)


def declare(parser: argparse.ArgumentParser) -> None:
    declare_images(parser)
    add = parser.add_argument
    add("--count", type=whole_number(1, 1_000_000), default=20, metavar="N", help="default: 20")
    add("--seed", type=whole_number(0), default=0, metavar="K", help="default: 0")
    add("--out", type=Path, required=True, metavar="DIR", help="a new VNN-COMP folder")
    add("--timeout", type=positive_number, default=30.0, metavar="S", help="written into the list; default: 30")
    parser.set_defaults(run=_run)


def _run(flags: argparse.Namespace) -> None:
    from rsb.instances import make_folder, read_images

    from ..warm_up import compile_if_needed

    images = read_images(flags.images, flags.mean, flags.deviation)
    compile_if_needed()
    with open_workers(flags.workers, flags.ray) as workers:
        options = flags.count, flags.seed, flags.fraction, flags.timeout
        print(make_folder(flags.network, images, flags.out, *options, workers))
