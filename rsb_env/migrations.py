"""What stored settings and datasets name, as it is called today."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium

_PACKAGE = Path(__file__).parent
_EXAMPLES = (_PACKAGE if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent) / "examples"  # a wheel has a copy
ESTIMATED_WORK = f"{_EXAMPLES / 'estimated_work.py'}:reward"


def upgraded_reward(name: Any) -> Any:
    return ESTIMATED_WORK if isinstance(name, str) and name.lower() == "work" else name


def recover_environment(dataset: Any, **changes: Any) -> gymnasium.Env[Any, Any]:
    """Makes the env of a Minari dataset, also if its spec names a module or a reward that RSB no longer has.

    Args:
        dataset: A `minari.MinariDataset`.
        **changes: Arguments of the env, in place of the stored ones.
    """
    spec = dataset.env_spec
    kwargs = {name: upgraded_reward(value) if name == "reward" else value for name, value in spec.kwargs.items()}
    wrappers = tuple(map(_at_public_address, spec.additional_wrappers))
    return gymnasium.make(replace(_at_public_address(spec), kwargs=kwargs, additional_wrappers=wrappers), **changes)


def _at_public_address(spec: Any) -> Any:
    module, _, name = spec.entry_point.partition(":")
    return replace(spec, entry_point=f"rsb_env:{name}") if module.startswith("rsb_env.") else spec
