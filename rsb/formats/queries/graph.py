"""The nodes of a query's model, as they are added."""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []
        self.inputs: list[ValueInfoProto] = []

    def add(self, operator: str, *operands: str | np.ndarray, result: str = "", **attributes: int) -> str:
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        result = result or f"query_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))  # type: ignore[arg-type]
        return result

    def flat_doubles(self, name: str) -> str:
        return self.add("Cast", self.add("Reshape", name, np.array([-1])), to=TensorProto.DOUBLE)

    def _constant(self, array: np.ndarray) -> str:
        self.weights.append(numpy_helper.from_array(array, f"query_constant_{len(self.weights)}"))
        return self.weights[-1].name


@dataclass(frozen=True)
class Element:
    """One number of the graph. Arithmetic on it adds a node for each operation, so that each rounds in its type."""

    graph: Graph
    operand: str | np.ndarray

    def __add__(self, other: "Element") -> "Element":
        return self._applied("Add", np.add, other)

    def __sub__(self, other: "Element") -> "Element":
        return self._applied("Sub", np.subtract, other)

    def __mul__(self, other: "Element") -> "Element":
        return self._applied("Mul", np.multiply, other)

    def __neg__(self) -> "Element":
        return self._applied("Neg", np.negative)

    def _applied(self, operator: str, function: np.ufunc, *others: "Element") -> "Element":
        operands = [element.operand for element in (self, *others)]
        if all(isinstance(operand, np.ndarray) for operand in operands):  # onnxruntime may use a wider type
            return Element(self.graph, function(*operands))
        return Element(self.graph, self.graph.add(operator, *operands))
