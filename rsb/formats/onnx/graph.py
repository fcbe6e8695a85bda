"""Symbolic execution of a graph."""

import math

import numpy as np
from onnx import ModelProto

from rsb.support import Deadline

from ..layers import Affine, Layer
from . import activations, arithmetic, constants, layout, resizing, selection, windows
from .builder import Builder
from .file import Input, read_opset, read_tensor
from .limits import HELD_NUMBERS
from .node import Node
from .refusal import Refusal
from .schedule import SHAPE_READERS, Step, count_readers, schedule
from .tensor import Computed, Head, Value, join_flat

OPERATORS = activations.OPERATORS | arithmetic.OPERATORS | constants.OPERATORS | layout.OPERATORS
OPERATORS |= resizing.OPERATORS | selection.OPERATORS | windows.OPERATORS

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


def execute(model: ModelProto, source: Input, deadline: Deadline) -> tuple[tuple[Layer, ...], Affine, Head | None]:
    """The layers, the output before any head, and that head."""
    opset, steps = read_opset(model), schedule(model.graph, source.name)
    _refuse_unknown_operators(steps)
    outputs = tuple(value.name for value in model.graph.output)
    readers = count_readers(steps, outputs)
    builder = Builder(math.prod(source.shape), deadline)
    values: dict[str, Value] = {
        tensor.name: read_tensor(tensor) for tensor in model.graph.initializer if tensor.name in readers
    }
    values[source.name] = Computed.variables(source.shape, 0)
    held = sum(map(_count_numbers, values.values()))

    for step in steps:
        deadline.check()
        try:
            results = _run(step, [values[name] if name else None for name in step.inputs], opset, builder)
            for index, name in enumerate(step.outputs):
                if readers[name]:
                    if index >= len(results):
                        raise Refusal(f"output {index} ({name!r}) is not supported")
                    values[name] = results[index]
                    held += _count_numbers(results[index])
            for name in filter(None, step.inputs):
                readers[name] -= 1
                if not readers[name]:
                    held -= _count_numbers(values.pop(name))
            HELD_NUMBERS.check(held)
        except Refusal as refusal:
            raise Refusal(f"{step.place}: {refusal}") from None

    results = [values[name] for name in outputs]
    if len(results) > 1 and (head := _head_among(results)):
        raise Refusal(f"a {head} head must be the graph's only output, but the outputs are {list(outputs)}")
    output = join_flat(results)
    if not output.size:
        raise Refusal("the graph's output is empty")
    return tuple(builder.layers), builder.finish(output), output.head


def _refuse_unknown_operators(steps: list[Step]) -> None:
    # Advice comes first: the other unknown operators tend to vanish once it is followed.
    for step in steps:
        if step.operator in _ADVICE:
            raise Refusal(f"{step.place}: {_ADVICE[step.operator]}")
    for step in steps:
        if step.operator not in OPERATORS:
            raise Refusal(f"{step.place}: operator {step.operator} is not supported")


def _run(step: Step, inputs: list[Value | None], opset: int, builder: Builder) -> list[Value]:
    if step.shape_only and step.operator in _SHAPE_KEEPING and inputs and isinstance(inputs[0], Computed):
        # Its input has the same shape and costs no neurons. A policy's standard deviation is such a branch.
        return [inputs[0]]
    head = _head_among([value for value in inputs if value is not None])
    if head and step.operator not in layout.ORDER_KEEPING and step.operator not in SHAPE_READERS:
        raise Refusal(f"it reads the result of a {head}, which is supported only as the network's head")
    node = Node(step.proto, inputs, opset, builder)
    if opset < 6:
        node.without_effect("consumed_inputs")  # a hint about reusing memory
    try:
        result = OPERATORS[step.operator](node)
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        # numpy does the checking of shapes, axes and indices.
        shapes = [value.shape for value in inputs if value is not None]
        raise Refusal(f"invalid for inputs of shapes {shapes}: {error}") from None
    node.refuse_unread_attributes()
    return [_settle(value) for value in (result if isinstance(result, list) else [result])]


def _settle(value: Value) -> Value:
    """A result in its stored form: finite, and a plain array if it does not depend on the input."""
    if not isinstance(value, Computed):
        return np.asarray(value)
    if not (np.isfinite(value.weight.data).all() and np.isfinite(value.bias).all()):
        raise Refusal("a weight is not finite")
    return value if value.weight.nnz or value.head else value.bias.reshape(value.shape)


def _head_among(values: list[Value]) -> Head | None:
    return next((value.head for value in values if isinstance(value, Computed) and value.head), None)


def _count_numbers(value: Value) -> int:
    return value.size + (value.weight.nnz if isinstance(value, Computed) else 0)
