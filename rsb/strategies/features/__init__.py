"""What a policy or a user's own code reads of a subproblem."""

from .edges import EdgeList, EdgeSettings, KeptEdges, edge_list
from .families import (
    FEATURE_VERSION,
    KERNELS,
    Choices,
    Description,
    FeatureSettings,
    describe,
    features_of,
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
from .menu import MENU, Look, ask_for, before_moves, decode, move_of, only_code, split_choices, take_a_look
from .moves import describe_moves, describe_offers
from .objective import OBJECTIVE_FEATURES, objective_features
from .own import ByScore, OwnCode
from .parts import FEATURE_LIMIT, OMEGA_CEILING, OMEGA_FLOOR, Shortlisting
