"""Small instances that need a search, and the steps of their certificates."""

import struct
from functools import cache
from itertools import pairwise

import numpy as np

import rsb
import rsb_check
from onnx_graphs import Graph, ints
from rsb.formats.onnx import read_network
from rsb_check.records import read_header, read_records


def dense(graph, value, sizes, activation):
    for index, (before, after) in enumerate(pairwise(sizes)):
        value = getattr(graph, activation)(value) if index else value
        weight = graph.random.standard_normal((after, before)).astype(graph.dtype) * 1.5 / before**0.5
        value = graph.Gemm(value, weight, (after,), transB=1, beta=0.25)
    return value


def convolved(graph, value, channels, count, **spacing):
    return graph.Conv(value, graph.random.standard_normal((count, channels, 3, 3), np.float32) / 4, (count,), **spacing)


def normalised(graph, value, count):
    return graph.BatchNormalization(value, (count,), (count,), (count,), np.full(count, 1.7, np.float32))


def pooled(graph):
    value = graph.Relu(convolved(graph, graph.Div(graph.Sub("x", 0.1), 0.7), 1, 2, pads=[1] * 4))
    value = graph.MaxPool(value, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 0, 0])
    value = graph.AveragePool(value, kernel_shape=[2, 2], pads=[1, 0, 0, 0])
    dense(graph, graph.Flatten(value), (4, 8, 3), "Relu")


def residual(graph):
    first = normalised(graph, convolved(graph, "x", 1, 2, strides=[2, 2], pads=[1] * 4), 2)
    second = convolved(graph, graph.Relu(first), 2, 2, pads=[1] * 4)
    both = graph.Concat(graph.Relu(graph.Add(first, second)), graph.Mul(first, 0.3), axis=1)
    value = graph.Add(graph.MatMul(graph.Reshape(both, ints(0, -1)), (16, 6)), (6,))
    dense(graph, graph.Relu(value), (6, 3), "Relu")


NETWORKS = {
    "relu": ((1, 12), lambda graph: dense(graph, "x", (12, 14, 14, 3), "Relu")),
    "deep": ((1, 13), lambda graph: dense(graph, "x", (13, 70, 70, 70, 3), "Relu")),
    "sigmoid": ((1, 12), lambda graph: dense(graph, graph.Mul("x", 2.0), (12, 6, 6, 3), "Sigmoid")),
    "tanh": ((1, 3), lambda graph: dense(graph, "x", (3, 8, 8, 3), "Tanh")),
    "few": ((1, 3), lambda graph: dense(graph, "x", (3, 12, 12, 12, 3), "Relu")),
    "pooled": ((1, 1, 4, 4), pooled),
    "residual": ((1, 1, 4, 4), residual),
}


@cache
def network(kind, seed=0, dtype=np.float32):
    shape, build = NETWORKS[kind]
    build(graph := Graph(shape, seed=seed, dtype=dtype))
    return graph.model(), int(np.prod(shape))


def text_of(inputs, radius, limits, constraint=""):
    """Y_0 or Y_1 falls to its limit. The first input of a larger network is fixed."""
    lines = [f"(declare-const {name}_{at} Real)" for name, count in (("X", inputs), ("Y", 3)) for at in range(count)]
    for at in range(inputs):
        lower, upper = (0.1, 0.1) if at == 0 and inputs > 3 else (-radius, radius)
        lines.append(f"(assert (and (>= X_{at} {lower}) (<= X_{at} {upper})))")
    goals = f"(assert (or (<= Y_0 {limits[0]:.9f}) (and (<= Y_1 {limits[1]:.9f}) (<= Y_2 1000))))"
    return "\n".join([*lines, constraint, goals])


@cache
def extremes(kind, seed, radius, dtype=np.float32):
    """The least outputs that a local search meets, and how far the outputs vary."""
    model, inputs = network(kind, seed, dtype)
    random, evaluate = np.random.default_rng(0), read_network(model, arithmetic="exact").evaluate
    lower, upper = (np.where((np.arange(inputs) == 0) & (inputs > 3), 0.1, end) for end in (-radius, radius))
    points, aims = random.uniform(lower, upper, (200, inputs)), (np.arange(200), np.arange(200) % 2)
    spread, values = np.ptp(evaluate(points), axis=0)[:2], evaluate(points)[aims]
    for step in np.geomspace(2 * radius, radius / 30, 150):
        moved = (points + random.normal(0, step, points.shape) * (random.random(points.shape) < 0.3)).clip(lower, upper)
        found = evaluate(moved)[aims]
        points, values = np.where((found < values)[:, None], moved, points), np.minimum(found, values)
    return values.reshape(-1, 2).min(axis=0), spread


def instance(folder, kind, seed=0, margin=0.2, constraint="", dtype=np.float32):
    """A negative margin makes the property false."""
    radius = {"deep": 0.014, "pooled": 0.04}.get(kind, 0.7)
    (model, inputs), (least, spread) = network(kind, seed, dtype), extremes(kind, seed, radius, dtype)
    path = folder / f"{kind}-{margin}.vnnlib"
    path.write_text(text_of(inputs, radius, least - margin * (spread + 0.01), constraint))
    return model, path


def any_move(seed):
    """Every kind of move, in a seeded order, after a probe that must leave no trace."""
    random = np.random.default_rng(seed)

    def strategy(subproblem):
        candidates, inputs, neurons = subproblem.candidates, subproblem.inputs, subproblem.neurons
        split = rsb.Split(int(candidates.id[candidates.intercept.argmax()]))
        moves = [rsb.Optimise(), rsb.Optimise(1000), rsb.Cut(), rsb.Propagate(), rsb.Tighten()]
        moves += [rsb.Tighten(np.append(inputs.id, neurons.id))]
        for own in (one for one in (inputs, neurons) if len(one.id) and subproblem.depth < 6):
            at = random.integers(len(own.id))
            lower, upper = float(own.lower[at]), float(own.upper[at])
            moves += [rsb.Split(int(own.id[at]), 0.7 * lower + 0.3 * upper)] * (upper - lower > 1e-3)
        if subproblem.is_opening and subproblem.idle < 3:
            moves = [rsb.Rebound(1, 5), rsb.Rebound(5), rsb.Attempt(100_000)]
        elif random.random() < 0.4 or subproblem.depth > 8:
            subproblem.probe(split)
            return split
        return moves[random.integers(len(moves))]

    return strategy


def read_steps(path):
    with open(path, "rb") as file:
        return read_header(file), list(read_records(file))


def write_steps(path, is_rounded, steps):
    """From the manual's account of the format."""
    content = b"RSB certificate\n" + struct.pack("<4I", 1, is_rounded, 0, 0)
    for kind, subject, other, arrays in [*steps, (rsb_check.Kind.END, 0, 0, [])]:
        body = b"".join(struct.pack("<4I", 8, *one.shape, 0) + one.astype("<f8").tobytes() for one in arrays)
        content += struct.pack("<4I", kind, subject, other, len(body)) + body
    path.write_bytes(content)
    return path
