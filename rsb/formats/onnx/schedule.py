"""Which nodes to execute, and in what order."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from onnx import GraphProto, NodeProto

from .file import STANDARD_DOMAINS
from .refusal import Refusal

SHAPE_READERS = ("Shape", "Size")
MASK_READERS = ("ArgMax", "ReduceMax", "Softmax")
_MASK_KEEPING = (
    "Add",
    "Div",
    "Expand",
    "Flatten",
    "Identity",
    "Max",
    "Mul",
    "Reshape",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
    "Where",
)
_WITH_A_DOMAIN = {"Div": 1, "Log": 0, "Pow": 0, "Reciprocal": 0, "Sqrt": 0}  # and the input that must keep to it
_SIGN_KEEPING = ("Add", "Div", "Identity", "Mul", "ReduceMean", "ReduceSum", "Reshape")


@dataclass(frozen=True)
class Step:
    proto: NodeProto
    index: int  # in the file
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    shape_only: bool = False  # the graph's outputs depend on the shape of its result, but not on the values
    may_mask: bool = False  # its result leads only to MASK_READERS, so it may hold minus infinity
    feeds_a_domain: bool = False  # so it matters that bounds know the sign of its result

    @property
    def operator(self) -> str:
        proto = self.proto
        return proto.op_type if proto.domain in STANDARD_DOMAINS else f"{proto.domain}.{proto.op_type}"

    @property
    def place(self) -> str:
        return f"node {self.proto.name or self.index!r} ({self.operator})"


def schedule(graph: GraphProto, given: Set[str], is_literal: bool = False) -> list[Step]:
    """The nodes that the outputs depend on, each after those that it reads. `given` names the inputs and weights."""
    steps = [Step(node, index, tuple(node.input), tuple(node.output)) for index, node in enumerate(graph.node)]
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
    ordered = [steps[index] for index in order]
    ordered = ordered if is_literal else _pool_before_relu(ordered, outputs)
    return _marked(_without_guards_against_nan(ordered, outputs), outputs)


def count_readers(steps: list[Step], outputs: tuple[str, ...]) -> Counter[str]:
    return Counter(name for names in (outputs, *(step.inputs for step in steps)) for name in names if name)


def _marked(steps: list[Step], outputs: tuple[str, ...]) -> list[Step]:
    """With what the later steps make of each one's result."""
    valued, read_as_numbers, restricted, marked = set(outputs), set(outputs), set[str](), []
    for step in reversed(steps):
        step = replace(
            step,
            shape_only=valued.isdisjoint(step.outputs),
            may_mask=step.operator in _MASK_KEEPING and read_as_numbers.isdisjoint(step.outputs),
            feeds_a_domain=not restricted.isdisjoint(step.outputs),
        )
        if not step.shape_only and step.operator not in SHAPE_READERS:
            valued.update(filter(None, step.inputs))
        if not step.may_mask and step.operator not in (*MASK_READERS, *SHAPE_READERS):
            read_as_numbers.update(filter(None, step.inputs))
        if step.feeds_a_domain and step.operator in _SIGN_KEEPING:
            restricted.update(step.inputs)
        elif step.operator in _WITH_A_DOMAIN:
            restricted.update(step.inputs[_WITH_A_DOMAIN[step.operator] :][:1])
        marked.append(step)
    return marked[::-1]


def _without_guards_against_nan(steps: list[Step], outputs: tuple[str, ...]) -> list[Step]:
    """torch writes Where(IsNaN(p), 0, p) after a Softmax, for rows that are wholly masked. Those are refused."""
    shares = {step.outputs[:1] for step in steps if step.operator == "Softmax"}
    tests = {step.outputs[:1]: step.inputs for step in steps if step.operator == "IsNaN" and step.inputs in shares}
    for at, step in enumerate(steps):
        if step.operator == "Where" and tests.get(step.inputs[:1]) == step.inputs[2:]:
            steps[at] = replace(step, proto=NodeProto(op_type="Identity", name=step.proto.name), inputs=step.inputs[2:])
    readers = count_readers(steps, outputs)
    return [step for step in steps if step.outputs[:1] not in tests or readers[step.outputs[0]]]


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
