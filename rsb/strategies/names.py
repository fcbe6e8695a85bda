"""From what `--branching`, `--strategy` and `--methods` take to a strategy."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

from rsb.search import Strategy, Subproblem, WithOpening, only_splits
from rsb.support import InputError, code_of, is_plugin, load_function

from .features import ByScore, OwnCode
from .heuristics import HEURISTICS, LONGEST_SHORTLIST, Schedule
from .own import OwnRule, OwnStrategy
from .policies import Policy, load_policy, policy_file

SHIPPED, LEARNED, SCHEDULE = "rsb", "learned", "schedule"
_FOLDER = Path(__file__).with_name("policies")
_POLICY_FILES = {SHIPPED: _FOLDER / "shipped.safetensors", LEARNED: _FOLDER / "learned.safetensors"}
_POLICY_OPTION = re.compile(r":(features|heuristic)=")
STRATEGY_PREFIX = "strategy:"


class PolicyName(NamedTuple):
    file: Path
    features: str | None
    heuristic: str | None


def strategy_named(text: str | Path | Strategy) -> Strategy:
    """Get a strategy by its name.

    Args:
        text: `learned`, `schedule`, a heuristic such as `fsb:by_intercept=5`, a policy's name or path, or
            `FILE.py:FUNCTION` for a function from a subproblem to a move. A callable is returned as it is.
    """
    if callable(text):
        return text
    if _is_schedule(text):
        return _with_settings(SCHEDULE, Schedule, str(text).partition(":")[2])
    return OwnStrategy(str(text)) if is_own_heuristic(text) else _rule_or_policy(text)


def method_named(text: str) -> Strategy:
    """A branching rule, a policy of either kind, or a strategy after the prefix `strategy:`."""
    prefix, name = split_method(text)
    return strategy_named(name) if prefix else _rule_or_policy(name)


def split_method(text: str) -> tuple[str, str]:
    """The prefix `strategy:`, or nothing, and the name after it."""
    prefix = STRATEGY_PREFIX if text.lower().startswith(STRATEGY_PREFIX) else ""
    return prefix, text[len(prefix) :]


@cache
def default_strategy() -> Strategy:
    """No file in the working folder can take its place."""
    return _shipped_policy(_POLICY_FILES[LEARNED])


def is_built_in(name: str) -> bool:
    """Whether this is a bare name of ours. Their case does not matter."""
    return name.lower() in (*HEURISTICS, SHIPPED, LEARNED, SCHEDULE)


def method_identity(text: str) -> str:
    """Text that changes with a method's settings, weights or code. Stored evaluations hold it, so its form stays."""
    prefix, name = split_method(text)
    method = method_named(text)
    if isinstance(method, ByScore | OwnStrategy):
        return f"{prefix}{name.rpartition(':')[2]} in code {_digest(code_of(name))}"
    if not isinstance(method, Policy):
        return f"{prefix}{method!r}"  # a built-in one is a dataclass of its settings
    named = policy_named(name)
    code = b"".join(code_of(own) for own in (named.features, named.heuristic) if own)
    return f"{prefix}policy {_digest(named.file.read_bytes() + code)}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def branching_named(text: str | Path | Callable[[Subproblem], Any]) -> Strategy:
    """A heuristic such as `fsb:by_intercept=5` or `FILE.py:FUNCTION`, or a policy as `policy_named` takes it."""
    if not only_splits(rule := _rule_or_policy(text)):
        name = text if isinstance(text, str | Path) else "this policy"
        raise InputError(f"{name} is a strategy and no branching rule, as it makes other moves than splits")
    return rule


def _rule_or_policy(text: str | Path | Callable[[Subproblem], Any]) -> Strategy:
    if callable(text):
        return text if isinstance(text, WithOpening) else OwnRule(text)
    if not isinstance(text, str | Path):
        raise InputError(f"a strategy or branching rule is a name, a path or a function, not {text!r:.60}")
    name, _, settings = str(text).partition(":")
    if isinstance(text, str) and name.lower() in HEURISTICS:
        return _with_settings(name.lower(), HEURISTICS[name.lower()], settings)
    if _is_schedule(text):
        return strategy_named(text)
    if is_own_heuristic(text):
        return ByScore(load_function(str(text)), str(text))
    named = policy_named(text)
    if named.file in _POLICY_FILES.values() and not (named.features or named.heuristic):
        return _shipped_policy(named.file)
    return load_policy(named.file, OwnCode(named.features, named.heuristic))


@cache
def _shipped_policy(file: Path) -> Policy:
    return load_policy(file)


def is_own_heuristic(text: str | Path) -> bool:
    return is_plugin(text) and not _POLICY_OPTION.search(str(text))


def policy_named(text: str | Path) -> PolicyName:
    """A name, a file or a run folder; then any of `:features=CODE` and `:heuristic=CODE`."""
    name, *rest = _POLICY_OPTION.split(text) if isinstance(text, str) else [str(text)]
    options = dict(zip(rest[::2], rest[1::2], strict=True))
    is_shipped = isinstance(text, str) and name.lower() in _POLICY_FILES
    if name.lower() == LEARNED and _holds_policy(name):  # a policy that was stored under this name goes by it
        is_shipped = False
    if not is_shipped and not os.path.exists(name):
        raise InputError(f"{name}: neither a policy nor one of {', '.join([*_POLICY_FILES, *HEURISTICS])}")
    file = _POLICY_FILES[name.lower()] if is_shipped else policy_file(name)
    return PolicyName(file, options.get("features"), options.get("heuristic"))


def _is_schedule(text: object) -> bool:
    """A policy that was stored under this name still goes by it."""
    return isinstance(text, str) and text.partition(":")[0].lower() == SCHEDULE and not _holds_policy(text)


def _holds_policy(name: str) -> bool:
    """A name with many settings is too long for a path, which only `os.path` takes calmly."""
    return os.path.exists(name) and policy_file(name).is_file()


def _with_settings(name: str, kind: type, settings: str) -> Strategy:
    kinds = {field.name: field.type for field in fields(kind)}
    values: dict[str, float | str] = {}
    for setting in filter(None, settings.split(",")):
        key, _, value = (part.strip() for part in setting.partition("="))
        if key not in kinds:
            raise InputError(f"{name}: no setting '{key}'; it has {', '.join(kinds) or 'none'}")
        if kinds[key] is int:
            least = int(key == "by_intercept")
            if not (value.isdecimal() and least <= int(value) <= LONGEST_SHORTLIST):
                raise InputError(f"{name}: {key} must be a whole number from {least} to {LONGEST_SHORTLIST}")
            values[key] = int(value)
        elif kinds[key] is float:
            try:
                values[key] = float(value)
            except ValueError:
                raise InputError(f"{name}: {key} must be a number, not '{value}'") from None
        elif kinds[key] is str or value in get_args(kinds[key]):
            values[key] = value
        else:
            raise InputError(f"{name}: {key} must be one of {', '.join(get_args(kinds[key]))}, not '{value}'")
    return kind(**values)
