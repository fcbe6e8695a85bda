"""From the text of `--branching` to a rule."""

import math
from dataclasses import fields
from pathlib import Path
from typing import get_args

from .._errors import InputError
from ..verifier._problem import Branching
from ._adaptation import Adaptive
from ._heuristics import HEURISTICS
from ._policy import load_policy, policy_file

SHIPPED = "rsb"
SHIPPED_FILE = Path(__file__).with_name("shipped.safetensors")
_ADAPT = ":adapt="
_LONGEST_SHORTLIST = 4096


def branching_named(text: str | Path | None) -> Branching:
    """A heuristic such as `fsb:by_intercept=5`, or a policy: `rsb`, a file or a run folder, with any `:adapt=RATE`."""
    text = SHIPPED if text is None else text
    name, _, settings = str(text).partition(":")
    if isinstance(text, str) and name.lower() in HEURISTICS:
        return _heuristic(name.lower(), settings)
    file, rate = policy_named(text)
    return Adaptive(load_policy(file), rate) if rate else load_policy(file)


def policy_named(text: str | Path) -> tuple[Path, float]:
    """A policy's file, and the rate at which it adapts."""
    name, rate = text, 0.0
    if isinstance(text, str) and _ADAPT in text:
        name, _, number = text.rpartition(_ADAPT)
        rate = float(number) if number.replace(".", "", 1).isdecimal() else math.inf
        if rate > 100:
            raise InputError(f"{name}: adapt must be a number from 0 to 100, not '{number}'")
    if isinstance(name, str) and name.lower() == SHIPPED:
        return SHIPPED_FILE, rate
    if not Path(name).exists():
        raise InputError(f"{name}: neither a policy nor one of {', '.join([SHIPPED, *HEURISTICS])}")
    return policy_file(name), rate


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
