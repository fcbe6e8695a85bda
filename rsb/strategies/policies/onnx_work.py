"""The work of an ONNX actor that reads the graph, from the shapes that its file declares."""

import math
from collections import Counter

from onnx import GraphProto, TensorShapeProto

from rsb.compiled import PRODUCT, STREAM, WIDTH, spend

NODES_AXIS, EDGES_AXIS = "node_count", "edge_count"


class OnnxWork:
    """Each number that an operator writes costs one operation, or a row's worth in a product of matrices."""

    def __init__(self, graph: GraphProto) -> None:
        values = *graph.input, *graph.value_info, *graph.output
        shapes = {value.name: list(value.type.tensor_type.shape.dim) for value in values}
        self._terms: Counter[tuple[int, int, int]] = Counter()  # by kind of work, and powers of the nodes and edges
        for node in graph.node:
            is_product = node.op_type in ("MatMul", "Gemm")
            inner = shapes.get(node.input[0], [])[-1:] if is_product else []
            for output in node.output:
                self._add(PRODUCT if is_product else STREAM, shapes.get(output, []) + inner)

    def charge(self, nodes: int, edges: int) -> None:
        for (kind, node_power, edge_power), factor in self._terms.items():
            spend(kind, factor * nodes**node_power * edges**edge_power // WIDTH)

    def _add(self, kind: int, axes: list[TensorShapeProto.Dimension]) -> None:
        """Any other axis that varies, such as that of the edges with loops added, counts as long as the edges."""
        varying = [axis.dim_param for axis in axes if not axis.HasField("dim_value")]
        of_nodes = varying.count(NODES_AXIS)
        self._terms[kind, of_nodes, len(varying) - of_nodes] += math.prod(max(axis.dim_value, 1) for axis in axes)
