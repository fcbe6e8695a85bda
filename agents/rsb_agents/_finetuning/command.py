"""The command line of rsb-finetune."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from rsb_env._flags import Parser, exit_status, whole_number
from rsb_env.cli._instances import declare_images


def finetune_main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(description="Fine-tune the shipped policy on your own classifier, and say whether that helped.")
    declare_images(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the run folder; the same command resumes there")
    add("--count", type=whole_number(1, 100_000), default=40, metavar="N", help="instances in each of three suites")
    add("--steps", type=whole_number(1), metavar="N", help="default: those of the preset finetune")
    add("--max-subproblems", type=whole_number(2), default=4000, metavar="N", help="in validation and the comparison")
    add("--seed", type=whole_number(0, 2**31), default=0, metavar="K", help="default: 0")
    flags = parser.parse_args(arguments)
    return exit_status(parser.prog, lambda: _run(flags), "the same command goes on")


def _run(flags: argparse.Namespace) -> None:
    from .._lock import locked
    from .running import finetune  # --help and a typo should not wait for torch

    with locked(flags.out), locked(flags.out / "evaluation"):
        finetune(flags)
