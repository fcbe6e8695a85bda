from .algorithms import DualSuccessorSAC
from .settings import AgentSettings, EnvSettings, PretrainingSettings, Settings, ValidationSettings
from .training import WorkerEnvs, train

__all__ = [
    "AgentSettings",
    "DualSuccessorSAC",
    "EnvSettings",
    "PretrainingSettings",
    "Settings",
    "ValidationSettings",
    "WorkerEnvs",
    "train",
]
