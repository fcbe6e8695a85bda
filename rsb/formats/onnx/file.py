"""From a path to a model with all of its weights in memory."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    external_data_helper,
    helper,
    numpy_helper,
)

from rsb.support import Deadline

from ..network import Port
from ..rounding import BFLOAT16
from .limits import FILE_BYTES, NODES, TENSOR_ELEMENTS
from .refusal import Refusal

STANDARD_DOMAINS = ("", "ai.onnx")
NUMBER_TYPES: dict[int, np.dtype] = {
    helper.np_dtype_to_tensor_dtype(dtype): dtype
    for dtype in map(np.dtype, ("bool", "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"))
}
TEXT = np.dtype(object)  # of class names, which are held as their numbers

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**22
_ANY_OPSET = 13  # for a file that uses no standard operator


def read_model(source: Path | ModelProto, deadline: Deadline) -> ModelProto:
    """A model in memory is copied, so the caller's stays as it is."""
    if isinstance(source, ModelProto):
        FILE_BYTES.check(source.ByteSize())
        if any(map(external_data_helper.uses_external_data, stored_tensors(source.graph))):
            raise Refusal("its weights are in an external file; pass the network's path, or load them first")
        content, folder = source.SerializeToString(), Path()
    else:
        content, folder = _read_bytes(source, deadline), source.parent
    if not content:
        raise Refusal("the file is empty")
    if content.startswith(b"version https://git-lfs"):
        raise Refusal("this is a Git LFS pointer, not the network; run `git lfs pull`")
    try:
        model = ModelProto.FromString(content)
    except (DecodeError, UnicodeDecodeError):
        raise Refusal("not an ONNX file, or a damaged or truncated one") from None
    if not model.graph.output:
        raise Refusal("not an ONNX network: it has no graph with an output")
    if model.graph.sparse_initializer:
        raise Refusal("sparse initializers are not supported")
    NODES.check(sum(1 for _ in nested_nodes(model.graph.node)))
    if {entry.domain for entry in (*model.opset_import, *model.graph.node)} == {"ai.onnx.ml"}:
        model.opset_import.append(helper.make_opsetid("", _ANY_OPSET))
    _load_external_data(model.graph, folder, len(content), deadline)
    return model


def read_opset(model: ModelProto) -> int:
    versions = {entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS}
    if len(versions) != 1:
        raise Refusal("the file must declare one version of the standard operator set; it may be truncated")
    return versions.pop()


def graph_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def symbolic_axes(value: ValueInfoProto) -> dict[int, str]:
    """Their names by place. Axes of one name are equally long."""
    axes = enumerate(value.type.tensor_type.shape.dim)
    return {place: axis.dim_param or f"{value.name}[{place}]" for place, axis in axes if axis.dim_value <= 0}


def read_inputs(graph: GraphProto) -> tuple[Port, ...]:
    inputs = tuple(map(_read_input, graph_inputs(graph)))
    if not inputs:
        raise Refusal("the graph has no input")
    if len({port.name for port in inputs}) < len(inputs):
        raise Refusal(f"the inputs {[port.name for port in inputs]} do not all have names of their own")
    TENSOR_ELEMENTS.check(sum(port.size for port in inputs))
    return inputs


def _read_input(value: ValueInfoProto) -> Port:
    name, declared = value.name, value.type.tensor_type
    if declared.elem_type not in NUMBER_TYPES:
        raise Refusal(f"input {name!r} has the unsupported type {type_name(declared.elem_type)}")
    if not declared.HasField("shape"):
        raise Refusal(f"input {name!r} declares no shape; pass --shape")
    if (axes := symbolic_axes(value)).keys() - {0}:
        listed = ", ".join(f"{place} ({label})" for place, label in axes.items())
        raise Refusal(f"input {name!r} has the symbolic axes {listed}, whose lengths are not known; pass --shape")
    return Port(
        name, tuple(max(length.dim_value, 1) for length in declared.shape.dim), NUMBER_TYPES[declared.elem_type]
    )


def read_tensor(tensor: TensorProto) -> np.ndarray:
    if external_data_helper.uses_external_data(tensor):
        raise Refusal(f"tensor {tensor.name!r} of a local function is in an external file, which is not supported")
    try:
        array = numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise Refusal(f"tensor {tensor.name!r} is damaged ({error})") from None
    if tensor.data_type == TensorProto.BFLOAT16:
        return array.astype(BFLOAT16)
    if array.dtype.kind not in "biuf":
        raise Refusal(f"tensor {tensor.name!r} has the unsupported type {type_name(tensor.data_type)}")
    return array


def class_numbers(graph: GraphProto) -> dict[bytes, int]:
    """The place of each class name among all that the file lists."""
    lists = [tensor.string_data for tensor in graph.initializer]
    for node in nested_nodes(graph.node):
        lists += [attribute.strings for attribute in node.attribute if attribute.name == "classlabels_strings"]
    return {name: place for place, name in enumerate(dict.fromkeys(name for names in lists for name in names))}


def classes_of(node: NodeProto) -> list[int | str]:
    """Those that a classifier or a ZipMap lists."""
    lists = (attribute for attribute in node.attribute if attribute.name.startswith("classlabels_"))
    return [label for one in lists for label in (*one.ints, *(name.decode(errors="replace") for name in one.strings))]


def map_keys(graph: GraphProto) -> dict[str, list[int | str]]:
    """For each tensor that is a list of maps, their keys in order."""
    return {node.output[0]: classes_of(node) for node in graph.node if node.op_type == "ZipMap" and node.output}


def read_class_numbers(tensor: TensorProto, numbers: dict[bytes, int]) -> np.ndarray:
    try:
        return np.array([numbers[name] for name in tensor.string_data]).reshape(tensor.dims)
    except (KeyError, ValueError):
        raise Refusal(f"tensor {tensor.name!r} has the unsupported type STRING") from None


def type_name(data_type: int) -> str:
    return TensorProto.DataType.Name(data_type) if data_type in TensorProto.DataType.values() else str(data_type)


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def nested_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from nested_nodes(graph.node)


def nested_graphs(graph: GraphProto) -> list[GraphProto]:
    """The graph itself comes first."""
    return [graph, *(inner for node in nested_nodes(graph.node) for inner in subgraphs(node))]


def stored_tensors(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for node in nested_nodes(graph.node):
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        yield from (tensor for inner in subgraphs(node) for tensor in inner.initializer)


def weight_files(network: Path) -> list[Path]:
    """The other files in which a network says that it keeps weights. Empty if it cannot be read as ONNX."""
    with suppress(OSError, EOFError, ValueError, zlib.error, DecodeError):
        content = network.read_bytes()
        content = gzip.decompress(content) if content.startswith(_GZIP_MAGIC) else content
        if b"location" in content:  # most networks need no parsing
            tensors = stored_tensors(ModelProto.FromString(content).graph)
            names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
            return [network.parent / name for name in sorted(names)]
    return []


def _read_bytes(path: Path, deadline: Deadline) -> bytes:
    chunks, size = [], 0
    try:
        FILE_BYTES.check(path.stat().st_size)
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            while chunk := stream.read(_CHUNK_BYTES):
                deadline.check()
                size += len(chunk)
                FILE_BYTES.check(size)
                chunks.append(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Refusal(f"damaged or truncated gzip data ({error})") from None
    except (OSError, ValueError) as error:
        raise Refusal(f"cannot read the file: {getattr(error, 'strerror', None) or error}") from None
    return b"".join(chunks)


def _load_external_data(graph: GraphProto, folder: Path, size: int, deadline: Deadline) -> None:
    for tensor in filter(external_data_helper.uses_external_data, stored_tensors(graph)):
        deadline.check()
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        try:
            available = (folder / location).stat().st_size - int(entries.get("offset", 0))
            size += max(int(entries.get("length", 0)) or available, 0)
            FILE_BYTES.check(size)
            # onnx itself refuses a location outside the folder.
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (OSError, ValueError, TypeError, RuntimeError, onnx.checker.ValidationError) as error:
            cause = getattr(error, "strerror", None) or error
            raise Refusal(f"cannot read tensor {tensor.name!r} from external data file {location!r}: {cause}") from None
        tensor.data_location = TensorProto.DEFAULT
        del tensor.external_data[:]
