"""The command line of train.py."""

import sys
from collections.abc import Sequence

from jsonargparse import ArgumentError, ArgumentParser

from rsb_env._errors import InputError

from ._settings import Settings


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        settings, out, overwrite = _parse(arguments)
        from ._training import train  # torch takes seconds to load, which --help and a typo should not wait for

        train(settings, out, overwrite)
    except (ArgumentError, InputError, OSError, MemoryError) as error:
        print(f"train.py: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("train.py: interrupted; the run folder keeps the best policy validated so far, if any", file=sys.stderr)
        return 130
    return 0


def _parse(arguments: Sequence[str] | None) -> tuple[Settings, str, bool]:
    parser = ArgumentParser(prog="train.py", description="Train a branching policy.", exit_on_error=False)
    parser.add_argument("--config", action="config", help="A YAML file of settings; later flags override it.")
    parser.add_argument("--out", type=str, default="runs/default", help="The run folder.")
    parser.add_argument("--overwrite", action="store_true", help="Replace a run that the folder already holds.")
    parser.add_class_arguments(Settings)
    parsed = parser.parse_args(arguments)
    try:
        parsed = parser.instantiate(parsed)
    except ValueError as error:
        raise InputError(str(error)) from None
    return (
        Settings(parsed.seed, parsed.steps, parsed.env, parsed.agent, parsed.validation),
        parsed.out,
        parsed.overwrite,
    )
