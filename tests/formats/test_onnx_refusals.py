"""Graphs that the importer must refuse, by name."""

import numpy as np
import onnx
import pytest

from onnx_graphs import Graph, ints
from rsb.formats.onnx import limits
from rsb.formats.onnx.graph import OPERATORS
from rsb.formats.onnx.reader import read_network
from rsb.support.errors import InputError

FILTERS = (2, 2, 2, 2)
STATISTICS = ((2,), (2,), (2,), [1.0, 2.0])
POOL = {"kernel_shape": [2, 2]}

REFUSALS = [
    (lambda g: g.Det("x", name="volume"), r"node 'volume' \(Det\): operator Det is not supported"),
    (lambda g: g.Relu("x", domain="com.example"), "operator com.example.Relu is not"),
    (lambda g: g.RandomNormalLike("x"), "deterministic"),
    (lambda g: g.Relu("x", alpha=0.1), r"node 0 \(Relu\): attribute alpha is not supported"),
    (lambda g: g.Add("x", (4,), broadcast=1), "attribute broadcast is not"),
    (lambda g: g.Constant(value_string="text"), "attribute value_string is not"),
    (lambda g: g.Flatten("x", axis=[b"one"]), "attribute axis has an unsupported type"),
    (lambda g: g.Flatten("x", axis=5), "axis=5"),
    (lambda g: g.Concat("x", "x"), "attribute axis is missing"),
    (lambda g: g.Add("x"), "input 1 is missing"),
    (lambda g: g.Add("x", "nowhere"), "'nowhere' is never defined"),
    (lambda g: g.Add("x", "t0_0"), "cycle"),
    (lambda g: g.Add("x", (3,)), r"\(Add\): invalid for inputs of shapes"),
    (lambda g: g.Add("x", np.array(["text"])), "unsupported type STRING"),
    (lambda g: g.MatMul("x", (1, 3)), "cannot multiply shapes"),
    (lambda g: g.Gemm("x", (4, 4)), "must be a matrix"),
    (lambda g: g.Gemm(g.Flatten("x"), (32, 32), transB=2), "transB=2"),
    (lambda g: g.Div("x", 0.0), "division by zero"),
    (lambda g: g.PRelu("x", "x"), "input 1 must be a constant"),
    (lambda g: g.Conv("x", FILTERS, group=2), "group=2"),
    (lambda g: g.Conv("x", (2, 2, 2)), "do not fit"),
    (lambda g: g.Conv("x", FILTERS, kernel_shape=[3, 3]), "kernel_shape"),
    (lambda g: g.Conv("x", FILTERS, strides=[0, 1]), "strides"),
    (lambda g: g.Conv("x", FILTERS, auto_pad="SAME"), "auto_pad='SAME'"),
    (lambda g: g.Conv("x", FILTERS, auto_pad="VALID", pads=[1] * 4), "contradicts"),
    (lambda g: g.Conv("x", (2, 2, 5, 5)), "does not fit an axis"),
    (lambda g: g.ConvTranspose("x", (3, 2, 2, 2)), "do not fit 2 channels"),
    (lambda g: g.ConvTranspose("x", FILTERS, pads=[3] * 4), "leaves nothing"),
    (lambda g: g.Resize("x", "", [2.0, 2.0]), "for each of 4 axes"),
    (lambda g: g.Resize("x", "", [1.0, 1.0, 1e9, 1.0]), "limit of 4,000,000 elements"),
    (lambda g: g.Resize("x", "", [1.0] * 4, mode="area"), "mode='area'"),
    (lambda g: g.ScatterND("x", ints(0, 0).reshape(2, 1), (2, 2, 4, 4)), "index is repeated"),
    (lambda g: g.ScatterND("x", ints(0)[None], "x", reduction="mul"), "reduction='mul'"),
    (lambda g: g.Mod("x", 2.0, fmod=1), "input 0 must be a constant"),
    (lambda g: g.Max("x", np.nan), "not finite"),
    (lambda g: g.MaxPool("x", outputs=2, **POOL)[1], "output 1"),
    (lambda g: g.MaxPool(g.Relu("x"), outputs=2, **POOL)[1], "output 1"),
    (lambda g: g.MaxPool("x", pads=[2] * 4, **POOL), "only padding"),
    (lambda g: g.AveragePool("x", auto_pad="VALID", ceil_mode=1, **POOL), "ceil_mode=1"),
    (lambda g: g.BatchNormalization("x", *STATISTICS, training_mode=1), "training_mode=1"),
    (lambda g: g.BatchNormalization("x", *STATISTICS, spatial=0), "spatial=0"),
    (lambda g: g.BatchNormalization("x", *STATISTICS, outputs=3)[0], "training mode"),
    (lambda g: g.BatchNormalization("x", *STATISTICS[:3], [-1.0, 1.0]), "not finite"),
    (lambda g: g.Dropout("x", 0.5, np.array(True)), "training_mode"),
    (lambda g: g.Dropout("x", outputs=2)[1], "output 1"),
    (lambda g: g.Pad("x", ints(*[0] * 8), mode="mirror"), "mode='mirror'"),
    (lambda g: g.Pad("x", ints(1, 1)), "two numbers"),
    (lambda g: g.Reshape("x", [32.0]), "must hold integers"),
    (lambda g: g.ReduceMean(g.Shape("x")), "integer inputs"),
    (lambda g: g.Split("x", ints(1, 2), axis=2, outputs=2), "cannot split"),
    (lambda g: g.Slice("x", ints(0), ints(0)), "output is empty"),
    (lambda g: g.Add("x", np.nan), "not finite"),
    (lambda g: g.MatMul("x", [1.0, np.inf, 0.0, 1.0]), "not finite"),
    (lambda g: g.Clip("x", np.nan), "not a number"),
    (lambda g: g.Mul(g.Mul("x", 1e35), 1e35), "output 0 is not finite on any sample"),
    (lambda g: g.Add("x", np.ones(4, np.float64)), "onnxruntime cannot load"),
    (lambda g: g.Expand("x", ints(2**40, 1, 1, 1)), "limit of 4,000,000 elements"),
    (lambda g: g.Pad("x", ints(*[2**20] * 8)), "limit of 4,000,000 elements"),
    (lambda g: g.Conv("x", FILTERS, pads=[10**6] * 4), "limit of 4,000,000 elements"),
    (lambda g: g.Conv("x", (2, 2, 99, 99), pads=[300] * 4), "limit of 150,000,000 weights"),
    (lambda g: g.Add("x", g.ConstantOfShape(ints(2**40))), "limit of 150,000,000 weights"),
]


def assert_refused(path, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_network(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(("build", "cause"), REFUSALS)
def test_refusal(tmp_path, build, cause):
    graph = Graph((1, 2, 4, 4))
    assert_refused(graph.save(tmp_path, build(graph)), cause)


@pytest.mark.parametrize(
    ("producer", "operator", "ending"),
    [
        ("pytorch", "RandomUniformLike", "deterministic=True"),
        ("tf2onnx", "Scan", "unroll=True"),
        ("other", "Scan", "loops unrolled"),
        ("pytorch", "Hardmax", r"dynamo=True or False\)"),
        ("skl2onnx", "Hardmax", "the step's outputs"),
        ("other", "Hardmax", "operator Det is not supported"),
    ],
)
def test_advice_fits_the_exporter(producer, operator, ending):
    graph = Graph((2, 2))
    model = graph.model(getattr(graph, operator)(graph.Det("x")))
    model.producer_name = producer
    with pytest.raises(InputError, match=f"{ending}$"):
        read_network(model)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda g: g.Dropout("x"), "is_test=0"),
        (lambda g: g.BatchNormalization("x", *STATISTICS), "is_test=0"),
        (lambda g: g.PRelu("x", (2,)), "several slopes"),
        (lambda g: g.Add("x", (2,), broadcast=1, axis=1), "axis=1.*opset 7"),
    ],
)
def test_refusal_in_an_old_opset(tmp_path, build, cause):
    graph = Graph((1, 2, 2), opset=6)
    assert_refused(graph.save(tmp_path, build(graph)), cause)


@pytest.mark.parametrize(
    ("shape", "dtype", "cause"),
    [
        ((1, "length"), np.float32, r"input 'x' has the symbolic axes 1 \(length\)"),
        (None, np.float32, "declares no shape"),
        ((1, 2), np.complex64, "type COMPLEX64"),
        ((1, 2**40, 2**40), np.float32, "over the limit"),
    ],
)
def test_unusable_input(tmp_path, shape, dtype, cause):
    graph = Graph(shape, dtype=dtype)
    assert_refused(graph.save(tmp_path, graph.Identity("x")), cause)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda graph: graph.input.append(graph.input[0]), "names of their own"),
        (lambda graph: graph.input.pop(), "has no input"),
        (lambda graph: graph.node.append(graph.node[0]), "defined twice"),
        (lambda graph: graph.initializer[0].dims.append(7), "tensor 'w0' is damaged"),
        (lambda graph: graph.sparse_initializer.add(), "sparse initializers"),
    ],
)
def test_malformed_graph(tmp_path, damage, cause):
    graph = Graph((2,))
    model = graph.model(graph.Add("x", (2,)))
    damage(model.graph)
    onnx.save(model, tmp_path / "bad.onnx")
    assert_refused(tmp_path / "bad.onnx", cause)


@pytest.mark.parametrize(("name", "most"), [("NODES", 3), ("NEURONS", 7), ("WEIGHTS", 30), ("HELD_NUMBERS", 30)])
def test_limit_on_the_whole_network(tmp_path, monkeypatch, name, most):
    graph, limit = Graph((4,)), getattr(limits, name)
    graph.Relu(graph.MatMul(graph.Relu(graph.MatMul("x", (4, 4))), (4, 4)))
    monkeypatch.setattr(limit, "most", most)
    assert_refused(graph.save(tmp_path), f"over the limit of {most} {limit.unit}")


@pytest.mark.parametrize("head", ["Identity", "Softmax", "LogSoftmax"])
def test_a_slightly_misread_operator_is_caught(tmp_path, monkeypatch, head):
    graph = Graph((1, 4))
    getattr(graph, head)(graph.MatMul(graph.Neg("x"), (4, 4)))
    monkeypatch.setitem(OPERATORS, "Neg", lambda node: node.input(0) * -1.01)
    assert_refused(graph.save(tmp_path), "differs from onnxruntime")


def test_rounding_in_large_sums_is_not_taken_for_a_difference(tmp_path):
    graph = Graph((1, 4))
    graph.Sub(graph.Relu(graph.Add("x", 1e4)), 1e4)
    network, sample = read_network(graph.save(tmp_path)), np.full(4, 0.01)
    assert np.abs(network.replay(sample) - network.evaluate(sample[None])).max() > 1e-4
