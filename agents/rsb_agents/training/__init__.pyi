from .callbacks import Progress
from .inputs import inputs_of, suite_digest
from .logs import VALIDATION
from .run_folder import RunFolder, Score
from .running import train, train_locked

__all__ = [
    "VALIDATION",
    "Progress",
    "RunFolder",
    "Score",
    "inputs_of",
    "suite_digest",
    "train",
    "train_locked",
]
