"""A study file: a base config, its variants, seeds and the budget of the evaluation."""

import hashlib
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rsb.formats import Arithmetic
from rsb.instances import arithmetic_of_suites
from rsb.support import InputError, is_plugin, source_of
from rsb_agents.evaluation import suite_named
from rsb_agents.settings import (
    DEFAULT_ALGORITHM,
    Settings,
    config_file,
    flat_settings,
    layered_settings,
    read_yaml,
)
from rsb_env import reward_named

_FORMAT = 2
_DEFAULTS: dict[str, Any] = {
    "format": _FORMAT,
    "arithmetic": None,
    "base": None,
    "budget": {},
    "variants": {},
    "seeds": [0, 1, 2],
    "evaluation": {},
}
_EVALUATION = {"suites": ["fnn"], "limit": None, "max_subproblems": 2000, "max_work": None}


@dataclass(frozen=True)
class Budget:
    suites: tuple[str, ...]
    limit: int | None
    max_subproblems: int | None
    max_work: float | None = None  # in place of the other cap, for strategies
    arithmetic: Arithmetic | None = "exact"  # None leaves it to each instance


@dataclass(frozen=True)
class Study:
    name: str
    variants: dict[str, list[Settings]]  # one for each seed
    budget: Budget


def run_name(settings: Settings) -> str:
    """Equal settings are one run, whichever studies ask for it. A user's own files count among them.

    Only settings that differ from the defaults count, so a release that adds a setting keeps the names.
    """
    defaults = flat_settings(Settings(arithmetic="exact"))
    flat = flat_settings(replace(settings, seed=0, arithmetic=settings.common_arithmetic))
    changed = {name: value for name, value in flat.items() if value != defaults.get(name)}
    named = [one for value in changed.values() for one in (value if isinstance(value, list) else [value])]
    code = b"".join(source_of(name) for name in named if is_plugin(name))
    return f"{short_digest(repr(sorted(changed.items())).encode() + code)}-seed{settings.seed}"


def short_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]


def read_study(path: Path, seeds: list[int] | None = None) -> Study:
    study = _filled(path, "", read_yaml(path), _DEFAULTS)
    if study["format"] not in (1, _FORMAT):
        raise InputError(f"{path}: its format is {study['format']!r}, not 1 or {_FORMAT}")
    seeds, variants = seeds or study["seeds"], study["variants"]
    if not (isinstance(seeds, list) and seeds and all(type(seed) is int for seed in seeds)):
        raise InputError(f"{path}: seeds must be a list of whole numbers")
    if not (isinstance(variants, dict) and variants and all(isinstance(v, dict | None) for v in variants.values())):
        raise InputError(f"{path}: variants must give each name the settings that it changes")
    if not isinstance(study["budget"], dict):
        raise InputError(f"{path}: budget must hold settings")
    base = path.parent / str(study["base"])
    base = config_file(study["base"]) if isinstance(study["base"], str) and not base.exists() else base
    shared = [
        (str(path), {"arithmetic": "exact"} if study["format"] == 1 else {}),
        (str(base), read_yaml(base) if study["base"] else {}),
        (str(path), {} if study["arithmetic"] is None else {"arithmetic": study["arithmetic"]}),
        (f"{path}, budget", study["budget"]),
    ]
    runs = {}
    for name, changes in variants.items():
        if not isinstance(name, str | int | float) or isinstance(name, bool):
            raise InputError(f"{path}: YAML reads a variant's name as {name}; put it in quotes")
        if "seed" in (changes or {}):
            raise InputError(f"{path}, variant {name}: sets a seed, but all variants share the study's seeds")
        settings = layered_settings([*shared, (f"{path}, variant {name}", changes or {})])
        reward = reward_named(settings.env.reward)
        if settings.agent.algorithm == DEFAULT_ALGORITHM:  # any other has its own `check`, which training calls
            settings.agent.check_reward(reward)
        runs[str(name)] = [replace(settings, seed=seed) for seed in dict.fromkeys(seeds)]
    if len({(own[0].steps, own[0].episodes) for own in runs.values()}) > 1:
        raise InputError(f"{path}: the variants differ in steps or episodes, so they have no one budget")
    budget = _budget(path, _filled(path, "evaluation.", study["evaluation"], _EVALUATION))
    suites = list(map(suite_named, budget.suites))
    arithmetics = {arithmetic_of_suites(suites, own[0].arithmetic) for own in runs.values()}
    if len(arithmetics) > 1:
        raise InputError(f"{path}: the variants differ in arithmetic, so they have no one evaluation")
    budget = replace(budget, arithmetic=arithmetics.pop())
    if budget.max_work is None and any(own[0].env.is_proof for own in runs.values()):
        raise InputError(f"{path}: subproblems leave out most moves of Proof-v0, so give evaluation.max_work")
    return Study(path.stem, runs, budget)


def _filled(path: Path, prefix: str, given: object, defaults: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(given, dict) or given.keys() - defaults.keys():
        raise InputError(f"{path}: the keys must be among {', '.join(prefix + key for key in defaults)}")
    return defaults | {key: value for key, value in given.items() if value is not None}


def _budget(path: Path, evaluation: dict[str, Any]) -> Budget:
    suites, limit, cap, work = (evaluation[key] for key in _EVALUATION)
    suites = [suites] if isinstance(suites, str) else suites
    if not (isinstance(suites, list) and suites and all(isinstance(suite, str) for suite in suites)):
        raise InputError(f"{path}: evaluation.suites must be a list of names or paths")
    if not all(type(count) is int and count > 0 for count in (1 if limit is None else limit, cap)):
        raise InputError(f"{path}: evaluation.limit and evaluation.max_subproblems must be whole numbers above 0")
    if work is None:
        return Budget(tuple(suites), limit, cap)
    with suppress(TypeError, ValueError):
        if 1 <= float(work) < math.inf and not isinstance(work, bool):
            return Budget(tuple(suites), limit, None, float(work))
    raise InputError(f"{path}: evaluation.max_work must be a number of at least 1, such as 1e10")
