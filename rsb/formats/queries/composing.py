"""One ONNX model for a query. Its outputs are the declared ones, then sides of comparisons, and then products."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, groupby

import numpy as np
from onnx import ModelProto, TensorProto, helper, version_converter

from rsb.support import Deadline, InputError

from ..network import Network, Port, spans
from ..onnx import STANDARD_DOMAINS, add_prefix, embeddable, read_network, unoptimised
from ..vnnlib import Constant, Factor, Specification, output_column
from .fitting import Member
from .graph import Element, Graph
from .joined_replay import JoinedReplay

_LEAST_OPSET = 7  # from which the nodes added here keep their form
_LEAST_IR_VERSION = 4  # from which weights need not be listed as inputs


def joined(members: Sequence[Member], places: np.ndarray, specification: Specification, deadline: Deadline) -> Network:
    """`places` has the place of each declared input among the network's inputs, which lie in order of their types."""
    place = f"{specification.source}: cannot be joined with its networks"
    model = _composed(members, places, specification, deadline)
    box = None
    if any(member.box is not None for member in members):
        box = np.tile([[-np.inf], [np.inf]], places.max() + 1)
        for member, stop in zip(members, accumulate(one.network.input_size for one in members), strict=True):
            if member.box is not None:
                box[:, places[stop - member.network.input_size : stop]] = member.box
    network = read_network(model, deadline, members[0].network.arithmetic, name=place, box=box)
    replay = JoinedReplay([member.network for member in members], places, specification)
    # The importer compares the network with the joined model only, which a change of operator set may have altered.
    point, declared = np.random.default_rng(0).random(network.input_size), specification.output_size
    point = network.rounded(point if box is None else point.clip(*box))
    if not np.allclose(network.replay(point)[:declared], replay(point)[:declared], equal_nan=True):
        # The joined model may only have been optimised in another way.
        plain = JoinedReplay([unoptimised(member.network) for member in members], places, specification)
        if not np.allclose(unoptimised(network).replay(point)[:declared], plain(point)[:declared], equal_nan=True):
            raise InputError(f"{place}: their outputs change in a common operator set; export each in the same set")
    return replace(network, replay=replay)


def _composed(
    members: Sequence[Member], places: np.ndarray, specification: Specification, deadline: Deadline
) -> ModelProto:
    graph = Graph()
    models = _in_one_opset([embeddable(member.model(deadline)) for member in members], specification.source)
    ports = [
        replace(port, name=f"{number}/{port.name}")
        for number, member in enumerate(members)
        for port in member.network.inputs
    ]
    inputs, outputs, tensors = [], [], []
    for dtype in dict.fromkeys(port.dtype for port in ports):
        inputs.append(_feed(graph, {port: places[span] for port, span in spans(ports) if port.dtype == dtype}))
    for number, (member, model) in enumerate(zip(members, models, strict=True)):
        add_prefix(model.graph, prefix := f"{number}/")
        graph.nodes += model.graph.node
        graph.weights += model.graph.initializer
        tensors += [replace(port, name=prefix + port.name) for port in member.network.outputs]
    outputs += [graph.flat_doubles(port.name) for port in tensors]
    if specification.sides:
        outputs.append(_sides(graph, ports, tensors, places, specification))
    if specification.products:
        outputs += _products(graph, [*map(graph.flat_doubles, inputs), *outputs], specification)
    results = [helper.make_tensor_value_info(name, TensorProto.DOUBLE, None) for name in outputs]
    versions = dict(sorted((_domain(entry.domain), entry.version) for model in models for entry in model.opset_import))
    return helper.make_model(
        helper.make_graph(graph.nodes, "query", graph.inputs, results, graph.weights),
        ir_version=max(_LEAST_IR_VERSION, *(model.ir_version for model in models)),
        opset_imports=[helper.make_opsetid(*entry) for entry in versions.items()],
    )


def _domain(name: str) -> str:
    return "" if name in STANDARD_DOMAINS else name


def _in_one_opset(models: list[ModelProto], source: str) -> list[ModelProto]:
    own = [next(entry.version for entry in model.opset_import if not _domain(entry.domain)) for model in models]
    newest = max(_LEAST_OPSET, *own)
    try:
        return [
            model if opset == newest else version_converter.convert_version(model, newest)
            for model, opset in zip(models, own, strict=True)
        ]
    except (RuntimeError, version_converter.ConvertError):
        cause = f"one of its networks cannot be converted to operator set {newest}; export each in that set"
        raise InputError(f"{source}: {cause}") from None


def _feed(graph: Graph, places: dict[Port, np.ndarray]) -> str:
    """Adds the graph's input for one element type, and gathers each of these tensors from it."""
    used = np.unique(np.concatenate(list(places.values())))
    first, name = next(iter(places)), f"query_input_{len(graph.inputs)}"
    shape = first.shape if first.size == len(used) else (len(used),)  # the bounds make use of an image's shape
    graph.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(first.dtype), shape))
    flat = graph.add("Reshape", name, np.array([-1]))
    for port, own in places.items():
        graph.add("Gather", flat, (own - used[0]).reshape(port.shape), result=port.name)
    return name


def _sides(
    graph: Graph, inputs: Sequence[Port], outputs: Sequence[Port], places: np.ndarray, specification: Specification
) -> str:
    """The sides of typed comparisons, each computed in its own type."""
    declared = np.unique(places, return_index=True)[1]  # for each input of the network, one that it stands for

    @cache
    def flat(name: str) -> str:
        return graph.add("Reshape", name, np.array([-1]))

    @cache
    def variable(number: int) -> Element:
        ports, index = (inputs, declared[number]) if number >= 0 else (outputs, ~number)
        port, span = next(found for found in spans(ports) if index < found[1].stop)
        return Element(graph, graph.add("Gather", flat(port.name), np.array([index - span.start])))

    def constant(written: Constant) -> Element:
        return Element(graph, np.array([written.typed()]))

    sides = [side.value(variable, constant).operand for side, _ in specification.sides]
    return graph.add("Concat", *map(graph.flat_doubles, sides), axis=0)


def _products(graph: Graph, variables: list[str], specification: Specification) -> list[str]:
    """Products that do not read each other are made together. In float64, that of two float32 numbers is exact."""
    input_size, products = len(specification.integer), specification.products
    first = input_size + specification.first_product

    def column(variable: int) -> int:
        return variable if variable >= 0 else input_size + output_column(variable, specification.first_product)

    depths: list[int] = []
    for left, right in products:
        columns = map(column, left.variables + right.variables)
        depths.append(1 + max((depths[place - first] for place in columns if place >= first), default=0))
    order = np.argsort(depths, kind="stable")
    places = np.append(np.arange(first), first + np.argsort(order))

    def factors(known: str, rows: Sequence[Factor]) -> str:
        terms = [[places[column(variable)] for variable in row.variables] for row in rows]
        used = np.unique(np.concatenate(terms))
        weight = np.zeros((len(used), len(rows)))
        for number, row in enumerate(rows):
            np.add.at(weight[:, number], np.searchsorted(used, terms[number]), row.coefficients)
        sums = graph.add("MatMul", graph.add("Gather", known, used[None]), weight)
        return graph.add("Add", sums, np.array([row.constant for row in rows]))

    known = graph.add("Concat", *variables, axis=0)
    for _, numbers in groupby(order, depths.__getitem__):
        lefts, rights = zip(*(products[number] for number in numbers), strict=True)
        made = graph.add("Reshape", graph.add("Mul", factors(known, lefts), factors(known, rights)), np.array([-1]))
        known = graph.add("Concat", known, made, axis=0)
    return [graph.add("Gather", known, places[first:])]
