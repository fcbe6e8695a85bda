"""A study file: a base config, its variants, seeds and the budget of the evaluation."""

import hashlib
import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rsb.formats import Arithmetic
from rsb.instances import arithmetic_of_suites
from rsb.strategies import SCHEDULE
from rsb.support import InputError, is_plugin, source_of
from rsb_agents.evaluation import BASELINE, suite_named
from rsb_agents.settings import (
    DEFAULT_ALGORITHM,
    Settings,
    config_file,
    flat_settings,
    layered_settings,
    read_yaml,
)
from rsb_env import reward_named

from .intervals import FIRST_LOOK

_FORMAT = 2
_DEEPEST, _MOST_SEEDS = 5, 10_000
_DEFAULTS: dict[str, Any] = {
    "format": _FORMAT,
    "like": None,
    "arithmetic": None,
    "base": None,
    "budget": [],
    "variants": {},
    "seeds": [0, 1, 2],
    "evaluation": {},
    "equal_within": 0.05,
    "until": None,
}
_EVALUATION = {"suites": ["fnn"], "limit": None, "max_subproblems": 2000, "max_work": None, "tables": False}
_ON_TABLES = {"suites": ["tabular-validation"], "tables": True}
_UNTIL = {"within": None, "minutes": 10, "seeds": 100}


@dataclass(frozen=True)
class Budget:
    suites: tuple[str, ...]
    limit: int | None
    max_subproblems: int | None
    max_work: float | None = None  # in place of the other cap, for strategies
    arithmetic: Arithmetic | None = "exact"  # None leaves it to each instance
    tables: bool = field(default=False, repr=False)  # look the bounds up, as Tabular-v0 does

    @property
    def baseline(self) -> str:
        return SCHEDULE if self.max_work else BASELINE

    @property
    def measure(self) -> str:
        return "whole work" if self.max_work else "subproblems"


@dataclass(frozen=True)
class Until:
    """Seeds are added until each interval is this narrow, or until one of the two budgets ends."""

    within: float
    minutes: float
    seeds: int


@dataclass(frozen=True)
class Study:
    name: str
    variants: dict[str, list[Settings]]  # one for each seed
    budget: Budget
    equal_within: float
    until: Until | None

    @property
    def seeds(self) -> list[int]:
        return [run.seed for run in next(iter(self.variants.values()))]

    @property
    def runs(self) -> list[Settings]:
        """Seed by seed."""
        return [run for runs in zip(*self.variants.values(), strict=True) for run in runs]

    def with_seeds(self, number: int) -> "Study":
        """With at least so many. The new ones are the smallest that it lacks."""
        seeds = (
            self.seeds + [seed for seed in range(number) if seed not in self.seeds][: max(number - len(self.seeds), 0)]
        )
        runs = {name: [replace(own[0], seed=seed) for seed in seeds] for name, own in self.variants.items()}
        return replace(self, variants=runs)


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


def differing_settings(study: Study) -> dict[str, dict[str, Any]]:
    """For each variant, the settings that are not the same in all."""
    flat = {name: flat_settings(runs[0]) for name, runs in study.variants.items()}
    keys = dict.fromkeys(key for own in flat.values() for key in own)
    differing = [key for key in keys if len({repr(own.get(key)) for own in flat.values()}) > 1]
    return {name: {key: own.get(key) for key in differing} for name, own in flat.items()}


def short_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]


def read_study(path: Path, seeds: list[int] | None = None, until: dict[str, float] | None = None) -> Study:
    """The last two replace what the file says."""
    study = _DEFAULTS | _read(path)
    if study["format"] not in (1, _FORMAT):
        raise InputError(f"{path}: its format is {study['format']!r}, not 1 or {_FORMAT}")
    seeds, variants = seeds or study["seeds"], study["variants"]
    if not (isinstance(seeds, list) and seeds and all(type(seed) is int for seed in seeds)):
        raise InputError(f"{path}: seeds must be a list of whole numbers")
    if not (isinstance(variants, dict) and variants and all(isinstance(v, dict | None) for v in variants.values())):
        raise InputError(f"{path}: variants must give each name the settings that it changes")
    base = study["base"]
    shared = [
        (str(path), {"arithmetic": "exact"} if study["format"] == 1 else {}),
        (str(base), read_yaml(base) if study["base"] else {}),
        (str(path), {} if study["arithmetic"] is None else {"arithmetic": study["arithmetic"]}),
        *study["budget"],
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
    is_tabular = all(own[0].env.is_tabular for own in runs.values())
    defaults = _EVALUATION | (_ON_TABLES if is_tabular else {})
    budget = _budget(path, _filled(path, "evaluation.", study["evaluation"], defaults))
    suites = list(map(suite_named, budget.suites))
    arithmetics = {arithmetic_of_suites(suites, own[0].arithmetic) for own in runs.values()}
    if len(arithmetics) > 1:
        raise InputError(f"{path}: the variants differ in arithmetic, so they have no one evaluation")
    budget = replace(budget, arithmetic=arithmetics.pop())
    if budget.max_work is None and any(own[0].env.is_proof for own in runs.values()):
        raise InputError(f"{path}: subproblems leave out most moves of Proof-v0, so give evaluation.max_work")
    equal_within = _number(path, "equal_within", study["equal_within"], 0, 1)
    return Study(path.stem, runs, budget, equal_within, _until(path, study["until"], until or {}))


def _read(path: Path, depth: int = 0) -> dict[str, Any]:
    """The keys that it gives, over those of the study that it is `like`. Each budget is a layer of settings."""
    own = _filled(path, "", read_yaml(path), dict.fromkeys(_DEFAULTS))
    own = {key: _beside(path.parent, value) for key, value in own.items() if value is not None}
    for key, kind in ("base", ""), ("like", "studies"):
        if key in own:
            if not isinstance(own[key], str):
                raise InputError(f"{path}: {key} must name a file or a preset")
            own[key] = file if (file := path.parent / own[key]).is_file() else config_file(own[key], kind)
    if not isinstance(budget := own.get("budget", {}), dict):
        raise InputError(f"{path}: budget must hold settings")
    if depth > _DEEPEST:
        raise InputError(f"{path}: `like` leads in a circle")
    earlier = _read(own["like"], depth + 1) if "like" in own else {}
    return earlier | own | {"budget": [*earlier.get("budget", []), (f"{path}, budget", budget)]}


def _beside(folder: Path, value: Any, depth: int = 0) -> Any:
    """A `FILE.py:NAME` that is not in the working folder may lie beside the study."""
    if isinstance(value, dict) and depth < _DEEPEST:  # YAML's aliases can make a mapping hold itself
        return {key: _beside(folder, one, depth + 1) for key, one in value.items()}
    if isinstance(value, list) and depth < _DEEPEST:
        return [_beside(folder, one, depth + 1) for one in value]
    if is_plugin(value) and not Path(file := value.rpartition(":")[0]).exists() and (folder / file).exists():
        return f"{folder.absolute() / value}"
    return value


def _until(path: Path, given: object, flags: dict[str, float]) -> Until | None:
    if given is None and not flags:
        return None
    until = _filled(path, "until.", {} if given is None else given, _UNTIL) | flags
    if until["within"] is None:
        raise InputError(f"{path}: adding seeds needs the width to reach, as until.within or --within")
    if not (type(until["seeds"]) is int and FIRST_LOOK <= until["seeds"] <= _MOST_SEEDS):
        raise InputError(f"{path}: until.seeds must be a whole number from {FIRST_LOOK} to {_MOST_SEEDS:,}")
    within, minutes = (
        _number(path, f"until.{key}", until[key], 0, most) for key, most in (("within", 1), ("minutes", 1e6))
    )
    return Until(within, minutes, until["seeds"])


def _number(path: Path, key: str, value: Any, above: float, most: float) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        number = float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else float(value)
        if above < number <= most and not isinstance(value, bool):
            return number
    raise InputError(f"{path}: {key} must be a number above {above} and at most {most:,.0f}, not {value!r}")


def _filled(path: Path, prefix: str, given: object, defaults: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(given, dict) or given.keys() - defaults.keys():
        raise InputError(f"{path}: the keys must be among {', '.join(prefix + key for key in defaults)}")
    return defaults | {key: value for key, value in given.items() if value is not None}


def _budget(path: Path, evaluation: dict[str, Any]) -> Budget:
    suites, limit, cap, work, tables = (evaluation[key] for key in _EVALUATION)
    suites = [suites] if isinstance(suites, str) else suites
    if not (isinstance(suites, list) and suites and all(isinstance(suite, str) for suite in suites)):
        raise InputError(f"{path}: evaluation.suites must be a list of names or paths")
    if not all(type(count) is int and count > 0 for count in (1 if limit is None else limit, cap)):
        raise InputError(f"{path}: evaluation.limit and evaluation.max_subproblems must be whole numbers above 0")
    if (tables := {"true": True, "false": False}.get(str(tables).lower())) is None or (tables and work is not None):
        raise InputError(f"{path}: evaluation.tables must be true or false, and false under evaluation.max_work")
    if work is None:
        return Budget(tuple(suites), limit, cap, tables=tables)
    with suppress(TypeError, ValueError, OverflowError):
        if 1 <= float(work) < math.inf and not isinstance(work, bool):
            return Budget(tuple(suites), limit, None, float(work))
    raise InputError(f"{path}: evaluation.max_work must be a number of at least 1, such as 1e10")
