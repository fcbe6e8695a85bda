"""Symbolic execution of a graph."""

from dataclasses import dataclass

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto

from rsb.support import Deadline

from ..layers import Affine, Layer
from ..merging import merged
from ..network import Port, spans
from . import activations, arithmetic, constants, curves, element_types, layout, resizing, selection, softmax, windows
from .builder import Builder
from .element_types import check_types, type_of_result
from .file import read_opset, read_tensor
from .limits import HELD_NUMBERS
from .node import Node
from .refusal import Refusal
from .schedule import SHAPE_READERS, Step, count_readers, schedule
from .tensor import Computed, Head, Value, join_flat

OPERATORS = activations.OPERATORS | arithmetic.OPERATORS | constants.OPERATORS | layout.OPERATORS
OPERATORS |= element_types.OPERATORS | resizing.OPERATORS | selection.OPERATORS | windows.OPERATORS
OPERATORS |= curves.OPERATORS | softmax.OPERATORS

_SHAPE_KEEPING = ("Clip", "Exp", "LeakyRelu", "Log", "PRelu", "Relu", "Sigmoid", "Sqrt", "Tanh")

_ARGMAX_ADVICE = (
    "an index is not a continuous output; export the scores before it and compare them in the property "
    "(in Stable-Baselines3: policy.action_net of the actor's features, or policy.q_net)"
)
_SAMPLING_ADVICE = "random sampling is not supported; export the deterministic action"
_ADVICE = {
    "ArgMax": _ARGMAX_ADVICE,
    "ArgMin": _ARGMAX_ADVICE,
    "Multinomial": _SAMPLING_ADVICE,
    "RandomNormal": _SAMPLING_ADVICE,
    "RandomNormalLike": _SAMPLING_ADVICE,
}


@dataclass(frozen=True)
class Executed:
    layers: tuple[Layer, ...]
    output: Affine  # before any head
    head: Head | None
    outputs: tuple[Port, ...]
    coarsest: np.dtype  # of the floating-point types that it computes in, and no finer than float32


def execute(model: ModelProto, inputs: tuple[Port, ...], deadline: Deadline) -> Executed:
    opset, steps = read_opset(model), _schedule(model.graph, [port.name for port in inputs])
    _refuse_unknown_operators(steps)
    outputs = tuple(value.name for value in model.graph.output)
    readers = count_readers(steps, outputs)
    builder = Builder(sum(port.size for port in inputs), deadline)
    weights = {tensor.name: read_tensor(tensor) for tensor in model.graph.initializer if tensor.name in readers}
    values: dict[str, Value] = {port.name: Computed.variables(port.shape, span.start) for port, span in spans(inputs)}
    values |= weights
    types = {port.name: port.dtype for port in inputs} | {name: weight.dtype for name, weight in weights.items()}
    held = sum(map(_count_numbers, values.values()))

    for step in steps:
        deadline.check()
        try:
            if step.operator not in layout.ORDER_KEEPING and step.operator not in SHAPE_READERS:
                values |= {
                    name: softmax.without_head(values[name], builder) for name in dict.fromkeys(step.inputs) if name
                }
            operands = [values[name] if name else None for name in step.inputs]
            results = _run(step, operands, [types.get(name) for name in step.inputs], opset, builder)
            for index, name in enumerate(step.outputs):
                if readers[name]:
                    if index >= len(results):
                        raise Refusal(f"output {index} ({name!r}) is not supported")
                    values[name], types[name] = results[index]
                    held += _count_numbers(values[name])
            for name in filter(None, step.inputs):
                readers[name] -= 1
                if not readers[name]:
                    held -= _count_numbers(values.pop(name))
            HELD_NUMBERS.check(held)
        except Refusal as refusal:
            raise Refusal(f"{step.place}: {refusal}") from None

    finals = [values[name] for name in outputs]
    if len(finals) > 1:
        finals = [softmax.without_head(value, builder) for value in finals]
    output = join_flat(finals)
    if not output.size:
        raise Refusal("the graph's output is empty")
    ports = tuple(Port(name, values[name].shape, types[name]) for name in outputs)
    coarsest = np.dtype(np.float16 if np.dtype(np.float16) in types.values() else np.float32)
    layers, affine = tuple(builder.layers), builder.finish(output)
    if any(layer.operator.is_linked for layer in layers):  # the others keep the ids that recorded searches give them
        layers, affine = merged(layers, affine)
    return Executed(layers, affine, output.head, ports, coarsest)


def _schedule(graph: GraphProto, inputs: list[str]) -> list[Step]:
    given = [TensorProto(name=name) for name in (*inputs, *(tensor.name for tensor in graph.initializer))]
    return schedule(GraphProto(node=graph.node, output=graph.output, initializer=given), "")


def _refuse_unknown_operators(steps: list[Step]) -> None:
    # Advice comes first: the other unknown operators tend to vanish once it is followed.
    for step in steps:
        if step.operator in _ADVICE:
            raise Refusal(f"{step.place}: {_ADVICE[step.operator]}")
    for step in steps:
        if step.operator not in OPERATORS:
            raise Refusal(f"{step.place}: operator {step.operator} is not supported")


def _run(
    step: Step, inputs: list[Value | None], types: list[np.dtype | None], opset: int, builder: Builder
) -> list[tuple[Value, np.dtype]]:
    """Each result, with its type."""
    node = Node(step.proto, inputs, types, opset, builder)
    if step.shape_only and step.operator in _SHAPE_KEEPING and inputs and isinstance(inputs[0], Computed):
        # Its input has the same shape and costs no neurons. A policy's standard deviation is such a branch.
        return [(inputs[0], node.type_of(0))]
    check_types(step.operator, inputs, types)
    if opset < 6:
        node.without_effect("consumed_inputs")  # a hint about reusing memory
    try:
        result = OPERATORS[step.operator](node)
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        # numpy does the checking of shapes, axes and indices.
        shapes = [value.shape for value in inputs if value is not None]
        raise Refusal(f"invalid for inputs of shapes {shapes}: {error}") from None
    node.refuse_unread_attributes()
    typed = [(value, type_of_result(node, value)) for value in (result if isinstance(result, list) else [result])]
    return [(_settle(value, dtype), dtype) for value, dtype in typed]


def _settle(value: Value, dtype: np.dtype) -> Value:
    """A result in its stored form: finite, and a plain array if it does not depend on the input."""
    if not isinstance(value, Computed):
        return np.asarray(value)
    if not (np.isfinite(value.weight.data).all() and np.isfinite(value.bias).all()):
        raise Refusal("a weight is not finite")
    if value.weight.nnz or value.head:
        return value
    return value.bias.reshape(value.shape).astype(np.float64 if dtype.kind == "f" else dtype)


def _count_numbers(value: Value) -> int:
    return value.size + (value.weight.nnz if isinstance(value, Computed) else 0)
