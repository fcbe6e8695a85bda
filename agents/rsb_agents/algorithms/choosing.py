"""From a setting or a class to an algorithm that is known to meet the protocol."""

import inspect

from rsb.support import InputError, is_plugin, load_plugin
from rsb_agents.settings import DEFAULT_ALGORITHM

from .dual_successor import DualSuccessorSAC
from .protocol import Algorithm

_METHODS = {
    "__init__": ("env", "settings", "seed"),
    "fit": ("steps", "callback"),
    "freeze": (),
    "export_state": (),
    "restore_state": ("state",),
}


def algorithm_named(name: str) -> type[Algorithm]:
    """Returns the class that the setting `agent.algorithm` names."""
    if name == DEFAULT_ALGORITHM:
        return DualSuccessorSAC
    if not is_plugin(name):
        raise InputError(
            f"agent.algorithm must be {DEFAULT_ALGORITHM} or FILE.py:CLASS, not '{name}', "
            "unless that class is passed to train() as algorithm="
        )
    return checked_algorithm(load_plugin(name), name)


def checked_algorithm(kind: object, name: str) -> type[Algorithm]:
    """Returns the class, or raises an `InputError` that says which methods of the protocol it lacks."""
    if not isinstance(kind, type):
        raise InputError(f"{name}: an algorithm must be a class, not {type(kind).__name__}")
    if lacking := [f"{m}({', '.join(taken)})" for m, taken in _METHODS.items() if not _has(kind, m, taken)]:
        raise InputError(f"{name}: an algorithm needs {' and '.join(lacking)}; see docs/algorithms.md")
    return kind


def _has(kind: type, name: str, arguments: tuple[str, ...]) -> bool:
    method = getattr(kind, name, None)
    if method is None or method in (getattr(Algorithm, name), object.__init__):  # these two do nothing
        return False
    try:
        inspect.signature(method).bind("self", *arguments)
    except TypeError:
        return False
    return True
