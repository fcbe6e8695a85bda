"""Frozen policies, which run without torch."""

from .adaptation import Adaptive
from .describer import Describer
from .graph_encoder import GraphEncoder, GraphSettings
from .onnx_network import ONNX_ENTRY, OnnxNetwork
from .policy import POLICY_FILE, ActorShape, Policy, load_policy, policy_file
from .set_network import LOGIT_LIMIT, weight_shapes

__all__ = [
    "LOGIT_LIMIT",
    "ONNX_ENTRY",
    "POLICY_FILE",
    "ActorShape",
    "Adaptive",
    "Describer",
    "GraphEncoder",
    "GraphSettings",
    "OnnxNetwork",
    "Policy",
    "load_policy",
    "policy_file",
    "weight_shapes",
]
