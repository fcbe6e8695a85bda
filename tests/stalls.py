"""Small instances of the kinds on which one way of splitting, or linear bounds alone, make no headway."""

import numpy as np

from onnx_graphs import Graph
from rsb.formats import Goal, Property, Region
from rsb.formats.onnx.reader import read_network
from tiny import Tiny, box_property


def constrained_property(network, lower, upper, outputs, limit, at_most=(), equal=(), integer=False):
    """Unsafe where `outputs @ y <= limit`, among the inputs that meet some pairs of a row and its right side."""
    pairs = [*at_most, *equal, *((-np.array(row), -side) for row, side in equal)]
    size = network.input_size
    goal = Goal(
        np.vstack([outputs, np.zeros((len(pairs), network.output_size))]),
        np.array([limit, *(side for _, side in pairs)], float),
        np.zeros(1 + len(pairs), bool),
        np.vstack([np.zeros(size), *(row for row, _ in pairs)]),
    )
    region = Region(np.full(size, float(lower)), np.full(size, float(upper)), (goal,))
    return Property(size, network.output_size, (region,), np.resize(integer, size))


def mean_of_maxima(side, window, limit):
    graph = Graph((1, 1, side, side))
    graph.GlobalAveragePool(graph.MaxPool("x", kernel_shape=[window] * 2, strides=[window] * 2))
    network = read_network(graph.model())
    return network, box_property(network, [-1], -limit, 0, 1)


def monotone(seed, inputs=2, width=8, margin=1e-3):
    """Two copies of a network that rises with each input; the second gets more of the first input."""
    random, both = np.random.default_rng(seed), np.eye(2)
    first, bias, second = random.random((width, inputs)), random.standard_normal(width) / 2, random.random((1, width))
    network = Tiny.of((np.kron(both, first), np.tile(bias, 2)), (np.kron(both, second), [0, 0])).network()
    rows = [(row, 0) for row in np.kron([1, -1], np.eye(inputs))]
    return network, constrained_property(network, -1, 1, [-1, 1], -margin, rows[:1], rows[1:])


def on_a_plane(seed, weights):
    """It fails near one point of the plane `weights @ x = 1`."""
    random, weights = np.random.default_rng(seed), np.array(weights, float)
    network = Tiny.random(seed, (len(weights), 8, 1)).network()
    values = network.evaluate(random.dirichlet(np.ones(len(weights)), 300) / weights)
    return network, constrained_property(network, 0, 1, [1], np.quantile(values, 0.02), equal=[(weights, 1)])


def curved(seed, inputs, width, margin):
    """Steep tanh neurons. It holds by `margin` times the output's range, or fails if that is negative."""
    random = np.random.default_rng(seed)
    first = random.standard_normal((width, inputs)) * 10 ** random.uniform(-1, 1, (width, 1))
    tiny = Tiny.of((first, random.standard_normal(width)), (random.standard_normal((1, width)), [0]))
    tiny.activation = "Tanh"
    return _sampled(tiny.network(), margin)


def pools(seed, inputs, margin):
    random = np.random.default_rng(seed)

    def dense(value, before, after):
        weight, bias = (random.standard_normal(shape).astype(np.float32) for shape in ((before, after), after))
        return graph.Gemm(value, weight, bias / 4)

    def pooled(value):
        return graph.Flatten(graph.MaxPool(graph.Reshape(value, np.array([1, 1, -1])), kernel_shape=[2], strides=[2]))

    graph = Graph((1, inputs))
    dense(pooled(dense(pooled(graph.Relu(dense("x", inputs, 6))), 3, 6)), 3, 1)
    return _sampled(read_network(graph.model()), margin)


def _sampled(network, margin):
    """The limit lies by the least value that a search on ever finer clouds of points finds."""
    random = np.random.default_rng(0)
    points = random.uniform(-1.2, 1.2, (20_000, network.input_size)).clip(-1, 1)
    spread = np.ptp(network.evaluate(points))
    for reach in 0.1 * 0.5 ** np.arange(16):
        best = points[np.argsort(network.evaluate(points)[:, 0])[:50]].repeat(20, 0)
        points = np.vstack([best[:1], (best + reach * random.standard_normal(best.shape)).clip(-1, 1)])
    return network, box_property(network, [1], network.evaluate(points).min() - margin * spread)
