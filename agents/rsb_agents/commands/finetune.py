"""The command line of rsb-finetune."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from rsb.cli import declare_source, source_of
from rsb.support import Parser, exit_status, positive_number, whole_number


def finetune_main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(description="Fine-tune the default strategy on your own network, and say whether that helped.")
    declare_source(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the run folder; the same command resumes there")
    add("--branching", action="store_true", help="tune the branching rule rsb, and not the strategy learned")
    add("--count", type=whole_number(1, 100_000), default=40, metavar="N", help="instances in each of three suites")
    add("--steps", type=whole_number(1), metavar="N", help="default: those of the preset")
    add("--max-subproblems", type=whole_number(2), default=4000, metavar="N", help="a rule's cap on an instance")
    add("--max-work", type=positive_number, default=4e10, metavar="W", help="a strategy's cap on an instance")
    add("--seed", type=whole_number(0, 2**31), default=0, metavar="K", help="default: 0")
    add("--overwrite", action="store_true", help="discard the run and the comparison that --out holds")
    flags = parser.parse_args(arguments)
    again = "the same command without --overwrite" if flags.overwrite else "the same command"
    return exit_status(parser.prog, lambda: _run(flags), f"{again} goes on")


def _run(flags: argparse.Namespace) -> None:
    from rsb.support import locked
    from rsb_agents.training import RunFolder

    with locked(flags.out), locked(flags.out / "evaluation"):
        if (folder := RunFolder(flags.out)).settings.exists() and not flags.overwrite:
            earlier = folder.saved_settings()
            flags.arithmetic = flags.arithmetic or earlier.arithmetic
            flags.branching |= not earlier.env.is_proof
        source = source_of(flags)
        from rsb_agents.studies import finetune  # --help, a typo and bad data should not wait for torch

        finetune(source, flags)
