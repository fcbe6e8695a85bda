"""`rsb instances`, and the flags that it shares with `rsb-finetune`."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from rsb.formats import Arithmetic
from rsb.jobs import declare_workers, open_workers
from rsb.support import finite_number, fraction, one_line, positive_number, whole_number

if TYPE_CHECKING:
    from rsb.instances import Reading, Source


def declare_source(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("network", type=Path, metavar="NETWORK", help="an .onnx or .onnx.gz file")
    add("data", type=Path, metavar="DATA", help="its inputs, as .csv, .npy or .npz; or a folder of .vnnlib files")
    add("--fraction", type=fraction, default=0.5, help="the lower part of the hard radii to draw from; default: 0.5")
    add("--arithmetic", choices=get_args(Arithmetic), help="default: rounded, which speaks of the network as it runs")
    declare_workers(parser)

    declare_reading(parser)

    add = parser.add_argument_group("the property").add_argument
    add("--task", choices=("classification", "regression"), help="default: told from the outputs and the labels")
    add(
        "--tolerance",
        type=positive_number,
        nargs="+",
        default=[],
        help="how far a regression's outputs may move; default: half their standard deviations",
    )
    add(
        "--scale",
        type=distance,
        nargs="+",
        default=[],
        help="how far each feature or channel moves at a radius of 1; default: a feature's standard deviation",
    )
    add("--no-clip", action="store_true", help="let the inputs leave the range of the data")


def declare_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the data").add_argument
    names: dict[str, Any] = {"nargs": "+", "default": [], "metavar": "NAME"}
    add("--inputs", metavar="NAME", help="the array of an .npz file that holds the inputs")
    add("--labels", **names, help="the columns, the array or the .npy or .csv file with the classes or targets")
    add("--ignore", **names, help="columns to leave out; a column goes by its name, or by its place from 1")
    add("--threshold", type=finite_number, help="of a single score; default: 0.5 after a sigmoid, and 0 for a logit")
    add("--mean", type=finite_number, nargs="+", default=[0.0], help="one value, or one for each feature or channel")
    add("--deviation", "--std", type=positive_number, nargs="+", default=[1.0], help="likewise")
    add("--standardise", "--standardize", action="store_true", help="take the mean and deviation from the data")


def distance(text: str) -> float:
    if (value := finite_number(text)) < 0:
        raise argparse.ArgumentTypeError(f"must be 0 or more, not {text!r}")
    return value


def reading_of(flags: argparse.Namespace) -> "Reading":
    from rsb.instances import Reading

    return Reading(**{field.name: getattr(flags, field.name) for field in fields(Reading) if field.name in flags})


def source_of(flags: argparse.Namespace) -> "Source":
    """Also tells the user how the data were understood."""
    from rsb.instances import open_source

    source = open_source(flags.network, flags.data, reading_of(flags), flags.out, flags.arithmetic or "rounded")
    if source.summary:
        print(one_line(source.summary), file=sys.stderr)
    return source


def declare(parser: argparse.ArgumentParser) -> None:
    declare_source(parser)
    add = parser.add_argument
    add("--count", type=whole_number(1, 1_000_000), metavar="N", help="default: 20, or all hard specifications")
    add("--seed", type=whole_number(0), default=0, metavar="K", help="default: 0")
    add("--out", type=Path, required=True, metavar="DIR", help="a new VNN-COMP folder")
    add("--timeout", type=positive_number, default=30.0, metavar="S", help="written into the list; default: 30")
    parser.set_defaults(run=_run)


def _run(flags: argparse.Namespace) -> None:
    from rsb.instances import Wish, check_unused, make_folder

    from ..warm_up import load_kernels

    check_unused(flags.out, flags.network)
    source = source_of(flags)
    load_kernels()
    with open_workers(flags.workers, flags.ray) as workers:
        print(make_folder(source, flags.out, Wish(flags.count, flags.seed, flags.fraction), flags.timeout, workers))
