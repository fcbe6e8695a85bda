"""Small networks with curves, jumps and products. Each has three inputs and two outputs."""

import numpy as np

from onnx_graphs import Graph, ints
from rsb.compiled import blocks
from rsb.formats import Products


def _dense(graph, value, inputs, outputs):
    return graph.Gemm(value, (inputs, outputs), (outputs,), alpha=inputs**-0.5)


def curves(graph):
    first = _dense(graph, "x", 3, 5)
    both = graph.Concat(graph.Gelu(graph.Mul(first, 2.0)), graph.Sin(graph.Mul(first, 3.0)), axis=1)
    positive = graph.Add(graph.Softplus(_dense(graph, graph.Relu(_dense(graph, both, 10, 6)), 6, 4)), 0.2)
    return graph.Add(graph.Log(positive), graph.HardSwish(_dense(graph, both, 10, 4)))


def products(graph):
    gated = graph.Mul(graph.Relu(_dense(graph, "x", 3, 4)), _dense(graph, "x", 3, 4))
    return graph.Div(graph.Relu(_dense(graph, gated, 4, 4)), graph.Add(graph.Pow(_dense(graph, "x", 3, 4), 2.0), 1.0))


def stairs(graph):
    first = graph.Add(graph.Sign(_dense(graph, "x", 3, 6)), graph.Relu(_dense(graph, "x", 3, 6)))
    return graph.Add(graph.Floor(graph.Mul(_dense(graph, first, 6, 4), 2.0)), _dense(graph, "x", 3, 4))


def attention(graph):
    tokens = graph.Reshape(_dense(graph, "x", 3, 6), ints(3, 2))
    mixed = graph.MatMul(graph.Softmax(graph.MatMul(tokens, graph.Transpose(tokens))), tokens)
    return graph.Relu(
        graph.LayerNormalization(_dense(graph, graph.Reshape(mixed, ints(1, 6)), 6, 4), (4,), epsilon=0.1)
    )


CURVED = {kind.__name__: kind for kind in (curves, products, stairs, attention)}


def curved_model(kind, seed=0):
    graph = Graph((1, 3), opset=20, seed=seed)
    _dense(graph, CURVED[kind](graph), 4, 2)
    return graph.model()


def values_by_id(relaxation, points):
    """[points, ids] twice: the inputs and each neuron's z, and the same with its output.

    They are the network's own, but for the squares of products, which only a relaxation defines.
    """
    network, folded, before, after = relaxation.network, relaxation.folded, points, points
    is_square = np.zeros(network.input_size, bool)
    for layer in network.layers:
        z = (layer.weight @ after.T).T + layer.bias
        before, after = np.hstack([before, z]), np.hstack([after, layer.apply(z.T).T])
        is_square = np.append(is_square, np.full(len(layer.bias), isinstance(layer, Products)))
    if is_square.any():
        rows, free = blocks.densify(folded.exact_rows, folded.inputs + folded.neurons), relaxation.free_inputs
        variables = np.zeros((len(points), rows.shape[1]))
        variables[:, : len(free)] = (points - relaxation.centre)[:, free] / relaxation.radius[free]
        for neuron in np.flatnonzero(relaxation.origin >= 0):
            if is_square[own := relaxation.origin[neuron]]:
                before[:, own] = variables @ rows[neuron] + folded.exact_bias[neuron]
                after[:, own] = before[:, own] ** 2
            variables[:, folded.inputs + neuron] = after[:, own]
    return before, after
