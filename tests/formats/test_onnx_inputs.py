"""Several inputs, and inputs that are not float32."""

import numpy as np
import pytest
from onnx import TensorProto

import rsb
from onnx_graphs import Graph, read_and_compare
from rsb.formats import Port, box_property, cases_of
from rsb.formats.onnx import read_network
from rsb.formats.onnx.graph import OPERATORS
from rsb.support import InputError


def as_float(graph, tensor):
    return graph.Cast(tensor, to=TensorProto.FLOAT)


def mixed():
    g = Graph((1, 2), dtype=np.float16)
    parts = [
        "x",
        g.input("count", ("batch", 1), np.uint8),
        g.input("flag", (1, 1), bool),
        g.input("wide", (1, 1), "f8"),
    ]
    g.Concat(*(as_float(g, part) for part in parts), axis=1)
    return g


def test_inputs_are_numbered_in_the_order_of_the_graph(tmp_path):
    g = Graph((2,))
    g.input("unused", (1,))
    difference = g.Sub(g.input("a", (2, 1)), "x")
    network = read_and_compare(g.save(tmp_path, [difference, g.Cast("x", to=TensorProto.DOUBLE)]))
    assert network.evaluate(np.array([[1, 2, 0, 10, 20]])).tolist() == [[9, 8, 19, 18, 1, 2]]
    assert [port.name for port in network.inputs] == ["x", "unused", "a"]
    assert network.outputs[0] == Port(difference, (2, 2), np.dtype(np.float32))
    assert (network.outputs[1].dtype, network.input_shape) == (np.float64, (5,))


def test_each_input_of_a_witness_is_exact_in_its_own_type():
    network = read_network(mixed().model())
    (case,) = cases_of(network, box_property(network, 0.1, [0.3, 0.3, 999, 7, 0.3], [([0] * 5, 0)], False))
    assert case.integer.tolist() == [False, False, True, True, False]
    assert case.admissible(np.zeros(5)).tolist() == [0.10003662109375, 0.10003662109375, 1, 1, 0.1]
    assert case.admissible(np.full(5, 1e9)).tolist() == [0.2998046875, 0.2998046875, 255, 1, 0.3]


@pytest.mark.parametrize(
    ("least", "most", "verdict"), [(2.2, 2.8, "unsat"), (2.2, 3.1, "sat"), (255.5, 300, "unsat"), (-9, -0.5, "unsat")]
)
def test_an_integer_input_takes_whole_values_in_the_range_of_its_type(least, most, verdict):
    between = ([[0, 0, -1, 0, 0], [0, 0, 1, 0, 0]], [-least, most])
    assert rsb.verify_box(mixed().model(), -1000, 1000, [between], timeout=20).verdict == verdict


def test_sums_of_wide_integers(tmp_path):
    g = Graph((3,), dtype=np.int64)
    g.Cast(g.Sub(g.Mul("x", np.array([2, -3, 0])), np.array(1)), to=TensorProto.INT32)
    assert read_and_compare(g.save(tmp_path)).outputs[0].dtype == np.int32


@pytest.mark.parametrize(
    ("dtype", "build", "cause"),
    [
        (np.int64, lambda g: g.Div("x", np.array(2)), r"\(Div\): input 0 is a computed tensor of type INT64"),
        (np.uint8, lambda g: g.Add("x", "x"), "type UINT8; cast it to FLOAT"),
        (np.int64, lambda g: g.Cast("x", to=TensorProto.UINT8), "from INT64 to UINT8"),
        (np.float32, lambda g: g.Cast("x", to=TensorProto.FLOAT8E5M2), "to=FLOAT8E5M2"),
    ],
)
def test_what_would_round_or_wrap_is_refused(dtype, build, cause):
    graph = Graph((2,), dtype=dtype)
    with pytest.raises(InputError, match=cause):
        read_network(graph.model(build(graph)))


def half_precision(seed):
    g, tensor = Graph((1, 16), dtype=np.float16, seed=seed), "x"
    for activation in ("Relu", "Tanh", "Relu"):
        tensor = getattr(g, activation)(g.Gemm(tensor, (16, 16), (16,), alpha=0.25))
    g.Neg(g.MatMul(tensor, (16, 3)))
    return g.model()


@pytest.mark.parametrize("seed", range(5))
def test_float16_is_allowed_its_rounding_and_little_more(monkeypatch, seed):
    assert read_network(half_precision(seed)).inputs[0].dtype == np.float16
    monkeypatch.setitem(OPERATORS, "Neg", lambda node: node.input(0) * -1.05)
    with pytest.raises(InputError, match="differs from onnxruntime"):
        read_network(half_precision(seed))


def test_float16_inside_a_float32_network():
    g = Graph((1, 4))
    g.CastLike(g.MatMul(g.Cast("x", to=TensorProto.FLOAT16), g.Cast((4, 4), to=TensorProto.FLOAT16)), "x")
    assert read_network(g.model()).outputs[0].dtype == np.float32
