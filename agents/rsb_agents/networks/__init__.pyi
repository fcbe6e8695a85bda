from .actor import Actor, Describer, Policy
from .actor_critics import ActorCritics
from .batch import MASKED_LOGIT, Observations, Packed, collate, pack, trimmed
from .freezing import freeze_module
from .gcn import Gcn
from .own_actor import OwnScores
from .plain_state import load_torch_state, torch_state
from .set_network import SetCritics
from .stored_graphs import graph_arrays, with_graphs

__all__ = [
    "MASKED_LOGIT",
    "Actor",
    "ActorCritics",
    "Describer",
    "Gcn",
    "Observations",
    "OwnScores",
    "Packed",
    "Policy",
    "SetCritics",
    "collate",
    "freeze_module",
    "graph_arrays",
    "load_torch_state",
    "pack",
    "torch_state",
    "trimmed",
    "with_graphs",
]
