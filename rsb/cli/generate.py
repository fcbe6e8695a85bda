"""`rsb generate` and `rsb export`: hard instances as VNN-COMP folders, which any verifier can read."""

import argparse
from pathlib import Path

from rsb.support import whole_number

_SUITES = [f"{size}{part}" for size in ("hard", "small") for part in ("", "-validation", "-train")]


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("family", type=str.lower, help="dense, cnn, smooth, wide or control")
    add("--size", type=whole_number(1), metavar="N", help="a layer's width, or a CNN's channels; default: middling")
    add("--seed", type=whole_number(0), default=0, metavar="K", help="default: 0")
    add("--count", type=whole_number(1), default=12, metavar="N", help="default: 12")
    add("--tiers", nargs="+", default=["1", "2", "3"], help="of 1, 2, 3 and sat; they take turns; default: 1 2 3")
    add("--pool", type=str.lower, default="train", help="train, validation or test; default: train")
    add("--out", type=Path, required=True, metavar="DIR", help="a new VNN-COMP folder")
    parser.set_defaults(run=_generate)


def declare_export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", type=str.lower, choices=_SUITES)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new VNN-COMP folder")
    parser.set_defaults(run=_export)


def _generate(flags: argparse.Namespace) -> None:
    from rsb.instances import draw_instances, write_drawn_folder

    from ..warm_up import load_kernels

    instances = draw_instances(flags.family, flags.size, flags.seed, flags.count, flags.tiers, flags.pool)
    load_kernels()
    print(write_drawn_folder(instances, flags.out, flags.count))


def _export(flags: argparse.Namespace) -> None:
    from rsb.instances import load_suite, write_drawn_folder

    instances = load_suite(flags.suite)
    print(write_drawn_folder(instances, flags.out, len(instances)))  # type: ignore[arg-type]
