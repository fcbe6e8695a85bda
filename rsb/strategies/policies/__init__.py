"""Frozen policies, which run without torch."""

from .describer import Describer, Describing, blank_rows
from .graph_encoder import GraphEncoder, GraphSettings
from .onnx_network import ONNX_ENTRY, OnnxNetwork, actor_inputs, made_up_description
from .onnx_work import EDGES_AXIS, NODES_AXIS
from .policy import POLICY_FILE, ActorShape, Policy, load_policy, policy_file
from .set_network import LOGIT_LIMIT, score_sets, weight_shapes
