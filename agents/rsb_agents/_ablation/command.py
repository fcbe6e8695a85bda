"""The command line of ablate.py."""

import sys
from collections.abc import Sequence
from pathlib import Path

from rsb_env._errors import InputError
from rsb_env._flags import Parser, describe, whole_number
from rsb_env._processes import usable_cores


def ablate_main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(description="Train and evaluate the variants of a config, and compare them with FSB.")
    add = parser.add_argument
    add("studies", type=Path, nargs="+", metavar="STUDY.yaml", help="see configs/studies")
    add("--out", type=Path, default=Path("runs/ablations"), metavar="DIR", help="the same command resumes there")
    add("--seeds", type=whole_number(0, 2**31), nargs="+", metavar="K", help="default: each study's own")
    add("--workers", type=whole_number(1, 1024), default=usable_cores(), metavar="N", help="default: one for each core")
    flags = parser.parse_args(arguments)
    try:
        from .running import run_studies  # --help and a typo should not wait for the verifier
        from .study import read_study

        studies = [read_study(path, flags.seeds) for path in dict.fromkeys(flags.studies)]
        if len({"runs", *(study.name for study in studies)}) <= len(studies):
            raise InputError("each study needs a file name of its own, other than 'runs'")
        run_studies(studies, flags.out, flags.workers)
    except Exception as error:
        print(f"{parser.prog}: {describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted; the same command goes on", file=sys.stderr)
        return 130
    return 0
