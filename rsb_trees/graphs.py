"""What a leaf needs to know of an ONNX graph, whether or not the importer reads it."""

import gzip
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto

from rsb.formats.onnx import stored_tensors


def files_of(network: Path) -> list[Path]:
    """It, and those in which it keeps weights."""
    content = network.read_bytes()
    try:
        graph = ModelProto.FromString(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content).graph
    except DecodeError:  # onnxruntime also has a format of its own
        return [network]
    names = {entry.value for one in stored_tensors(graph) for entry in one.external_data if entry.key == "location"}
    return [network, *filter(Path.is_file, (network.parent / name for name in sorted(names)))]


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


def _classes_of(node: NodeProto) -> list[int | str]:
    lists = (attribute for attribute in node.attribute if attribute.name.startswith("classlabels_"))
    return [label for one in lists for label in (*one.ints, *(name.decode(errors="replace") for name in one.strings))]
