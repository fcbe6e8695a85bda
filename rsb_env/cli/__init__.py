"""The `rsb` command."""

import argparse
from collections.abc import Sequence

from .._flags import Parser, exit_status
from . import _instances, _tree, _verify

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="rsb", description="Verify neural networks by branch and bound.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    _verify.declare(commands.add_parser("verify", help="decide a VNN-LIB property of an ONNX network"))
    _instances.declare(commands.add_parser("instances", help="make hard robustness instances for a classifier"))
    _tree.declare(commands.add_parser("tree", help="run, verify or export a behaviour tree with neural leaves"))
    commands.add_parser("compile", help="compile the kernel now, and not on first use").set_defaults(run=_compile)
    flags = parser.parse_args(arguments)
    return exit_status("rsb", lambda: flags.run(flags))


def _compile(flags: argparse.Namespace) -> None:
    from .._warm_up import compile_if_needed

    compile_if_needed()
