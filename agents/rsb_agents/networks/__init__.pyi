from .actor import Actor, Describer, Policy
from .actor_critics import ActorCritics
from .batch import MASKED_LOGIT, Observations, Packed, collate, pack, trimmed
from .freezing import freeze_module
from .gcn import Gcn
from .graphs import joined, packed_graph
from .plain_state import load_torch_state, torch_state
from .set_network import SetCritics
from .stored_graphs import graph_arrays, graphs_in

__all__ = [
    "MASKED_LOGIT",
    "Actor",
    "ActorCritics",
    "Describer",
    "Gcn",
    "Observations",
    "Packed",
    "Policy",
    "SetCritics",
    "collate",
    "freeze_module",
    "graph_arrays",
    "graphs_in",
    "joined",
    "load_torch_state",
    "pack",
    "packed_graph",
    "torch_state",
    "trimmed",
]
