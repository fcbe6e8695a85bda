"""The settings of the GCN's pretraining."""

import math
from dataclasses import dataclass
from typing import Literal

from rsb.support import InputError

from .ranges import require_range


@dataclass(frozen=True)
class PretrainingSettings:
    """How the GCN of the graph observation is fitted to FSB's scores.

    Args:
        subproblems: Drawn from the training suite. An eighth as many from the validation suite are held out.
        epochs: Passes over them.
        batch_size: Subproblems in each update.
        learning_rate: Of Adam.
        loss: The squared error of each score, or the cross-entropy of a softmax over the subproblem's neurons.
    """

    subproblems: int = 50_000
    epochs: int = 5
    batch_size: int = 512
    learning_rate: float = 3e-4
    loss: Literal["squared", "ranking"] = "squared"

    def __post_init__(self) -> None:
        require_range(self, 1, math.inf, "subproblems", "epochs", "batch_size")
        require_range(self, 1e-9, math.inf, "learning_rate")
        if self.loss not in ("squared", "ranking"):
            raise InputError(f"loss must be squared or ranking, not {self.loss!r}")
