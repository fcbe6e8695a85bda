"""The command line of train.py."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from jsonargparse import ArgumentError

from rsb.support import InputError, describe, one_line
from rsb_agents.settings import (
    CHECKPOINT_SECONDS,
    config_file,
    flat_settings,
    layered_settings,
    read_yaml,
    settings_parser,
)
from rsb_agents.training import RunFolder


def train_main(arguments: Sequence[str] | None = None) -> int:
    parser = settings_parser(description="Train a policy that chooses splits, or all moves.", allow_abbrev=False)
    add = parser.add_argument
    add("--config", metavar="FILE", help="A YAML file of settings, a preset's name or a run folder; flags override it.")
    add("--out", metavar="DIR", help="The run folder; by default runs/default.")
    add("--resume", action="store_true", help="Go on with the run in the folder, under its own settings.")
    add("--overwrite", action="store_true", help="Replace a run that the folder already holds.")
    add("--checkpoint-seconds", type=float, metavar="S", help=f"Between checkpoints; by default {CHECKPOINT_SECONDS}.")
    add("--workers", type=int, metavar="N", help="Threads that train; by default one for each core.")
    add("--device", metavar="NAME", help="The torch device of the networks, such as cuda or auto; by default cpu.")
    try:
        flags = parser.parse_args(arguments, defaults=False)
        config, out, resume, overwrite, seconds = map(
            flags.pop, ("config", "out", "resume", "overwrite", "checkpoint_seconds")
        )
        how = {name: value for name in ("workers", "device") if (value := flags.pop(name)) is not None}
        if resume and overwrite:
            raise InputError("--resume keeps a run and --overwrite replaces it; pass only one")
        folder = RunFolder(out or "runs/default")
        say = partial(print, flush=True)
        layers = [_config_layer(config, folder if resume else None, say)] if config else []
        if resume and folder.holds_run:
            layers.insert(0, (str(folder.settings), read_yaml(folder.settings)))
        elif resume and not (layers or flags.as_dict()):
            raise InputError(f"{folder.path}: holds no run to resume")
        settings = layered_settings([*layers, ("the flags", flags.as_dict())])
        from rsb_agents.training import train

        how["checkpoint_seconds"] = CHECKPOINT_SECONDS if seconds is None else seconds
        train(settings, folder.path, overwrite=bool(overwrite), say=say, resume=bool(resume), **how)
    except Exception as error:
        message = one_line(error) if isinstance(error, ArgumentError) else describe(error)
        print(f"{parser.prog}: {message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted; the same command with --resume goes on", file=sys.stderr)
        return 130
    return 0


def _config_layer(config: str, resumed: RunFolder | None, say: Callable[[str], None]) -> tuple[str, dict[str, Any]]:
    """A run folder gives its own copies of the plug-ins. Its settings file gives them only for files that are gone."""
    is_folder = RunFolder(config).settings.is_file() and not _is_preset(config)
    file = RunFolder(config).settings if is_folder else config_file(config)
    run, content = RunFolder(file.parent), read_yaml(file)
    if file != run.settings or not run.provenance.exists or (resumed and resumed.path.resolve() == run.path.resolve()):
        return str(file), content
    if changed := run.provenance.changed_versions():
        say(f"{run.path} was made with {', '.join(changed)}, so this run may differ from it")
    return str(file), flat_settings(run.provenance.located(layered_settings([(str(file), content)]), is_folder))


def _is_preset(name: str) -> bool:
    """`--config demo` keeps its meaning beside a run folder of that name, which is then `./demo`."""
    with suppress(InputError):
        return name == config_file(name).stem
    return False
