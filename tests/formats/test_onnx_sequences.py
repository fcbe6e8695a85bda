"""Recurrent layers, loops, attention and its masks, against onnxruntime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from scipy.special import erf, softmax

import rsb
from onnx_graphs import Graph, ints, read_and_compare
from rsb.formats.onnx.limits import NODES
from rsb.formats.onnx.reader import read_network
from rsb.support.errors import InputError

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
BOTH = {"direction": "bidirectional"}
FUTURE = ~np.tri(4, dtype=bool)


def recurrent(kind, is_full=True, **attributes):
    graph = Graph((3, 2, 2))
    directions, rows = 1 + (attributes.get("direction") == "bidirectional"), 2 * GATES[kind]
    inputs = ["x", (directions, rows, 2), (directions, rows, 2)]
    if is_full:
        inputs += [(directions, 2 * rows), np.array([3, 2], np.int32), (directions, 2, 2)]
        inputs += [graph.input("memory", (directions, 2, 2)), (directions, 6)] if kind == "LSTM" else []
    return graph, getattr(graph, kind)(*inputs, outputs=2 + (kind == "LSTM"), hidden_size=2, **attributes)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, options) for kind in GATES for options in ({"is_full": False}, {"direction": "reverse"}, BOTH)),
        *((kind, {"clip": 0.4}) for kind in GATES),
        ("RNN", {"activations": ["Relu", "Softsign"], **BOTH}),
        ("RNN", {"activations": ["Elu"], "activation_alpha": [0.5]}),
        ("GRU", {"linear_before_reset": 1}),
        (
            "GRU",
            {"activations": ["HardSigmoid", "Affine"], "activation_alpha": [0.2, 2.0], "activation_beta": [0.5, 1.0]},
        ),
        ("LSTM", {"input_forget": 1}),
        (
            "LSTM",
            {
                "activations": ["Sigmoid", "ScaledTanh", "LeakyRelu"],
                "activation_alpha": [2.0, 0.3],
                "activation_beta": [0.5],
            },
        ),
    ],
)
def test_recurrent_layer(tmp_path, kind, options):
    graph, outputs = recurrent(kind, **options)
    read_and_compare(graph.save(tmp_path, outputs))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"layout": 1}, "layout=1"),
        ({"activations": ["LeakyRelu"]}, "activation_alpha has no value for LeakyRelu"),
        ({"activations": ["Cosh"]}, "activation Cosh is not supported"),
    ],
)
def test_refused_recurrent_layer(options, cause):
    with pytest.raises(InputError, match=cause):
        read_network(recurrent("RNN", **options)[0].model())


def test_a_gru_keeps_a_first_state_that_is_beyond_tanh():
    graph = Graph((1, 1, 1))
    keeping = np.array([[9, 0, 0, 0, 0, 0]], np.float32)
    graph.GRU("x", (1, 3, 1), np.zeros((1, 3, 1), np.float32), keeping, "", [[[3.0]]], hidden_size=1)
    verdicts = [
        rsb.verify_box(graph.model(), -1, 1, [([[-1]], [-threshold])], max_subproblems=100, timeout=20).verdict
        for threshold in (2.9, 3.01)
    ]
    assert verdicts == ["sat", "unsat"]


def loop(trips, goes_on):
    graph = Graph((5, 3))
    nodes = [
        helper.make_node("Gather", ["x", "trip"], ["row"]),
        helper.make_node("Add", ["row", "state"], ["sum"]),
        helper.make_node("Tanh", ["sum"], ["next"]),
        helper.make_node("Softmax", ["sum"], ["shares"]),
        helper.make_node("ReduceMax", ["sum"], ["peak"], keepdims=0),
        helper.make_node("Less", [goes_on, graph.tensor(np.array(2) if goes_on == "trip" else 0.0)], ["again"]),
    ]
    whole, truth, real = TensorProto.INT64, TensorProto.BOOL, TensorProto.FLOAT
    inputs = [("trip", whole, ()), ("running", truth, ()), ("state", real, (3,))]
    outputs = [("again", truth, ()), ("next", real, (3,)), ("shares", real, (3,))]
    ports = ([helper.make_tensor_value_info(*port) for port in side] for side in (inputs, outputs))
    return graph, graph.Loop(trips, np.array(True), (3,), body=helper.make_graph(nodes, "body", *ports), outputs=2)


@pytest.mark.parametrize(("trips", "made"), [(np.array(2), 2), (np.array(5), 3), ("", 3)])
def test_loop(tmp_path, trips, made):
    graph, outputs = loop(trips, "trip")
    assert read_and_compare(graph.save(tmp_path, outputs)).outputs[1].shape == (made, 3)


def test_the_trips_of_loops_with_no_nodes_count_together(monkeypatch):
    monkeypatch.setattr(NODES, "most", 50)
    trip, going, carried = map(helper.make_empty_tensor_value_info, ("trip", "going", "carried"))
    body, graph = helper.make_graph([], "body", [trip, going, carried], [going, carried]), Graph((1,))
    graph.Loop(np.array(30), "", graph.Loop(np.array(30), "", "x", body=body), body=body)
    with pytest.raises(InputError, match="over the limit of 50 nodes"):
        read_network(graph.model())


def test_refuses_a_loop_that_the_input_ends():
    with pytest.raises(InputError, match=r"\(Loop\): its condition must be a constant"):
        read_network(loop(np.array(5), "peak")[0].model())


@pytest.mark.parametrize(
    ("shape", "mask", "attributes"),
    [
        ((1, 2, 4, 2), "", {}),
        ((1, 2, 4, 2), "", {"is_causal": 1, "scale": 0.3}),
        ((1, 2, 4, 2), "", {"softcap": 2.0}),
        ((1, 2, 4, 2), ~FUTURE.T, {"is_causal": 1}),
        ((2, 2, 4, 2), np.where(FUTURE, -np.inf, np.arange(4)).astype(np.float32), {}),
        ((1, 4, 8), (4, 4), {"q_num_heads": 4, "kv_num_heads": 2}),
    ],
)
def test_attention(tmp_path, shape, mask, attributes):
    graph = Graph(shape, 23)
    keys, values = (graph.MatMul("x", (shape[-1], 2 if len(shape) == 4 else 4)) for _ in range(2))
    graph.Attention("x", keys, values, mask, **attributes)
    read_and_compare(graph.save(tmp_path))


def test_attention_with_constant_queries(tmp_path):
    graph = Graph((1, 2, 4, 2), 23)
    graph.Attention((1, 2, 3, 2), "x", "x")
    read_and_compare(graph.save(tmp_path))


@pytest.mark.parametrize("low", [-np.inf, float(np.finfo(np.float32).min), -1e30, -1e9])
@pytest.mark.parametrize("operator", ["Add", "Where"])
@pytest.mark.parametrize("is_hidden", [FUTURE, FUTURE.T], ids=["future", "past"])
def test_mask_before_softmax(operator, low, is_hidden):
    graph = Graph((2, 4, 4))
    shifts = np.where(is_hidden, low, 0).astype(np.float32)
    scores = graph.Add(shifts, "x") if operator == "Add" else graph.Where(is_hidden, low, "x")
    shares = graph.Softmax(graph.Reshape(graph.Add(scores, np.ones(4, np.float32)), ints(8, 4)))
    graph.Where(graph.IsNaN(shares), 0.0, shares)
    x = np.random.default_rng(0).standard_normal((2, 4, 4))
    actual = read_network(graph.model()).evaluate(x.reshape(1, -1))[0]
    np.testing.assert_allclose(actual, softmax(np.where(is_hidden, -np.inf, x), -1).ravel(), atol=1e-14)


@pytest.mark.parametrize(
    ("finish", "cause"),
    [
        (lambda g, scores: g.Softmax(g.Neg(scores)), "not finite"),
        (lambda g, scores: [g.Softmax(scores), scores], "not finite"),
        (lambda g, scores: g.Softmax(g.Where(np.arange(4) > 0, scores, -np.inf)), "hides all of the scores in a row"),
    ],
)
def test_refused_mask(finish, cause):
    graph = Graph((4, 4))
    outputs = finish(graph, graph.Where(FUTURE, -np.inf, "x"))
    with pytest.raises(InputError, match=cause):
        read_network(graph.model(outputs))


@pytest.mark.parametrize(
    ("equation", "operands"),
    [
        ("abc,cde->abde", ["x", (3, 2, 4)]),
        ("de,abe->dba", [(4, 3), "x"]),
        ("abc,adc->adb", ["x", "x"]),
        ("...c, ...c", ["x", (1, 3, 3)]),
        ("bac,cd", ["x", (3, 2)]),
        ("abb->a", ["x"]),
        ("abc,cd,aed->be", ["x", (3, 3), "x"]),
    ],
)
def test_einsum(tmp_path, equation, operands):
    graph = Graph((2, 3, 3))
    graph.Einsum(*operands, equation=equation)
    read_and_compare(graph.save(tmp_path))


def test_operators_that_tf2onnx_leaves_behind():
    graph = Graph((1, 3))
    gelu = graph.Mul(graph.Mul("x", 0.5), graph.Erfc(graph.Mul(graph.Neg("x"), 0.5**0.5)))
    network, x = read_network(graph.model([gelu, graph.Expm1("x")])), np.array([[-1.0, 0.5, 2.0]])
    assert sorted(layer.activation for layer in network.layers) == ["exp", "gelu"]
    np.testing.assert_allclose(network.evaluate(x), np.hstack([x * (1 + erf(x / 2**0.5)) / 2, np.expm1(x)]), 1e-6)
