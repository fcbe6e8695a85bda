"""The settings of the planned opening."""

import math
from dataclasses import dataclass

from .ranges import require_range


@dataclass(frozen=True)
class OpeningSettings:
    """In Proof-v1, a second network can learn the opening from plans, before the agent learns the search.

    Args:
        planned: If this is false, the agent learns the opening itself.
        max_work: The whole work up to which the ways through an instance's opening are followed.
        width: Units in each layer of the opener.
        updates: Steps of AdamW.
        learning_rate: At the start. It falls evenly to 0.
        weight_decay: Of a new opener. One that goes on from another has none.
        tail: The loss is r + tail·r², where r is the logarithm of the whole cost over the least.
        runaway: Added to the loss of a search with no limit, where an attempt and a rebound were on offer. It stands
            for the searches that run far beyond max_work, which no plan shows.
        noise: Each update shifts the features of each plan by this share of their deviation, so that the opener does
            not learn single networks by heart.
    """

    planned: bool = False
    max_work: float = 1e10
    width: int = 32
    updates: int = 1000
    learning_rate: float = 0.005
    weight_decay: float = 0.3
    tail: float = 0.1
    runaway: float = 0.04
    noise: float = 0.3

    def __post_init__(self) -> None:
        require_range(self, 0, math.inf, "weight_decay", "tail", "runaway", "noise")
        require_range(self, 1, 1e15, "max_work", "width", "updates")
        require_range(self, 1e-9, 1, "learning_rate")
