"""Whether onnxruntime rounds a graph as the imported layers would be rounded."""

from onnx import GraphProto, NodeProto, helper, numpy_helper

_MOVES = {"Flatten", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Identity", "Dropout"}
_ACTIVATIONS = {"Relu", "Sigmoid", "Softmax"}
_PRODUCTS = {"Gemm", "MatMul", "Conv"}


def rounds_as_imported(graph: GraphProto, has_head: bool) -> bool:
    """True for a chain with at most one product and then one bias between activations.

    The importer merges anything more into one layer. Terms can cancel in that, and the merged weights then say
    nothing of what was rounded on the way.
    """
    # A Softmax that is no head is imported in another form. The work of a branch or a function is not in these nodes.
    if sum(node.op_type == "Softmax" for node in graph.node) > has_head:
        return False
    if any(node.op_type == "If" or node.domain not in ("", "ai.onnx") for node in graph.node):
        return False
    constants = {tensor.name: tensor for tensor in graph.initializer}
    stages = {source.name: 0 for source in graph.input if source.name not in constants}  # 1: a product, 2: a bias
    for node in graph.node:
        computed = [name for name in node.input if name in stages]
        if not computed:
            continue
        stage, others = stages[computed[0]], [name for name in node.input if name and name not in stages]
        if len(computed) > 1 or computed[0] not in node.input[:2]:
            return False
        if node.op_type in _ACTIVATIONS:
            stage = 0
        elif node.op_type in _PRODUCTS and stage == 0:
            stage = len(others)
        elif node.op_type in ("Add", "Sub"):
            if others[0] not in constants or numpy_helper.to_array(constants[others[0]]).any():
                if stage == 2:
                    return False
                stage = 2
        elif not (node.op_type in _MOVES or (node.op_type == "MaxPool" and stage == 0 and _is_tiled(node))):
            return False
        stages[node.output[0]] = stage
    return True


def _is_tiled(pool: NodeProto) -> bool:
    settings = {attribute.name: helper.get_attribute_value(attribute) for attribute in pool.attribute}
    return settings.get("strides") == settings["kernel_shape"] and max(settings.get("dilations", [1])) == 1
