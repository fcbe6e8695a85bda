"""Graphs within a graph: local functions, and the branches of If."""

from collections.abc import Iterable
from copy import deepcopy
from graphlib import CycleError, TopologicalSorter

from onnx import GraphProto, ModelProto, NodeProto

from .file import nested_nodes, subgraphs
from .integer_kernels import without_integer_kernels
from .limits import NODES
from .refusal import Refusal
from .schedule import Step, schedule


def inline_functions(model: ModelProto) -> ModelProto:
    if not model.functions:
        return model
    from onnx import inliner  # few files need it

    NODES.check(_count_inlined_nodes(model))
    explicit = _with_default_attributes(model)
    try:
        return inliner.inline_local_functions(explicit)
    except Exception as error:  # onnx's errors share no narrower base
        raise Refusal(f"its local functions cannot be inlined: {error}") from None


def _with_default_attributes(model: ModelProto) -> ModelProto:
    """A copy in which each call states the defaults of its function, because the inliner forgets them."""
    model = deepcopy(model)
    defaults = {(one.domain, one.name, one.overload): one.attribute_proto for one in model.functions}
    for nodes, inherited in [(model.graph.node, ()), *((one.node, one.attribute_proto) for one in model.functions)]:
        for node in nested_nodes(nodes):
            references = {attribute.name: attribute.ref_attr_name for attribute in node.attribute}
            for default in defaults.get((node.domain, node.op_type, node.overload), ()):
                if default.name not in references:
                    node.attribute.append(default)
                elif references[default.name] not in ("", *(attribute.name for attribute in inherited)):
                    raise Refusal(
                        f"attribute {default.name} of local function {node.op_type} may be left without a value"
                    )
    return model


def _count_inlined_nodes(model: ModelProto) -> int:
    def calls(nodes: Iterable[NodeProto]) -> list[tuple[str, str, str]]:
        return [(node.domain, node.op_type, node.overload) for node in nested_nodes(nodes)]

    bodies = {(one.domain, one.name, one.overload): calls(one.node) for one in model.functions}
    counts: dict[tuple[str, str, str], int] = {}
    try:
        for name in TopologicalSorter(bodies).static_order():
            counts[name] = sum(counts[call] for call in bodies[name]) if name in bodies else 1
    except CycleError as error:
        raise Refusal(f"local function {error.args[1][0][1]} calls itself") from None
    return sum(counts.get(call, 1) for call in calls(model.graph.node))


def schedule_scope(graph: GraphProto, given: Iterable[str], is_literal: bool) -> list[Step]:
    """The steps of a graph that may read the tensors `given`. What a node's branches read follows its own inputs."""
    outline = GraphProto(node=graph.node, output=graph.output)
    for node in outline.node:
        node.input.extend(_captured(node))
    steps = schedule(outline, {*given, *(tensor.name for tensor in graph.initializer)} - {""}, is_literal)
    return without_integer_kernels(steps)


def _captured(node: NodeProto) -> list[str]:
    names: list[str] = []
    for graph in subgraphs(node):
        own = {"", *(value.name for value in graph.input), *(tensor.name for tensor in graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        read = [name for inner in graph.node for name in (*inner.input, *_captured(inner))]
        names += (name for name in (*read, *(value.name for value in graph.output)) if name not in own)
    return names
