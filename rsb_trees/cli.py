"""`rsb tree`."""

import argparse
import time
from pathlib import Path

from rsb.support import positive_number, whole_number


def declare(parser: argparse.ArgumentParser) -> None:
    """run, verify, draw or export a behaviour tree with neural leaves"""
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND", dest="tree_command")
    run = commands.add_parser("run", help="tick the tree on py_trees and print the trace")
    verify = commands.add_parser("verify", help="decide each specification")
    draw = commands.add_parser("draw", help="write the tree, and runs on it, as one HTML page")
    export = commands.add_parser("export", help="write the tree as Python or SMV")
    for command in run, verify, draw, export:
        add = command.add_argument
        add("file", type=Path, metavar="FILE", help="a .tree file")
        add("--networks", type=Path, metavar="DIR", help="where the networks' paths start; default: the file's folder")
        add("--set", type=_setting, action="append", default=[], metavar="NAME=VALUE", help="change a constant")
        command.set_defaults(run=_run)

    add = run.add_argument
    add("--ticks", type=whole_number(0), default=10, metavar="N", help="default: 10")
    add("--seed", type=whole_number(0), default=0, metavar="K", help="default: 0")
    add("--replay", type=Path, metavar="FILE", help="take the choices from the JSON of `verify` or `run`")
    add("--specification", type=whole_number(1), metavar="N", help="whose trace to replay; default: the first")
    add("--json", action="store_true", help="print the trace as JSON")

    add = draw.add_mutually_exclusive_group().add_argument
    add("--verify", action="store_true", help="decide each specification, and show the counterexamples")
    add("--replay", type=Path, metavar="FILE", help="show the JSON of `verify` or `run`")
    draw.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")

    for add in verify.add_argument, draw.add_argument_group("with --verify").add_argument:
        add("--timeout", type=positive_number, default=600.0, metavar="S", help="default: 600")
        add(
            "--method",
            choices=("auto", "states", "contracts"),
            default="auto",
            help="auto: list the states if they are few",
        )
        add("--arithmetic", choices=("rounded", "exact"), default="rounded", help="rounded: as the networks run")
    verify.add_argument("--json", action="store_true", help="print the verdicts as JSON")

    add = export.add_argument
    add("--to", choices=("python", "smv"), required=True)
    add(
        "--encoding",
        choices=("table", "fixed", "fixed_direct", "float"),
        help="of networks in SMV; default: the file's",
    )
    add("--out", type=Path, metavar="FILE", help="default: standard output")
    add("--bundle", action="store_true", help="copy the networks beside the Python program")


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, not {text!r}")
    return name.strip(), value


def _run(flags: argparse.Namespace) -> None:
    flags.start = time.perf_counter()
    from . import commands

    getattr(commands, flags.tree_command)(flags)
