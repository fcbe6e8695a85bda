"""The checker reads the two files as onnxruntime and the verifier do."""

import gzip

import numpy as np
import onnxruntime
import pytest

from certified import NETWORKS
from onnx_graphs import Graph, ints
from rsb.formats.vnnlib import read_property
from rsb_check import Rejected, read_network, read_specification
from rsb_check.folding import SIGNS, Folding

IMAGE = 1, 4, 5, 6
GRAPHS = NETWORKS | {
    "groups": (
        IMAGE,
        lambda g: g.Conv("x", (6, 2, 2, 3), group=2, dilations=[2, 1], strides=[1, 2], pads=[1, 0, 0, 2]),
    ),
    "one axis": ((2, 3, 7), lambda g: g.MaxPool(g.Conv("x", (2, 3, 2), (2,)), kernel_shape=[3], dilations=[2])),
    "padded means": (IMAGE, lambda g: g.AveragePool("x", kernel_shape=[3, 2], pads=[1] * 4, count_include_pad=1)),
    "global": (IMAGE, lambda g: g.Sub(g.GlobalMaxPool("x"), g.GlobalAveragePool(g.Tanh("x")))),
    "means": (IMAGE, lambda g: g.Add(g.ReduceMean("x", ints(-1, 1)), g.ReduceMean("x", ints(1, 2), keepdims=0))),
    "transposed": ((3, 2), lambda g: g.Gemm((4, 2), g.Gemm("x", (3, 2), transA=1), (2,), alpha=0.3, transB=1)),
    "batches": (IMAGE, lambda g: g.MatMul(g.MatMul((4, 2, 5), g.Neg("x")), (6,))),
    "moves": (IMAGE, lambda g: g.Unsqueeze(g.Gather(g.Transpose(g.Squeeze("x")), ints(-1, 0, 0), axis=1), ints(1))),
    "shapes": (IMAGE, lambda g: g.Reshape(g.Sub((6,), "x"), g.Concat(g.Shape("x", end=2), ints(-1), axis=0))),
    "absorbed": ((1, 3), lambda g: g.Sub(g.Add(g.Div(g.Identity("x"), 3.0), 100.0), 100.0)),
}


def outputs_at(network, point):
    """With what a run's rounding may add."""
    folding = Folding(network, True, SIGNS * point, None, np.zeros(0, int), point, 0 * point)
    for layer in network.layers:
        folding.begin(np.arange(len(layer.bias)))
        folding.keep(np.zeros(0, int), np.zeros((2, 0)), np.zeros((2, 0)))
    count = len(network.output.bias)
    rows = folding.goal_rows(np.eye(count), np.zeros((count, 0)), np.zeros(count))
    return rows.bias, rows.error + folding.output_allowance


@pytest.mark.parametrize("name", GRAPHS)
def test_each_run_of_onnxruntime_is_within_a_small_allowance(name):
    shape, build = GRAPHS[name]
    build(graph := Graph(shape))
    network, options = read_network(graph.model()), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL"):
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        session = onnxruntime.InferenceSession(graph.model().SerializeToString(), options)
        for point in graph.random.standard_normal((4, *shape), np.float32):
            middle, allowance = outputs_at(network, point.ravel().astype(float))
            assert (np.abs(session.run(None, {"x": point})[0].ravel() - middle) <= allowance).all()
            assert allowance.max() < 0.02


@pytest.mark.parametrize(
    "build, cause",
    [
        (lambda g: g.Mul("x", "x"), "to be a constant"),
        (lambda g: g.MaxPool("x", kernel_shape=[2, 2], ceil_mode=1), "ceil_mode"),
        (lambda g: g.Conv("x", (1, 4, 2, 2), auto_pad="SAME_UPPER"), "auto_pad"),
        (lambda g: g.Relu("x", alpha=2.0), "alpha"),
        (lambda g: g.Squeeze("x", ints()), "name its axes"),
    ],
)
def test_what_it_would_misread_is_refused(build, cause):
    build(graph := Graph(IMAGE))
    with pytest.raises(Rejected, match=f"node 0 .*{cause}"):
        read_network(graph.model())


DECLARED = "(declare-const X_0 Real)\n(declare-fun X_1 () Real) ; (assert false)\n(declare-const Y_0 Real)\n"
BOX = "(assert (<= -1 X_0 1.5e0))\n(assert (and (>= X_1 (- .5)) (> 2 (* 3 X_1))))\n"


def cases(regions):
    return {(*ends.ravel(), frozenset(row[:2] for row in goal)) for ends, goals in regions for goal in goals}


@pytest.mark.parametrize(
    "asserts",
    [
        "(assert (not (and (< Y_0 0.1) (not (= X_0 (/ Y_0 3))))))",
        "(assert (or (and (<= X_0 0) (>= Y_0 X_1)) (and (> X_0 7) (< Y_0 0)) false))(check-sat)",
        "(assert (not (= Y_0 1 X_0)))(assert (or (< 1 1) (>= (- Y_0 X_0 1) (* (+ X_1 2) 0.1 3))))",
        "(assert (< X_0 -1))",
        "(assert true)",
    ],
)
def test_a_specification_has_the_verifiers_cases_however_it_is_saved(tmp_path, asserts):
    (path := tmp_path / "p").write_text(text := DECLARED + BOX + asserts)
    expected = set()
    for region in read_property(path).regions:
        for goal in region.goals:
            rows = np.hstack([goal.outputs, np.zeros((len(goal.limits), 0)) if goal.inputs is None else goal.inputs])
            terms = (tuple((column, value) for column, value in enumerate(row) if value) for row in rows)
            expected.add((*region.lower, *-region.upper, frozenset(zip(terms, goal.limits, strict=True))))
    assert cases(read_specification(path, 2, 1)) == expected
    (tmp_path / "p.GZ").write_bytes(gzip.compress(text.upper().replace("\n", "\r\n").encode("utf-8-sig")))
    assert cases(read_specification(tmp_path / "p.GZ", 2, 1)) == expected


@pytest.mark.parametrize(
    "build",
    [
        lambda g: g.MatMul(g.Sub("x", 1000.0), (6, 3)),
        lambda g: g.Gemm(g.Flatten(g.Add("x", -1000.0)), (120, 3), (3,)),
        lambda g: g.Conv(g.Sub("x", np.full((4, 1, 1), 1000, np.float32)), (8, 4, 3, 3), (8,)),
    ],
)
def test_onnxruntime_folds_no_bias_into_the_sum_after_it(build):
    """That would round at the size of the bias, which no allowance covers."""
    build(graph := Graph(IMAGE))
    options, point = onnxruntime.SessionOptions(), graph.random.uniform(1000, 1000.01, IMAGE).astype(np.float32)
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    outputs = onnxruntime.InferenceSession(graph.model().SerializeToString(), options).run(None, {"x": point})[0]
    middle, allowance = outputs_at(read_network(graph.model()), point.ravel().astype(float))
    assert (np.abs(outputs.ravel() - middle) <= allowance).all() and allowance.max() < 3e-5
