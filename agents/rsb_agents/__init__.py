"""Training and evaluation of branching policies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._algorithm import DualSuccessorSAC
    from ._settings import AgentSettings, EnvSettings, GraphSettings, PretrainingSettings, Settings, ValidationSettings
    from ._training import train
    from ._worker_envs import WorkerEnvs

__all__ = [
    "AgentSettings",
    "DualSuccessorSAC",
    "EnvSettings",
    "GraphSettings",
    "PretrainingSettings",
    "Settings",
    "ValidationSettings",
    "WorkerEnvs",
    "train",
]

_MODULES = {"DualSuccessorSAC": "_algorithm", "WorkerEnvs": "_worker_envs", "train": "_training"}


def __getattr__(name: str) -> Any:
    """Load each name on first use, so that evaluation never waits for torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES.get(name, '_settings')}", __name__), name)
