"""Which nodes to execute, and in what order."""

from collections import Counter
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from onnx import GraphProto, NodeProto

from .file import STANDARD_DOMAINS
from .refusal import Refusal

SHAPE_READERS = ("Shape", "Size")


@dataclass(frozen=True)
class Step:
    proto: NodeProto
    index: int  # in the file
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    shape_only: bool = False  # the graph's outputs depend on the shape of its result, but not on the values

    @property
    def operator(self) -> str:
        proto = self.proto
        return proto.op_type if proto.domain in STANDARD_DOMAINS else f"{proto.domain}.{proto.op_type}"

    @property
    def place(self) -> str:
        return f"node {self.proto.name or self.index!r} ({self.operator})"


def schedule(graph: GraphProto, input_name: str) -> list[Step]:
    """The nodes that the outputs depend on, each after those that it reads."""
    steps = [Step(node, index, tuple(node.input), tuple(node.output)) for index, node in enumerate(graph.node)]
    given = {input_name, *(tensor.name for tensor in graph.initializer)} - {""}
    writers: dict[str, int] = {}
    for step in steps:
        for name in filter(None, step.outputs):
            if name in writers or name in given:
                raise Refusal(f"{step.place}: tensor {name!r} is defined twice")
            writers[name] = step.index

    def writers_of(names: tuple[str, ...], reader: str) -> list[int]:
        for name in names:
            if name not in writers and name not in given:
                raise Refusal(f"{reader}: tensor {name!r} is never defined")
        return [writers[name] for name in names if name in writers]

    outputs = tuple(value.name for value in graph.output)
    needs: dict[int, list[int]] = {}
    pending = writers_of(outputs, "graph output")
    while pending:
        if (index := pending.pop()) not in needs:
            needs[index] = writers_of(tuple(filter(None, steps[index].inputs)), steps[index].place)
            pending += needs[index]

    order = sorted(needs)
    if any(writer >= index for index in order for writer in needs[index]):
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise Refusal(f"{steps[error.args[1][0]].place}: the graph has a cycle") from None
    return _mark_shape_only(_pool_before_relu([steps[index] for index in order], outputs), outputs)


def count_readers(steps: list[Step], outputs: tuple[str, ...]) -> Counter[str]:
    return Counter(name for names in (outputs, *(step.inputs for step in steps)) for name in names if name)


def _mark_shape_only(steps: list[Step], outputs: tuple[str, ...]) -> list[Step]:
    valued, marked = set(outputs), []
    for step in reversed(steps):
        shape_only = valued.isdisjoint(step.outputs)
        if not shape_only and step.operator not in SHAPE_READERS:
            valued.update(filter(None, step.inputs))
        marked.append(replace(step, shape_only=shape_only))
    return marked[::-1]


def _pool_before_relu(steps: list[Step], outputs: tuple[str, ...]) -> list[Step]:
    """Swap a Relu with a MaxPool that alone reads it: they commute, and the pooled tensor needs fewer neurons."""
    readers = count_readers(steps, outputs)
    relus = {step.outputs[0]: at for at, step in enumerate(steps) if step.operator == "Relu" and len(step.outputs) == 1}
    for at, pool in enumerate(steps):
        source = pool.inputs[0] if pool.inputs else ""
        if pool.operator in ("MaxPool", "GlobalMaxPool") and source in relus and readers[source] == 1:
            relu = steps[relus[source]]
            steps[relus[source]] = replace(pool, inputs=relu.inputs, outputs=(source, *pool.outputs[1:]))
            steps[at] = replace(relu, inputs=(source,), outputs=pool.outputs[:1])
    return steps
