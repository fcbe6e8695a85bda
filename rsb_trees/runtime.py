"""A behaviour tree on py_trees. It needs py_trees and, if it has networks, numpy and onnxruntime."""

import argparse
import functools
import gzip
import json
import math
import operator
import os
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import py_trees
from py_trees.common import Status

TRACE_FORMAT = 1
_NARROW_INTEGERS = ("int8", "int16", "int32", "uint8", "uint16", "uint32")
FOR_EVER = "and so on from tick {}, for ever"


class Fault(Exception):
    """The model did something that has no meaning, or a trace does not fit it."""


def idiv(a: int, b: int) -> int:
    return (a - mod(a, b)) // b


def mod(a: int, b: int) -> int:
    """With the sign of `a`, so that `idiv` truncates."""
    return abs(a) % abs(b) * (1 if a >= 0 else -1)


def add(*values: float) -> float:
    return functools.reduce(operator.add, values)


def mult(*values: float) -> float:
    return functools.reduce(operator.mul, values)


def element(place: int, elements: Sequence[Any]) -> Any:
    if not 0 <= place < len(elements):
        raise Fault(f"the index {place} is outside an array of {len(elements)}")
    return elements[place]


def earlier(array: str, place: int, reader: int) -> int:
    """The index with which an element reads its own array."""
    if not 0 <= place < reader:
        raise Fault(not_earlier(array, place, reader))
    return place


def not_earlier(array: str, place: int, reader: int) -> str:
    return f"{array}[{reader}] reads {array}[{place}], but may read only the elements before it"


class Network:
    """Its inputs and outputs are flat, one tensor after another. The file is read on first use."""

    def __init__(self, path: Path, names: Sequence[str] = (), keys: Mapping[str, Sequence[Any]] | None = None) -> None:
        """A class name is given as its place in `names`. `keys` orders the values of each output that is a map."""
        self.path, self.names, self.keys = path, names, keys or {}

    @functools.cached_property
    def session(self) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports on each model to its maker
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # Listed states and saved traces hold these very results, and optimisations would round otherwise.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        source = gzip.decompress(self.path.read_bytes()) if self.path.suffix.lower() == ".gz" else str(self.path)
        return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"], enable_fallback=0)

    @functools.cached_property
    def ports(self) -> list[tuple[str, list[int], str]]:
        """Each input's name, shape and type."""
        ports = []
        for source in self.session.get_inputs():
            shape = [length if isinstance(length, int) and length > 0 else 1 for length in source.shape]
            kind = source.type.removeprefix("tensor(").removesuffix(")")
            ports.append((source.name, shape, {"float": "float32", "double": "float64"}.get(kind, kind)))
        return ports

    @functools.cached_property
    def output_names(self) -> list[str]:
        return [output.name for output in self.session.get_outputs()]

    @functools.cached_property
    def limits(self) -> Any:
        """[2, inputs]: the least and the greatest value that each input takes."""
        import numpy

        ends = {"bool": (0, 1), "float16": (-65504, 65504), "int64": (-(2**53), 2**53), "uint64": (0, 2**53)}
        ends |= {kind: (numpy.iinfo(kind).min, numpy.iinfo(kind).max) for kind in _NARROW_INTEGERS}
        pairs = [ends.get(kind, (-math.inf, math.inf)) for _, _, kind in self.ports]
        return numpy.repeat(numpy.array(pairs, float), [math.prod(shape) for _, shape, _ in self.ports], axis=0).T

    def fits(self, rows: Any) -> Any:
        return ((self.limits[0] <= rows) & (rows <= self.limits[1])).all(axis=-1)

    def tensors(self, rows: Any) -> dict[str, Any]:
        """Rows that fit, in each input's type and shape behind the first axis. A real number is float32 first."""
        import numpy

        tensors, stop = {}, 0
        for name, shape, kind in self.ports:
            start, stop = stop, stop + math.prod(shape)
            with numpy.errstate(over="ignore"):
                values = rows[:, start:stop].astype("float32" if "float" in kind else kind)
            tensors[name] = values.astype(kind).reshape(len(rows), *shape)
        return tensors

    def run(self, tensors: dict[str, Any], row: int) -> list[list[float]]:
        """The numbers of each output."""
        session, feed = self.session, {name: tensor[row, ...] for name, tensor in tensors.items()}
        try:
            return list(map(self._numbers, self.output_names, session.run(self.output_names, feed)))
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise Fault(f"{self.path.name} fails: {' '.join(str(error).split())}") from None

    def _numbers(self, name: str, output: Any) -> list[float]:
        if isinstance(output, list):
            return [entry[key] for entry in output for key in self.keys.get(name, entry)]
        return list(map(self.names.index, output.flat)) if output.dtype == object else output.ravel().tolist()

    def outputs(self, *inputs: float) -> list[float]:
        import numpy

        if not self.fits(row := numpy.array(inputs, float)):
            raise Fault(f"{list(inputs)} is outside the types of the inputs of {self.path.name}")
        found = [float(value) for output in self.run(self.tensors(row[None]), 0) for value in output]
        if not all(map(math.isfinite, found)):
            raise Fault(f"{self.path.name} gives {found} on {list(inputs)}")
        return found

    def argmax(self, *inputs: float) -> int:
        found = self.outputs(*inputs)
        return found.index(max(found))


class State(dict[str, Any]):
    """The variables. Choices are drawn at random, or taken from `script`, and are noted in `chosen`."""

    def __init__(self, domains: dict[str, Any], seed: int) -> None:
        self.domains, self.random, self.line = domains, random.Random(seed), 0
        self.script: Iterator[Any] | None = None
        self.chosen: list[Any] = []
        self.deferred: list[Callable[[State], None]] = []

    def store(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            domain = self.domains[name]
            if not (value in domain if isinstance(domain, list) else domain[0] <= value <= domain[1]):
                raise Fault(f"{name} would be {value!r}, which is outside its domain")
        self.update(values)

    def store_cells(self, names: Sequence[str], *cells: tuple[int, Any]) -> None:
        """The first to name a cell wins."""
        self.store({names[place]: value for place, value in reversed(cells)})

    def choose(self, *options: Any) -> Any:
        value = self.random.choice(options) if self.script is None else next(self.script, None)
        if value not in options:
            raise Fault(f"the trace chooses {value!r}, which is not on offer")
        self.chosen.append(options[options.index(value)])
        return self.chosen[-1]

    def between(self, low: Any, high: Any) -> Any:
        draw: Any = self.random.randint if isinstance(low, int) else self.random.uniform
        value = draw(low, high) if self.script is None else next(self.script, None)
        if not (isinstance(value, int | type(low)) and low <= value <= high):
            raise Fault(f"the trace chooses {value!r}, which is not from {low} to {high}")
        self.chosen.append(type(low)(value))
        return self.chosen[-1]


class Leaf(py_trees.behaviour.Behaviour):
    def __init__(self, name: str, state: State, act: Callable[[State], Status]) -> None:
        super().__init__(name)
        self.state, self.act = state, act

    def update(self) -> Status:
        return self.act(self.state)


class Remap(py_trees.decorators.Decorator):
    def __init__(self, name: str, child: py_trees.behaviour.Behaviour, old: Status, new: Status) -> None:
        super().__init__(name, child)
        self.old, self.new = old, new

    def update(self) -> Status:
        return self.new if self.decorated.status == self.old else self.decorated.status


def with_true_memory(composite: Any) -> Any:
    """Make a composite with memory go on where it was running, even if it has been interrupted since."""
    plain_tick, kept = composite.tick, list[Any]()

    def tick() -> Iterator[py_trees.behaviour.Behaviour]:
        if kept:
            composite.status, (composite.current_child, *succeeded) = Status.RUNNING, kept
            for child in succeeded:
                child.status = Status.SUCCESS
        for node in plain_tick():
            if node is composite:
                succeeded = [child for child in node.children if child.status == Status.SUCCESS]
                kept[:] = [node.current_child, *succeeded] if node.status == Status.RUNNING else []
            yield node

    composite.tick = tick
    return composite


class Program(NamedTuple):
    domains: dict[str, Any]
    start: Callable[[State], None]
    prerequisite: Callable[[State], bool]
    before: Callable[[State], None]
    build: Callable[[State], py_trees.behaviour.Behaviour]
    after: Callable[[State], None]


def play(program: Program, ticks: int, seed: int, script: list[list[Any]] | None = None) -> Iterator[dict[str, Any]]:
    """A record of the start and of each tick. A `script` holds the choices of each, and then sets their number."""
    state = State(program.domains, seed)
    root = program.build(state)
    for tick in range(ticks + 1 if script is None else len(script)):
        state.script, state.chosen, statuses = None if script is None else iter(script[tick]), [], {}
        try:
            if tick == 0:
                program.start(state)
            elif program.prerequisite(state):
                program.before(state)
                statuses = {node.name: node.status.value.lower() for node in root.tick()}
                while state.deferred:
                    state.deferred.pop(0)(state)
                program.after(state)
            if script is not None and len(script[tick]) > len(state.chosen):
                raise Fault("the trace has more choices than the model")
        except (Fault, ArithmeticError, ValueError) as error:
            raise Fault(f"line {state.line}, {f'in tick {tick}' if tick else 'at the start'}: {error}") from None
        yield {"tick": tick, "nodes": statuses, "variables": dict(state), "choices": state.chosen}


def as_line(record: dict[str, Any]) -> str:
    nodes = " ".join(f"{name}:{status}" for name, status in record["nodes"].items()) or "not ticked"
    variables = " ".join(f"{name}={value!r}" for name, value in record["variables"].items())
    return f"tick {record['tick']}: {nodes} | {variables}" if record["tick"] else f"start: {variables}"


def read_trace(path: Path, specification: int | None) -> dict[str, Any]:
    """From a trace, or from the JSON of `rsb tree verify`."""
    try:
        trace = json.loads(path.read_bytes())
        if isinstance(trace, list):
            traces = [
                entry["trace"] for n, entry in enumerate(trace, 1) if "trace" in entry and specification in (None, n)
            ]
            if not traces:
                raise Fault(f"{path}: holds no trace{f' for specification {specification}' if specification else ''}")
            trace = traces[0]
        if trace["format"] == TRACE_FORMAT and all(isinstance(choices, list) for choices in script_of(trace)):
            return trace
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise Fault(f"{path}: not a trace of format {TRACE_FORMAT}")


def script_of(trace: dict[str, Any]) -> list[list[Any]]:
    return [tick["choices"] for tick in trace["ticks"]]


def main(program: Program) -> None:
    parser = argparse.ArgumentParser(description="Tick the tree and print its trace.")
    parser.add_argument("--ticks", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--replay", type=Path, metavar="FILE", help="take the choices from a trace")
    parser.add_argument("--specification", type=int, metavar="N", help="whose trace; default: the first")
    parser.add_argument("--json", action="store_true")
    flags = parser.parse_args()
    try:
        trace = read_trace(flags.replay, flags.specification) if flags.replay else None
        show(play(program, flags.ticks, flags.seed, script_of(trace) if trace else None), flags.json, trace)
    except Exception as error:  # onnxruntime's errors share no narrower base
        sys.exit(f"{parser.prog}: {error}")


def show(records: Iterator[dict[str, Any]], as_json: bool, replayed: dict[str, Any] | None = None) -> None:
    """A trace's loop is shown only if the run is still that of the trace."""
    ticks = []
    for record in records:
        if as_json or replayed:
            ticks.append(record)
        if not as_json:
            print(as_line(record))
    loop = replayed.get("repeats_from") if replayed and replayed["ticks"] == ticks else None
    if loop not in range(1, len(ticks)):
        loop = None
    if as_json:
        print(json.dumps({"format": TRACE_FORMAT, "ticks": ticks} | ({"repeats_from": loop} if loop else {})))
    elif loop:
        print(FOR_EVER.format(loop))
