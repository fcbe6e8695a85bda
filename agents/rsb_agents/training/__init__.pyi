from .callbacks import Progress
from .inputs import inputs_of, sampled, suite_digest
from .run_folder import RunFolder, Score
from .running import train, train_locked
from .stored import LISTED, UNLISTED, VALIDATION

__all__ = [
    "LISTED",
    "UNLISTED",
    "VALIDATION",
    "Progress",
    "RunFolder",
    "Score",
    "inputs_of",
    "sampled",
    "suite_digest",
    "train",
    "train_locked",
]
