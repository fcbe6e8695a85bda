"""The command line of train.py."""

import sys
from collections.abc import Sequence
from functools import partial

from jsonargparse import ArgumentError

from rsb.support import InputError, describe, one_line
from rsb_agents.settings import CHECKPOINT_SECONDS, config_file, layered_settings, read_yaml, settings_parser
from rsb_agents.training import RunFolder


def train_main(arguments: Sequence[str] | None = None) -> int:
    parser = settings_parser(description="Train a branching policy.", allow_abbrev=False)
    add = parser.add_argument
    add("--config", metavar="FILE", help="A YAML file of settings, or a preset's name; flags override it.")
    add("--out", metavar="DIR", help="The run folder; by default runs/default.")
    add("--resume", action="store_true", help="Go on with the run in the folder, under its own settings.")
    add("--overwrite", action="store_true", help="Replace a run that the folder already holds.")
    add("--checkpoint-seconds", type=float, metavar="S", help=f"Between checkpoints; by default {CHECKPOINT_SECONDS}.")
    try:
        flags = parser.parse_args(arguments, defaults=False)
        config, out, resume, overwrite, seconds = map(
            flags.pop, ("config", "out", "resume", "overwrite", "checkpoint_seconds")
        )
        if resume and overwrite:
            raise InputError("--resume keeps a run and --overwrite replaces it; pass only one")
        folder = RunFolder(out or "runs/default")
        files = [config_file(config)] if config else []
        if resume and folder.holds_run:
            files.insert(0, folder.settings)
        elif resume and not (files or flags.as_dict()):
            raise InputError(f"{folder.path}: holds no run to resume")
        settings = layered_settings([*((str(file), read_yaml(file)) for file in files), ("the flags", flags.as_dict())])
        from rsb_agents.training import train

        seconds, say = CHECKPOINT_SECONDS if seconds is None else seconds, partial(print, flush=True)
        train(
            settings, folder.path, overwrite=bool(overwrite), say=say, resume=bool(resume), checkpoint_seconds=seconds
        )
    except Exception as error:
        message = one_line(error) if isinstance(error, ArgumentError) else describe(error)
        print(f"{parser.prog}: {message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted; the same command with --resume goes on", file=sys.stderr)
        return 130
    return 0
