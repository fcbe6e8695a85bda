"""Symbolic execution of a graph."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto

from rsb.support import NEVER, Deadline

from ..arithmetic import Arithmetic
from ..decisions import Decisions
from ..layers import Affine, Layer
from ..merging import merged
from ..network import Network, Port, Rounding, spans
from ..rounding import Format, Inputs, Tape, precision_of
from ..rows import part
from . import (
    activations,
    arithmetic,
    attention,
    categories,
    classical,
    constants,
    curves,
    element_types,
    forms,
    labels,
    layout,
    logic,
    loops,
    masks,
    normalising,
    quantisers,
    recurrent,
    resizing,
    selection,
    softmax,
    sums,
    windows,
)
from .advice import refuse_unknown_operators
from .builder import Builder, TooLargeToUnroll
from .element_types import check_types, with_type
from .file import TEXT, class_numbers, nested_nodes, read_class_numbers, read_opset, read_tensor
from .ledger import Ledger
from .limits import HELD_NUMBERS, NODES
from .node import Context, Node, Typed
from .quantised import minding_quantisers
from .recording import Recorder, is_recording, record, recorder, recording
from .refusal import Refusal
from .rounded_nodes import as_output, with_rounding
from .schedule import SHAPE_READERS, Step, count_readers
from .scopes import inline_functions, schedule_scope
from .tensor import Computed, Head, Value, as_computed, join_flat

OPERATORS = activations.OPERATORS | arithmetic.OPERATORS | classical.OPERATORS | constants.OPERATORS | curves.OPERATORS
OPERATORS |= element_types.OPERATORS | labels.OPERATORS | layout.OPERATORS | logic.OPERATORS | resizing.OPERATORS
OPERATORS |= normalising.OPERATORS | selection.OPERATORS | softmax.OPERATORS | sums.OPERATORS | windows.OPERATORS
OPERATORS |= attention.OPERATORS | categories.OPERATORS | quantisers.OPERATORS | recurrent.OPERATORS
OPERATORS |= forms.recognising(OPERATORS)

_SHAPE_KEEPING = ("Clip", "Exp", "LeakyRelu", "Log", "PRelu", "Relu", "Sigmoid", "Sqrt", "Tanh")


@dataclass(frozen=True)
class Executed:
    layers: tuple[Layer, ...]
    output: Affine  # before any head
    decisions: Decisions | None
    head: Head | None
    outputs: tuple[Port, ...]
    coarsest: Format  # of the floating-point types that it computes in, and no finer than float32
    rounding: Rounding | None


def execute(
    model: ModelProto,
    inputs: tuple[Port, ...],
    deadline: Deadline,
    arithmetic: Arithmetic,
    is_literal: bool = False,
    fixed: np.ndarray | None = None,
) -> Executed:
    """`fixed` has the value of each input that is a constant, and NaN for the others."""
    model, size = inline_functions(model), sum(port.size for port in inputs)

    def attempt(unrolls: bool, takes_lowest: bool) -> Executed:
        builder = Builder(size, deadline, unrolls, is_literal, takes_lowest)
        try:
            with recording(Recorder(Tape() if arithmetic == "rounded" else None)):
                return _execute(model, inputs, builder, fixed)
        except TooLargeToUnroll:
            unrolls = False
        except Refusal as refusal:
            if not builder.took_lowest:
                raise
            with suppress(Refusal):  # as a plain number it needs none of what a mask does
                return attempt(unrolls, takes_lowest=False)
            raise refusal
        del builder
        return attempt(unrolls, takes_lowest)

    return attempt(unrolls=True, takes_lowest=True)


def _execute(model: ModelProto, inputs: tuple[Port, ...], builder: Builder, fixed: np.ndarray | None) -> Executed:
    may_spell_gelu = any(node.op_type in ("Erf", "Tanh") for node in nested_nodes(model.graph.node))
    context = Context(
        read_opset(model),
        model.producer_name,
        class_numbers(model.graph),
        builder,
        Ledger(),
        may_spell_gelu,
        fixed is not None,
    )
    sizes, tape = [port.size for port in inputs], recorder().tape
    if tape:
        kinds = (
            (span, precision_of(labels.INDEX if port.is_whole else port.dtype).stored) for port, span in spans(inputs)
        )
        record(Inputs(tuple(kinds)), sum(sizes))
    given = {port.name: Typed(_input(port, span, builder, fixed), port.dtype) for port, span in spans(inputs)}
    results = _execute_scope(model.graph, given, context)
    ports = tuple(
        Port(output.name, value.shape, labels.INDEX if dtype == TEXT else dtype)
        for output, (value, dtype) in zip(model.graph.output, results, strict=True)
    )
    results = [_without_head(result, context) if len(results) > 1 else result for result in results]
    output = join_flat([as_output(result, context) for result in results])
    if not output.size:
        raise Refusal("the graph's output is empty")
    coarsest = max([precision_of(np.dtype(np.float32)).stored, *context.formats_seen], key=lambda kind: kind.unit)
    ties, is_whole = output.head and softmax.ties_of(output.head, output.size), [port.is_whole for port in inputs]
    rounding = Rounding(tape, np.repeat(is_whole, sizes), ties) if tape else None
    return Executed(*_finish((), output, builder, context.ledger), output.head, ports, coarsest, rounding)


def _input(port: Port, span: slice, builder: Builder, fixed: np.ndarray | None) -> Value:
    variables = builder.variables(port.shape, span.start)
    if fixed is None or (is_free := np.isnan(values := fixed[span].reshape(port.shape))).all():
        return variables
    constants = np.nan_to_num(values).astype(port.dtype)
    return selection.choose(is_free, variables, constants) if is_free.any() else constants


def with_head(head: Head, network: Network) -> Network:
    """A network that was imported up to its head, with the head written out in neurons."""
    builder, ledger = Builder(network.output.weight.shape[1], NEVER), Ledger()
    scores = Computed((network.output_size,), network.output.weight, network.output.bias, slots=network.output.slots)
    rounding = network.rounding and replace(network.rounding, tape=network.rounding.tape.copy(), ties=None)
    with recording(Recorder(rounding.tape if rounding else None)):
        results = softmax.ranked_softmax(scores, 0, builder, ledger, head)
        layers, output, decisions = _finish(network.layers, results, builder, ledger)
    return replace(
        network, layers=layers, output=output, decisions=decisions, softmax=False, write_head=None, rounding=rounding
    )


def _finish(
    earlier: tuple[Layer, ...], output: Computed, builder: Builder, ledger: Ledger
) -> tuple[tuple[Layer, ...], Affine, Decisions | None]:
    if builder.is_literal:
        return (*earlier, *builder.layers), builder.finish(output), None
    scores, by_label, by_probability = ([], {}, {}) if output.head else ledger.decisions(output)
    layers, rows = merged((*earlier, *builder.layers), builder.finish(join_flat([output, *scores])))
    if not scores:
        return layers, rows, None
    return (
        layers,
        part(rows, slice(output.size)),
        Decisions(part(rows, slice(output.size, None)), by_label, by_probability),
    )


def _execute_scope(graph: GraphProto, given: dict[str, Typed], context: Context) -> list[Typed]:
    steps = schedule_scope(graph, given, context.builder.is_literal)
    refuse_unknown_operators(steps, {"If", "Loop", *OPERATORS}, context.producer)
    outputs = tuple(value.name for value in graph.output)
    readers = count_readers(steps, outputs)
    tensors = given | {tensor.name: _stored(tensor, context) for tensor in graph.initializer if tensor.name in readers}
    held = sum(map(_count_numbers, tensors.values()))
    run = minding_quantisers(steps, _run)

    for step in steps:
        context.builder.deadline.check()
        try:
            NODES.check(next(context.executed))
            if step.operator not in layout.ORDER_KEEPING and step.operator not in SHAPE_READERS:
                tensors |= {name: _without_head(tensors[name], context) for name in dict.fromkeys(step.inputs) if name}
            results = run(step, [_latest(tensors[name], context) if name else None for name in step.inputs], context)
            for index, name in enumerate(step.outputs):
                if readers[name]:
                    if index >= len(results):
                        raise Refusal(f"output {index} ({name!r}) is not supported")
                    tensors[name] = results[index]
                    held += _count_numbers(results[index])
            for name in filter(None, step.inputs):
                readers[name] -= 1
                if not readers[name]:
                    held -= _count_numbers(tensors.pop(name))
            HELD_NUMBERS.check(held)
        except Refusal as refusal:
            raise Refusal(f"{step.place}: {refusal}") from None
    return [tensors[name] for name in outputs]


def _stored(tensor: TensorProto, context: Context) -> Typed:
    if tensor.data_type == TensorProto.STRING:
        return Typed(read_class_numbers(tensor, context.class_numbers), TEXT)
    return Typed(array := read_tensor(tensor), array.dtype)


def _without_head(typed: Typed, context: Context) -> Typed:
    return Typed(softmax.without_head(typed.value, context.builder, context.ledger), typed.dtype)


def _run(step: Step, inputs: list[Typed | None], context: Context) -> list[Typed]:
    if context.has_fixed_inputs and not is_recording():
        inputs = [typed and _unrounded(typed, step) for typed in inputs]
    if not is_recording() or step.operator in ("If", "Loop"):
        return _operate(step, inputs, context)
    return with_rounding(step, inputs, context, partial(_operate, step))


def _unrounded(typed: Typed, step: Step) -> Typed:
    """In exact arithmetic, what follows from a fixed input is worked out as weights are: in float64, with no casts."""
    if typed.dtype.kind != "f" or isinstance(typed.value, Computed):
        return typed
    is_cast = step.operator in element_types.OPERATORS and np.isfinite(typed.value).all()
    return Typed(as_computed(typed.value) if is_cast else typed.value.astype(np.float64), typed.dtype)


def _operate(step: Step, inputs: Sequence[Typed | None], context: Context) -> list[Typed]:
    node = Node(step.proto, inputs, context)
    if step.shape_only and step.operator in _SHAPE_KEEPING and isinstance(node.input(0), Computed):
        # Its input has the same shape and costs no neurons. A policy's standard deviation is such a branch.
        return [Typed(node.input(0), node.type_of(0))]
    if context.opset < 6:
        node.without_effect("consumed_inputs")  # a hint about reusing memory
    try:
        if step.operator in ("If", "Loop"):
            given = {name: typed for name, typed in zip(step.inputs, inputs, strict=True) if typed}
            if step.operator == "Loop":
                results = loops.unroll(node, partial(_run_body, given, context))
                return [Typed(_settle(value, dtype), dtype) for value, dtype in results]
            return _execute_scope(_taken_branch(node), given, context)
        check_types(step.operator, inputs)
        result = (step.may_mask and masks.applied(node)) or OPERATORS[step.operator](node)
        if step.operator == "Abs" and step.feeds_a_domain and isinstance(result, Computed):
            result = context.builder.named(result, (0.0, np.inf))  # no bound on 2·relu(z) - z shows that
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        # numpy does the checking of shapes, axes and indices.
        raise Refusal(
            f"invalid for inputs of shapes {[typed.value.shape for typed in inputs if typed]}: {error}"
        ) from None
    node.refuse_unread_attributes()
    results = [with_type(node, one) for one in (result if isinstance(result, list) else [result])]
    context.formats_seen.update(precision_of(dtype).stored for _, dtype in results)
    return [Typed(_settle(value, dtype), dtype) for value, dtype in results]


def _run_body(outer: dict[str, Typed], context: Context, body: GraphProto, given: dict[str, Typed]) -> list[Typed]:
    NODES.check(next(context.executed))  # a body may have no nodes
    results = [_without_head(result, context) for result in _execute_scope(body, outer | given, context)]
    carried = len(body.input) - 1  # with the condition; the others are stacked, which would lose a constant's doubt
    return results[:carried] + [Typed(as_output(result, context), result.dtype) for result in results[carried:]]


def _taken_branch(node: Node) -> GraphProto:
    branches = node.attribute("else_branch"), node.attribute("then_branch")
    node.refuse_unread_attributes()
    if not all(isinstance(branch, GraphProto) for branch in branches):
        raise Refusal("each branch must be a graph")
    return branches[bool(node.constant(0).item())]


def _settle(value: Value, dtype: np.dtype) -> Value:
    """A result in its stored form: finite, and a plain array if it does not depend on the input."""
    if not isinstance(value, Computed):
        return np.asarray(value)
    if not (np.isfinite(value.weight.data).all() and np.isfinite(value.bias).all()):
        raise Refusal("a weight is not finite")
    if value.head or not value.is_constant:
        return value
    return value.bias.reshape(value.shape).astype(dtype if dtype.kind in "biu" else np.float64)


def _latest(typed: Typed, context: Context) -> Typed:
    return Typed(context.builder.latest(typed.value), typed.dtype)


def _count_numbers(typed: Typed) -> int:
    return typed.value.size + (typed.value.weight.nnz if isinstance(typed.value, Computed) else 0)
