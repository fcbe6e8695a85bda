"""From a setting or a class to an algorithm that is known to meet the protocol."""

import inspect
from dataclasses import asdict, is_dataclass
from typing import Any

from rsb.support import InputError, is_plugin, load_plugin
from rsb_agents.settings import DEFAULT_ALGORITHM, AgentSettings, options_of

from .dual_successor import DualSuccessorSAC
from .evolution import EvolutionStrategy
from .lookahead import LookaheadAC
from .protocol import Algorithm
from .tree_dqn import TreeDQN

_BUILT_IN: dict[str, type[Algorithm]] = {
    DEFAULT_ALGORITHM: DualSuccessorSAC,
    "TreeDQN": TreeDQN,
    "LookaheadAC": LookaheadAC,
    "EvolutionStrategy": EvolutionStrategy,
}
_METHODS = {
    "__init__": ("env", "settings", "seed"),
    "fit": ("steps", "callback"),
    "freeze": (),
    "export_state": (),
    "restore_state": ("state",),
}


def algorithm_named(name: str) -> type[Algorithm]:
    """Returns the class that the setting `agent.algorithm` names."""
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if not is_plugin(name):
        raise InputError(
            f"agent.algorithm must be {', '.join(_BUILT_IN)} or FILE.py:CLASS, not '{name}', "
            "unless that class is passed to train() as algorithm="
        )
    return checked_algorithm(load_plugin(name), name)


def checked_algorithm(kind: object, name: str) -> type[Algorithm]:
    """Returns the class, or raises an `InputError` that says which methods of the protocol it lacks."""
    if not isinstance(kind, type):
        raise InputError(f"{name}: an algorithm must be a class, not {type(kind).__name__}")
    if lacking := [f"{m}({', '.join(taken)})" for m, taken in _METHODS.items() if not _has(kind, m, taken)]:
        raise InputError(f"{name}: an algorithm needs {' and '.join(lacking)}; see docs/how-to/algorithms.md")
    return kind


def all_options(kind: type[Algorithm], settings: AgentSettings) -> dict[str, Any]:
    """The algorithm's own settings, checked and with their defaults."""
    if is_dataclass(declared := getattr(kind, "Options", None)) and isinstance(declared, type):
        return asdict(options_of(settings, declared))
    if settings.options:
        raise InputError(
            f"no setting 'agent.options.{min(settings.options)}': {kind.__name__} has no dataclass Options"
        )
    return {}


def takes_device(kind: type[Algorithm]) -> bool:
    return "device" in inspect.signature(kind.__init__).parameters


def _has(kind: type, name: str, arguments: tuple[str, ...]) -> bool:
    method = getattr(kind, name, None)
    if method is None or method in (getattr(Algorithm, name), object.__init__):  # these two do nothing
        return False
    try:
        inspect.signature(method).bind("self", *arguments)
    except TypeError:
        return False
    return True
