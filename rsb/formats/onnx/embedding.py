"""Making a model fit to be a part of a larger one."""

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from .file import class_numbers, nested_graphs
from .scopes import inline_functions


def embeddable(model: ModelProto) -> ModelProto:
    """With no local functions, and tensors of numbers as its outputs. The model may be changed in place."""
    model = inline_functions(model)
    numbers = class_numbers(model.graph)
    for graph in nested_graphs(model.graph):
        del graph.value_info[:]
        _without_maps(graph)
        _without_text(graph, numbers)
    return model


def add_prefix(outermost: GraphProto, prefix: str) -> None:
    """To the name of every node and tensor, in place."""
    for graph in nested_graphs(outermost):
        for named in (*graph.input, *graph.output, *graph.value_info, *graph.initializer, *graph.node):
            named.name = named.name and prefix + named.name
        for node in graph.node:
            for names in node.input, node.output:
                names[:] = [name and prefix + name for name in names]


def _without_maps(graph: GraphProto) -> None:
    for node in graph.node:
        if node.op_type == "ZipMap":
            node.CopyFrom(NodeProto(op_type="Identity", name=node.name, input=node.input, output=node.output))
    for output in graph.output:
        if output.type.HasField("sequence_type"):
            output.type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, None))


def _without_text(graph: GraphProto, numbers: dict[bytes, int]) -> None:
    """Class names become the numbers that the importer gives them. It lets no output depend on other text."""
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.name == "classlabels_strings" and attribute.strings:
            attribute.CopyFrom(helper.make_attribute("classlabels_ints", [numbers[name] for name in attribute.strings]))
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.STRING and all(name in numbers for name in tensor.string_data):
            array = np.array([numbers[name] for name in tensor.string_data], np.int64).reshape(tensor.dims)
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    for output in graph.output:
        if output.type.tensor_type.elem_type == TensorProto.STRING:
            output.type.tensor_type.elem_type = TensorProto.INT64
