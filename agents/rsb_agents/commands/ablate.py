"""The command line of ablate.py."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from rsb.jobs import declare_workers, open_workers
from rsb.support import InputError, Parser, exit_status, whole_number


def ablate_main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(description="Train and evaluate the variants of a config, and compare them with FSB.")
    add = parser.add_argument
    add("studies", type=Path, nargs="+", metavar="STUDY.yaml", help="files, or names of those in configs/studies")
    add("--out", type=Path, default=Path("runs/ablations"), metavar="DIR", help="the same command resumes there")
    add("--seeds", type=whole_number(0, 2**31), nargs="+", metavar="K", help="default: each study's own")
    declare_workers(parser)
    add("--overwrite", action="store_true", help="discard what --out holds of these studies, their runs included")
    flags = parser.parse_args(arguments)
    again = "the same command without --overwrite" if flags.overwrite else "the same command"
    return exit_status(parser.prog, lambda: _run(flags), f"{again} goes on")


def _run(flags: argparse.Namespace) -> None:
    from rsb.support import locked
    from rsb_agents.settings import config_file
    from rsb_agents.studies import read_study, run_studies

    studies = [read_study(config_file(path, "studies"), flags.seeds) for path in dict.fromkeys(flags.studies)]
    if len({"runs", *(study.name for study in studies)}) <= len(studies):
        raise InputError("each study needs a file name of its own, other than 'runs'")
    with locked(flags.out), open_workers(flags.workers, flags.ray) as workers:
        run_studies(studies, flags.out, workers, flags.overwrite)
