from .algorithms import DualSuccessorSAC
from .settings import AgentSettings, EnvSettings, GraphSettings, PretrainingSettings, Settings, ValidationSettings
from .training import WorkerEnvs, train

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
