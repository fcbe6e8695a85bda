"""What a policy or a user's own code reads of a subproblem."""

from .codes import Look, ask_for, decode, made_by, move_of, only_code, split_choices, take_a_look
from .edges import EdgeList, EdgeSettings, KeptEdges, edge_list
from .families import (
    FEATURE_VERSION,
    FIRST_MENU,
    KERNELS,
    Choices,
    Description,
    FeatureSettings,
    describe,
    features_of,
    rows_for,
    shortlisting_of,
)
from .graph import (
    RAW_FEATURES,
    RAW_LIMIT,
    EdgeWeights,
    NeuronGraph,
    NeuronMask,
    adjacency_of,
    graph_of,
    raw_features,
    root_nodes,
    spreading_of,
)
from .lookahead import FEATURE_NAMES
from .menu import MENU_NAMES, CompiledMenu, Menu, before_moves, menu_from, menu_named
from .move_names import GATE_INPUTS
from .moves import describe_moves, describe_offers
from .objective import OBJECTIVE_FEATURES, objective_features
from .opening import price_of
from .own import ByScore, OwnCode
from .parts import FEATURE_LIMIT, OMEGA_CEILING, OMEGA_FLOOR
from .shortlist import Shortlisting
