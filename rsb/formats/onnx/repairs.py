"""tf2onnx leaves two of TensorFlow's operators in its files, which no runtime knows. Keras's GELU needs one."""

import numpy as np
from onnx import GraphProto, helper, numpy_helper

from .file import STANDARD_DOMAINS, subgraphs


def spell_out_foreign_operators(graph: GraphProto) -> None:
    """In place: Erfc becomes 1 - Erf, and Expm1 becomes Exp - 1."""
    for index, node in reversed(list(enumerate(graph.node))):
        for inner in subgraphs(node):
            spell_out_foreign_operators(inner)
        if node.op_type in ("Erfc", "Expm1") and node.domain in STANDARD_DOMAINS and len(node.output) == 1:
            result = node.output[0]
            curve, one = f"{result}/curve", f"{result}/one"
            graph.initializer.append(numpy_helper.from_array(np.ones((), np.float32), one))
            node.op_type, operands = ("Erf", [one, curve]) if node.op_type == "Erfc" else ("Exp", [curve, one])
            node.output[0] = curve
            graph.node.insert(index + 1, helper.make_node("Sub", operands, [result]))
