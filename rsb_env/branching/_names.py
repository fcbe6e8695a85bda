"""From the text of `--branching` to a rule."""

from dataclasses import fields
from pathlib import Path
from typing import get_args

from .._errors import InputError
from ..verifier._problem import Branching
from ._heuristics import HEURISTICS

DEFAULT_HEURISTIC = "fsb"
_LONGEST_SHORTLIST = 4096


def branching_named(text: str | Path | None) -> Branching:
    """A heuristic such as `fsb` or `fsb:by_intercept=5,reduce=min`, or the policy in a file or run folder."""
    if text is None:
        return HEURISTICS[DEFAULT_HEURISTIC]()
    name, _, settings = str(text).partition(":")
    if isinstance(text, str) and name.lower() in HEURISTICS:
        return _heuristic(name.lower(), settings)
    if not Path(text).exists():
        raise InputError(f"{text}: neither a policy nor one of the heuristics {', '.join(HEURISTICS)}")
    from ._policy import load_policy

    return load_policy(text)


def _heuristic(name: str, settings: str) -> Branching:
    kinds = {field.name: field.type for field in fields(HEURISTICS[name])}
    values: dict[str, int | str] = {}
    for setting in filter(None, settings.split(",")):
        key, _, value = (part.strip() for part in setting.partition("="))
        if key not in kinds:
            raise InputError(f"{name}: no setting '{key}'; it has {', '.join(kinds) or 'none'}")
        if kinds[key] is int:
            least = int(key == "by_intercept")
            if not (value.isdecimal() and least <= int(value) <= _LONGEST_SHORTLIST):
                raise InputError(f"{name}: {key} must be a whole number from {least} to {_LONGEST_SHORTLIST}")
            values[key] = int(value)
        elif value in get_args(kinds[key]):
            values[key] = value
        else:
            raise InputError(f"{name}: {key} must be one of {', '.join(get_args(kinds[key]))}, not '{value}'")
    return HEURISTICS[name](**values)
