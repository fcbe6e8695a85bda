"""The `rsb` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import entry_points, version

from rsb.support import Parser, exit_status

from . import generate, instances, questions, supports, verify


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = Parser(prog="rsb", description="Verify neural networks by branch and bound.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    verify.declare(commands.add_parser("verify", help="decide a VNN-LIB property of an ONNX network"), arguments)
    questions.declare_accuracy(commands.add_parser("accuracy", help="the certified accuracy of a classifier"))
    questions.declare_radius(commands.add_parser("radius", help="the largest safe radius of an input"))
    questions.declare_range(commands.add_parser("range", help="the range of an output over a region"))
    supports.declare(commands.add_parser("supports", help="report a capability, as VNN-LIB 2.0 defines them"))
    instances.declare(commands.add_parser("instances", help="make hard instances for a network of your own"))
    generate.declare(commands.add_parser("generate", help="fit a network of a family, and draw hard instances on it"))
    generate.declare_export(commands.add_parser("export", help="write a hard suite as files that any verifier reads"))
    commands.add_parser("compile", help="compile the kernel now, and not on first use").set_defaults(run=_compile)
    if not (arguments and arguments[0] in commands.choices):  # looking through the installed packages takes a while
        parser.add_argument("--name", action="version", version="RSB", help="show the verifier's name and exit")
        parser.add_argument("--version", action="version", version=version("rsb"))
        for entry in entry_points(group="rsb.commands"):
            declare = entry.load()
            declare(commands.add_parser(entry.name, help=declare.__doc__))
    flags = parser.parse_args(arguments)
    return exit_status("rsb", lambda: flags.run(flags))


def _compile(flags: argparse.Namespace) -> None:
    from ..stepping import load_stepping
    from ..warm_up import load_kernels

    load_kernels()
    load_stepping()
