from .callbacks import Progress
from .inputs import inputs_of, suite_digest
from .logs import VALIDATION
from .run_folder import RunFolder, Score
from .running import train, train_locked
from .worker_envs import WorkerEnvs

__all__ = [
    "VALIDATION",
    "Progress",
    "RunFolder",
    "Score",
    "WorkerEnvs",
    "inputs_of",
    "suite_digest",
    "train",
    "train_locked",
]
