from .actor_critics import ActorCritics
from .batch import MASKED_LOGIT, Observations, Packed, collate, pack, trimmed
from .gcn import Gcn
from .own_actor import OwnScores

__all__ = ["MASKED_LOGIT", "ActorCritics", "Gcn", "Observations", "OwnScores", "Packed", "collate", "pack", "trimmed"]
