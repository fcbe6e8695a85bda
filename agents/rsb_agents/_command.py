"""The command line of train.py."""

import sys
from collections.abc import Sequence
from functools import partial

from jsonargparse import ArgumentError

from rsb_env._flags import describe, one_line

from ._config import layered_settings, read_yaml, settings_parser


def train_main(arguments: Sequence[str] | None = None) -> int:
    parser = settings_parser(description="Train a branching policy.")
    parser.add_argument("--config", metavar="FILE", help="A YAML file of settings; flags override it.")
    parser.add_argument("--out", metavar="DIR", help="The run folder; by default runs/default.")
    parser.add_argument("--overwrite", action="store_true", help="Replace a run that the folder already holds.")
    try:
        flags = parser.parse_args(arguments, defaults=False)
        config, out, overwrite = (flags.pop(name) for name in ("config", "out", "overwrite"))
        settings = layered_settings(
            [*([(config, read_yaml(config))] if config else []), ("the flags", flags.as_dict())]
        )
        from ._training import train  # torch takes seconds to load, which --help and a typo should not wait for

        train(settings, out or "runs/default", bool(overwrite), partial(print, flush=True))
    except Exception as error:
        print(
            f"{parser.prog}: {one_line(error) if isinstance(error, ArgumentError) else describe(error)}",
            file=sys.stderr,
        )
        return 2
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted; the run folder keeps the best policy so far, if any", file=sys.stderr)
        return 130
    return 0
