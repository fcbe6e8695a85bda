"""Giving lengths to the symbolic axes of a model's inputs."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, islice, takewhile

import numpy as np
from onnx import GraphProto, ModelProto, TensorShapeProto, ValueInfoProto

from rsb.support import Deadline

from .file import NUMBER_TYPES, graph_inputs, symbolic_axes
from .refusal import Refusal
from .replay import start_session

Shape = Sequence[int] | Mapping[str, Sequence[int]]  # of the only input, or of some by name
_Lengths = dict[str, int]  # by the name of an axis

_MOST_TRIALS = 200
_BATCH = re.compile("batch|^bs$", re.IGNORECASE)


def fix_shapes(graph: GraphProto, shape: Shape) -> None:
    """In place."""
    inputs = {value.name: value for value in graph_inputs(graph)}
    if not isinstance(shape, Mapping) and len(inputs) > 1:
        raise Refusal(f"a shape must name its input, as there are several: {', '.join(inputs)}")
    lengths: _Lengths = {}
    for name, given in shape.items() if isinstance(shape, Mapping) else dict.fromkeys(inputs, shape).items():
        if name not in inputs:
            raise Refusal(f"a shape was given for {name!r}, but the inputs are {', '.join(inputs)}")
        if not all(isinstance(length, int | np.integer) and length > 0 for length in given):
            raise Refusal(f"the shape {list(given)} must hold whole numbers above 0")
        if not inputs[name].type.tensor_type.HasField("shape"):
            inputs[name].type.tensor_type.shape.dim.extend(TensorShapeProto.Dimension() for _ in given)
        if not _takes(inputs[name], given, lengths):
            raise Refusal(f"the shape {list(given)} does not fit input {name!r}, which is {_written(inputs[name])}")
    _set_lengths(graph, lengths)


def fix_declared_shapes(graph: GraphProto, shapes: Sequence[Sequence[int]]) -> None:
    """Those of a query, which may differ from the model's in other ways too."""
    lengths: _Lengths = {}
    for value, shape in zip(graph_inputs(graph), shapes, strict=False):
        if _takes(value, shape, tried := lengths.copy()):
            lengths = tried
    _set_lengths(graph, lengths)


def infer_shapes(model: ModelProto, inputs: int, outputs: int | None, deadline: Deadline) -> None:
    """In place, if just one choice gives so many inputs and outputs. A batch axis is 1 if it can be."""
    values = graph_inputs(model.graph)
    names = list(dict.fromkeys(name for value in values for name in symbolic_axes(value).values()))
    batches, fitting = dict.fromkeys(filter(_BATCH.search, names), 1), list[_Lengths]()
    for known in [batches] * bool(batches) + [{}] * bool(names):
        choices = list(islice(_choices(values, known, names, inputs, deadline), _MOST_TRIALS + 1))
        fitting = fitting or choices
        if choices := _that_run(model, choices, outputs, deadline) if 0 < len(choices) <= _MOST_TRIALS else choices:
            break
    else:  # the import tells best what is wrong
        choices = fitting if len(fitting) == 1 else []
    if len(choices) > 1:
        listed = " or ".join(", ".join(f"{name}={one[name]}" for name in names) for one in choices[:3])
        raise Refusal(f"{inputs:,} inputs fit its symbolic axes in several ways, such as {listed}; pass --shape")
    _set_lengths(model.graph, choices[0] if choices else {})


def _choices(
    values: Sequence[ValueInfoProto], known: _Lengths, names: Sequence[str], size: int, deadline: Deadline
) -> Iterator[_Lengths]:
    def size_with(lengths: _Lengths) -> int:
        return sum(math.prod(_shape(value, lengths)) for value in values)

    deadline.check()
    if not (left := [name for name in names if name not in known]):
        yield from [known] * (size_with(known) == size)
    elif len(left) == 1:
        length = 1 + bisect_left(range(1, size + 1), size, key=lambda one: size_with(known | {left[0]: one}))
        yield from _choices(values, known | {left[0]: length}, names, size, deadline)
    else:
        is_a_factor = all(left[0] in symbolic_axes(value).values() for value in values)
        for length in takewhile(lambda one: size_with(known | {left[0]: one}) <= size, count(1)):
            if not (is_a_factor and size % length):
                yield from _choices(values, known | {left[0]: length}, names, size, deadline)


def _that_run(model: ModelProto, choices: list[_Lengths], outputs: int | None, deadline: Deadline) -> list[_Lengths]:
    """All of them, if onnxruntime cannot load the model as it is."""
    try:
        session, found = start_session(model), []
    except Exception:  # onnxruntime's errors share no narrower base
        return choices
    for lengths in choices:
        deadline.check()
        with suppress(Exception):
            feeds = {
                value.name: np.zeros(_shape(value, lengths), NUMBER_TYPES[value.type.tensor_type.elem_type])
                for value in graph_inputs(model.graph)
            }
            results = session.run(None, feeds)
            if outputs in (None, sum(sum(map(len, one)) if isinstance(one, list) else one.size for one in results)):
                found.append(lengths)
    return found


def _shape(value: ValueInfoProto, lengths: _Lengths) -> list[int]:
    """An axis that has no length yet counts as 1."""
    names, axes = symbolic_axes(value), value.type.tensor_type.shape.dim
    return [lengths.get(names[place], 1) if place in names else axis.dim_value for place, axis in enumerate(axes)]


def _takes(value: ValueInfoProto, shape: Sequence[int], lengths: _Lengths) -> bool:
    """It adds to `lengths`."""
    if len(shape) != len(value.type.tensor_type.shape.dim):
        return False
    for place, name in symbolic_axes(value).items():
        lengths.setdefault(name, int(shape[place]))
    return _shape(value, lengths) == list(shape)


def _set_lengths(graph: GraphProto, lengths: _Lengths) -> None:
    for value in graph_inputs(graph):
        for place, name in symbolic_axes(value).items():
            if name in lengths:
                value.type.tensor_type.shape.dim[place].dim_value = lengths[name]


def _written(value: ValueInfoProto) -> str:
    return f"[{', '.join(str(axis.dim_param or axis.dim_value or '?') for axis in value.type.tensor_type.shape.dim)}]"
