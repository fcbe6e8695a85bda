"""What a leaf needs to know of an ONNX graph, whether or not the importer reads it."""

from onnx import GraphProto, NodeProto, TensorProto

from rsb.formats.onnx import stored_tensors

_INDEXING = ("Gather", "GatherElements", "GatherND", "ArrayFeatureExtractor")
_ALWAYS_A_PLACE = ("ArgMax", "ArgMin", "Shape", "Size")
_WRAPPING = ("Add", "Sub", "Mul", "Pow", "MatMul", "Gemm", "Einsum", "CumSum", "ReduceSum", "ReduceProd")


def class_names(graph: GraphProto) -> list[str]:
    """In the order in which the importer numbers them."""
    stored = [name.decode(errors="replace") for tensor in graph.initializer for name in tensor.string_data]
    listed = [label for node in graph.node for label in _classes_of(node) if isinstance(label, str)]
    return list(dict.fromkeys(stored + listed))


def listed_classes(graph: GraphProto) -> list[int | str]:
    """Those of the last classifier or ZipMap, if there is one."""
    return next(filter(None, map(_classes_of, reversed(graph.node))), [])


def map_keys(graph: GraphProto) -> dict[str, list[int | str]]:
    return {node.output[0]: _classes_of(node) for node in graph.node if node.op_type == "ZipMap"}


def uses_float16(graph: GraphProto) -> bool:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    types = [source.type.tensor_type.elem_type for source in graph.input]
    types += [tensor.data_type for tensor in stored_tensors(graph)] + [one.i for one in attributes if one.name == "to"]
    return TensorProto.FLOAT16 in types or any(uses_float16(one.g) for one in attributes if one.HasField("g"))


def uses_exp(graph: GraphProto) -> bool:
    return any(node.op_type == "Exp" or any(map(uses_exp, _bodies(node))) for node in graph.node)


def computes_in_int32(graph: GraphProto) -> bool:
    """Whether it adds or multiplies values of that type which depend on its inputs."""
    stored = {tensor.name for tensor in graph.initializer}
    types = {source.name: source.type.tensor_type.elem_type for source in graph.input if source.name not in stored}
    return _wraps(graph, {name: kind == TensorProto.INT32 for name, kind in types.items()})


def _wraps(graph: GraphProto, is_int32: dict[str, bool]) -> bool:
    """`is_int32` has the tensors that vary."""
    is_int32, tables = dict(is_int32), {one.name for one in graph.initializer if one.data_type == TensorProto.INT32}
    for node in graph.node:
        if any(_wraps(body, is_int32) for body in _bodies(node)):
            return True
        if node.op_type in ("Shape", "Size") or is_int32.keys().isdisjoint(node.input):
            continue
        takes_first = node.op_type in (*_INDEXING, "Reshape", "Slice", "Tile", "Expand", "Split", "Pad")
        gives_int32 = any(is_int32.get(name, name in tables) for name in node.input[: 1 if takes_first else None])
        if gives_int32 and node.op_type in _WRAPPING:
            return True
        if node.op_type == "Cast":
            gives_int32 = any(one.name == "to" and one.i == TensorProto.INT32 for one in node.attribute)
        is_int32 |= dict.fromkeys(node.output, gives_int32)
    return False


def _bodies(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def indexing_inputs(graph: GraphProto) -> set[str]:
    """The inputs from which an index is computed, other than through a label."""
    names = {source.name for source in graph.input} - {tensor.name for tensor in graph.initializer}
    return _indexing(graph, {name: {name} for name in names}, names)


def _indexing(graph: GraphProto, sources: dict[str, set[str]], inputs: set[str]) -> set[str]:
    found = set[str]()
    for node in graph.node:
        read = set[str]().union(*(sources.get(name, ()) for name in node.input))
        if node.op_type in _INDEXING:
            found.update(sources.get(node.input[1], ()))
        for body in _bodies(node):
            carried = {source.name: inputs for source in body.input[1:]}  # a loop's first input counts its trips
            found, read = found | _indexing(body, sources | carried, inputs), inputs
        sources |= dict.fromkeys(node.output, set() if node.op_type in _ALWAYS_A_PLACE else read)
    return found


def _classes_of(node: NodeProto) -> list[int | str]:
    lists = (attribute for attribute in node.attribute if attribute.name.startswith("classlabels_"))
    return [label for one in lists for label in (*one.ints, *(name.decode(errors="replace") for name in one.strings))]
