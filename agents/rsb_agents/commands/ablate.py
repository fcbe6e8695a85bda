"""The command line of ablate.py."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from rsb.jobs import declare_workers, open_workers
from rsb.support import InputError, Parser, exit_status, finite_number, fraction, positive_number, whole_number

_DISCOUNTS = [1, 0.99, 0.9, 0.7, 0.5, 0.3, 0]
_SAMPLE = "tabular-sample"


def ablate_main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(description="Train and compare the variants of a config, or compare rewards with no training.")
    add = parser.add_argument_group("studies").add_argument
    add("studies", type=Path, nargs="*", metavar="STUDY.yaml", help="files, or names of those in configs/studies")
    add("--out", type=Path, metavar="DIR", help="default: runs/ablations; the same command resumes there")
    add("--seeds", type=whole_number(0, 2**31), nargs="+", metavar="K", help="default: each study's own")
    add("--within", type=fraction, metavar="SHARE", help="add seeds until each interval is this narrow, as in 0.03")
    add("--minutes", type=positive_number, help="or until a study has taken so long; default: 10")
    add("--overwrite", action="store_true", help="discard what --out holds of these studies, their runs included")
    add = parser.add_argument_group("exact optima, on the tables of Tabular-v0").add_argument
    add("--rewards", nargs="+", metavar="NAME", help="built-in rewards, or FILE.py:FUNCTION")
    add("--discounts", type=finite_number, nargs="+", metavar="γ", help=f"default: {' '.join(map(str, _DISCOUNTS))}")
    add("--suite", help=f"default: {_SAMPLE}")
    declare_workers(parser)
    flags = parser.parse_args(arguments)
    if bool(flags.studies) == bool(flags.rewards):
        parser.error("give either STUDY.yaml or --rewards")
    foreign = ("out", "seeds", "within", "minutes", "overwrite") if flags.rewards else ("discounts", "suite")
    if given := [name for name in foreign if getattr(flags, name)]:
        parser.error(f"--{given[0]} goes only with {'a study' if flags.rewards else '--rewards'}")
    if not all(0 <= discount <= 1 for discount in flags.discounts or ()):
        parser.error("argument --discounts: each must be from 0 to 1")
    if flags.rewards:
        return exit_status(parser.prog, lambda: _compare(flags))
    again = "the same command without --overwrite" if flags.overwrite else "the same command"
    return exit_status(parser.prog, lambda: _run(flags), f"{again} goes on")


def _compare(flags: argparse.Namespace) -> None:
    from rsb_agents.studies import compare_rewards

    with open_workers(flags.workers, flags.ray) as workers:
        print(compare_rewards(flags.rewards, flags.discounts or _DISCOUNTS, flags.suite or _SAMPLE, workers))


def _run(flags: argparse.Namespace) -> None:
    from rsb.support import locked
    from rsb_agents.settings import config_file
    from rsb_agents.studies import read_study, run_studies

    until = {name: getattr(flags, name) for name in ("within", "minutes") if getattr(flags, name)}
    studies = [read_study(config_file(path, "studies"), flags.seeds, until) for path in dict.fromkeys(flags.studies)]
    if len({"runs", *(study.name for study in studies)}) <= len(studies):
        raise InputError("each study needs a file name of its own, other than 'runs'")
    with locked(out := flags.out or Path("runs/ablations")), open_workers(flags.workers, flags.ray) as workers:
        run_studies(studies, out, workers, flags.overwrite)
