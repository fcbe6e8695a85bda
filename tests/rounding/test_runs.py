"""Each kind of difference between a run and exact arithmetic, with the verdict that it must get."""

import csv
import pickle
from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto

import rsb
from certified import instance
from onnx_graphs import Graph, ints
from rsb.bounds import Effort, Relaxation
from rsb.formats import box_property, cases_of
from rsb.formats.onnx import read_network
from rsb.formats.vnnlib import read_property
from rsb.search import Verification
from rsb.search.close_calls import close_call_at
from rsb.strategies import Schedule
from rsb.support import NEVER

HALF, BRAIN, FLOAT, INT32 = TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.INT32


def built(make, size=1, dtype=np.float32, opset=20):
    g = Graph([1, size], opset, dtype)
    return g.model(make(g))


def asked(model, lower, upper, row, limit, **options):
    """Can `row @ y <= limit`?"""
    return rsb.verify_box(model, lower, upper, [(row, limit)], max_subproblems=2000, strategy="schedule", **options)


def through(g, kind, tensor="x"):
    return g.Cast(g.Cast(tensor, to=kind), to=FLOAT)


def one_pass_deviation(g):
    mean = g.ReduceMean("x", ints(1))
    return g.Sqrt(g.Sub(g.ReduceMean(g.Mul("x", "x"), ints(1)), g.Mul(mean, mean)))


ONLY_A_RUN_REACHES = {
    "a cast to float16": (lambda g: through(g, HALF), 1, 1000.1, 1000.2, [1], 1000.05),
    "a cast to bfloat16": (lambda g: through(g, BRAIN), 1, 100.1, 100.2, [1], 100.05),
    "an overflow of float16": (lambda g: through(g, HALF), 1, 60_000, 70_000, [-1], -1e5),
    "an overflow of float32": (lambda g: g.Div(g.Mul("x", 1e30), 1e30), 1, 1e8, 1e9, [-1], -1e10),
    "absorption": (lambda g: g.Sub(g.Add("x", 1e8), 1e8), 1, 1, 2, [1], 0.5),
    "a difference that is constant": (lambda g: g.Sub(g.Add("x", 0.1), "x"), 1, 1e7, 2e7, [1], 0.05),
    "an underflow": (lambda g: g.Mul(g.Relu(g.Mul("x", 1e-30)), 1e30), 1, 1e-20, 2e-20, [1], 1e-21),
    "int32": (lambda g: g.Mul(whole := g.Cast("x", to=INT32), whole), 1, 50_000, 50_010, [1], 0),
    "a tanh above 1": (lambda g: g.Tanh("x"), 1, 8, 9, [-1], -1 - 1e-9),
    "the logarithm of a sigmoid": (lambda g: g.Log(g.Sigmoid("x")), 1, -20, -10, [1], -25),
    "a softmax that underflows": (lambda g: g.Softmax(g.Mul("x", [[70.0, 3.0, 0.0]])), 1, 3, 4, [0, 1, -1], 0),
    "a softmax that ties": (lambda g: g.Softmax(g.Mul("x", [[1e-9, 0.0]])), 1, 1, 2, [1, -1], 0),
    "logits that tie": (lambda g: through(g, HALF, g.Add("x", [[1e-4, 0.0]])), 1, 1, 2, [1, -1], 0),
    "probabilities that tie": (
        lambda g: g.Softmax(g.Expand(g.Mul("x", [[1e-9, 0.0]]), ints(2, 2))),
        1,
        1,
        2,
        [1, -1, 0, 0],
        0,
    ),
    "a spelt softplus": (lambda g: g.Log(g.Add(g.Exp("x"), 1.0)), 1, 80, 100, [-1], -200),
}


@pytest.mark.parametrize("name", ONLY_A_RUN_REACHES)
def test_what_only_a_run_reaches_is_found(name, no_attacks):
    make, size, *question = ONLY_A_RUN_REACHES[name]
    model = built(make, size)
    result, (row, limit) = asked(model, *question), question[2:]
    assert (result.verdict, result.arithmetic) == ("sat", "rounded")
    in_float64 = read_network(model).evaluate(result.witness.inputs[None])[0]
    assert np.dot(row, result.witness.outputs) <= limit < np.dot(row, in_float64)


def test_the_faults_of_deployed_networks_get_their_verdicts(shared):
    folder = shared / "faults/deployed"
    rows = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    found = [rsb.verify(folder / row["network"], folder / row["specification"]).verdict for row in rows]
    assert rows and found == [row["verdict"] for row in rows]


def test_a_label_follows_probabilities_that_tie():
    model = built(lambda g: g.ArgMax(g.Softmax(g.Mul("x", [[0.0, 1.0]])), axis=1))
    assert asked(model, 1e-9, 1, [1], 0).verdict == "sat"
    assert asked(model, 1e-4, 1, [1], 0).verdict == "unsat"


def test_a_table_that_a_label_reads_keeps_its_last_digits(no_attacks):
    table = [0.03605997755271643, -0.46838186757162814]
    assert table[0] + (table[1] - table[0]) > table[1]
    model = built(lambda g: g.Gather(table, g.ArgMax("x", axis=1)), 2, np.float64)
    assert asked(model, [0, 1], [0.5, 2], [1], table[1]).verdict == "sat"


def test_a_label_behind_a_variance_that_cancels_is_not_proved():
    model = built(lambda g: g.ArgMax(g.Concat(one_pass_deviation(g), g.tensor([[5.0]]), axis=1), axis=1), 2)
    box = [1000, 1000.02], [1000.01, 1000.03]
    assert asked(model, *box, [1], 0.5).verdict in ("sat", "unknown")
    assert asked(model, [1, 2], [1.1, 2.1], [1], 0.5).verdict == "unsat"


NOT_FINITE = {
    "times zero": (lambda g: g.Add(g.Mul(g.Mul("x", 1e30), 0.0), 1.0), 1e10, "Mul"),
    "a weight of zero": (lambda g: g.MatMul(g.Concat("x", g.Log(g.Sub("x", 2.0)), axis=1), [[1.0], [0.0]]), 3, "Log"),
    "less itself": (lambda g: g.Add(g.Sub(big := g.Exp("x"), big), 1.0), 100, "Exp"),
    "under a mask": (
        lambda g: g.ReduceMax(g.Softmax(g.Add(g.Concat("x", "x", g.Exp("x"), axis=1), [[0, 0, -np.inf]]))), 100, "Exp",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", NOT_FINITE)
def test_a_nan_that_can_reach_an_output_is_unknown_with_its_node_and_inputs(name):
    make, upper, operator = NOT_FINITE[name]
    result = asked(built(make), 1, upper, [1], -0.5)
    assert result.verdict == "unknown" and f"({operator})" in result.reason
    inputs = np.array(result.reason.rpartition("[")[2].rstrip("]."), float)
    assert 1 <= inputs <= upper and np.isnan(read_network(built(make)).replay(inputs)).all()


def test_an_index_that_may_be_out_of_range_is_not_proved_safe():
    model = built(lambda g: g.Gather([1.0, 2.0, 3.0], "x"), dtype=np.int64)
    assert asked(model, 0, 2, [-1], -4).verdict == "unsat"
    assert "(Gather)" in asked(model, 0, 3, [-1], -4).reason


EXACT_IN_THEIR_TYPE = {
    "a relu": (lambda g: g.Relu(g.Gemm("x", (3, 1), (1,))), np.float32, -1, 1, "(< Y_0 0)"),
    "a relu in float16": (lambda g: g.Relu(g.Gemm("x", (3, 1), (1,))), np.float16, -1, 1, "(< Y_0 0)"),
    "a scaled clip": (lambda g: g.Mul(g.Clip(g.Gemm("x", (3, 1)), -1.0, 1.0), 3.0), np.float32, -9, 9, "(> Y_0 3)"),
    "a magnitude": (lambda g: g.Abs(g.Gemm("x", (3, 1), (1,))), np.float32, -1, 1, "(< Y_0 0)"),
    "a sum of relus": (lambda g: g.ReduceSum(g.Relu(g.Gemm("x", (3, 4)))), np.float32, -1, 1, "(< Y_0 0)"),
    "a norm": (lambda g: g.ReduceL2(g.Gemm("x", (3, 4))), np.float32, -1, 1, "(< Y_0 -0.001)"),
    "a maximum": (lambda g: g.ReduceMax("x"), np.float32, -1, 1, "(< Y_0 X_1)"),
    "whole numbers": (
        lambda g: g.MatMul(g.Cast("x", to=FLOAT), [[3.0], [-2.0], [7.0]]), np.int64, -50, 50,
        "(> Y_0 (+ (* 3 X_0) (* -2 X_1) (* 7 X_2)))",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", EXACT_IN_THEIR_TYPE)
def test_arithmetic_that_is_exact_needs_no_margin(name, tmp_path):
    make, dtype, lower, upper, goal = EXACT_IN_THEIR_TYPE[name]
    lines = [f"(declare-const {variable} Real)" for variable in ("X_0", "X_1", "X_2", "Y_0")]
    lines += [f"(assert (>= X_{at} {lower})) (assert (<= X_{at} {upper}))" for at in range(3)]
    (path := tmp_path / "query.vnnlib").write_text("\n".join([*lines, f"(assert {goal})"]))
    assert rsb.verify(built(make, 3, dtype), path).verdict == "unsat"


def test_a_close_call_is_unknown_with_both_numbers():
    model = built(lambda g: g.MatMul("x", [[0.1], [0.2], [0.3]]), 3)
    highest = float(np.array([0.1, 0.2, 0.3], np.float32).sum(dtype=float))
    result = asked(model, 0, 1, [-1], -highest - 1e-7)
    assert result.verdict == "unknown" and "holds in exact arithmetic" in result.reason and "by 1e-07" in result.reason
    assert 1e-7 < float(result.reason.rpartition(" ")[2].rstrip(".")) < 1e-6
    assert asked(model, 0, 1, [-1], -highest - 1e-6).verdict == "unsat"


def test_a_row_with_slack_is_not_taken_for_rounding(tmp_path):
    model, path = instance(tmp_path, "few", margin=0.1, constraint="(assert (<= (+ X_1 (* 3 X_2)) 2))")
    case = cases_of(read_network(model), read_property(path))[0]
    case = replace(case, region=replace(case.region, goals=case.region.goals[1:]))
    for point in np.random.default_rng(0).uniform(case.region.lower, case.region.upper, (10, 3)):
        assert 0 < close_call_at(case, point, NEVER).allowance < 1e-4


def test_the_allowance_is_tightened_where_the_margin_is_small():
    """Far from zero the allowance is a thousand times the margin at zero."""
    model = built(lambda g: g.Mul(g.Add("x", 0.001), 1.1))
    assert asked(model, 0, 1e4, [1], 0.0011 - 1e-6).verdict == "unsat"


def test_a_counterexample_beyond_a_close_call_is_still_found(no_attacks):
    model = built(lambda g: g.Min(g.Mul(g.Abs("x"), 0.1), g.Sub(g.Mul(g.Abs(g.Sub("x", 7.3)), 1e4), 0.1)))
    assert asked(model, -10, 10, [1], -1e-12).verdict == "sat"


def test_the_region_includes_its_rounded_bounds():
    model = built(lambda g: g.Identity("x"), dtype=np.float16)
    nearest = float(np.float16(0.1))
    assert nearest < 0.1
    exact = asked(model, 0.1, 1, [1], nearest, arithmetic="exact")
    assert (exact.verdict, exact.arithmetic) == ("unsat", "exact")
    assert asked(model, 0.1, 1, [1], nearest).verdict == "unknown"
    assert asked(model, 0.1, 1, [1], nearest - 1e-6).verdict == "unsat"


def test_a_fixed_input_is_read_rounded_and_stays_fixed():
    model = built(lambda g: g.Cast("x", to=FLOAT), dtype=np.float16)
    assert asked(model, 0.1, 0.1, [1], float(np.float16(0.1))).verdict == "sat"
    network = read_network(model)
    [case] = cases_of(network, box_property(network, 0.1, 0.1, [([1], 0)], False))
    assert case.region.lower == case.region.upper
    lower, upper = Relaxation(case.network, case.region, Effort(0)).outputs[0]
    assert 0.0998 < lower <= np.float16(0.1).item() < 0.1 <= upper < 0.1002


def test_a_constant_that_the_graph_computes_is_in_doubt():
    """onnxruntime leaves out the cast to float16 in front of the product."""
    g = Graph([1, 1], 20, np.float16)
    model = g.model(g.Cast(g.Mul("x", g.Cast(np.float32(1.0004), to=HALF)), to=FLOAT))
    assert asked(model, 1, 1, [-1], -1.0003).verdict != "unsat"
    assert asked(model, 1, 1, [-1], -1.01).verdict == "unsat"


def test_a_spelt_function_is_one_neuron_and_keeps_the_rounding_of_its_spelling():
    def silu(g, detour):
        return g.Mul("x", g.Sigmoid(g.Sub(g.Add("x", detour), detour)))

    plain, absorbed = (built(lambda g, detour=detour: silu(g, detour)) for detour in (1.0, 3e4))
    assert [layer.activation for layer in read_network(plain).layers] == ["silu"]
    limit = 1.0009 / (1 + np.exp(-1.0009)) - 5e-5
    assert asked(plain, 1.0009, 1.00095, [1], limit).verdict == "unsat"
    assert asked(absorbed, 1.0009, 1.00095, [1], limit).verdict == "sat"


def test_many_boxes_are_screened_with_their_allowances(tmp_path):
    boxes = " ".join(f"(and (>= X_0 {1 + at}) (<= X_0 {1.4 + at}) (<= Y_0 0.5))" for at in range(20))
    (path := tmp_path / "boxes.vnnlib").write_text(
        f"(declare-const X_0 Real)(declare-const Y_0 Real)(assert (or {boxes}))"
    )
    model = built(lambda g: g.Sub(g.Add("x", 1e8), 1e8))
    assert rsb.verify(model, path).verdict == "sat"


def test_a_rounded_network_goes_to_another_process():
    network = pickle.loads(pickle.dumps(read_network(built(lambda g: through(g, HALF)))))
    prop = box_property(network, 1000.1, 1000.2, [([1], 1000.05)], False)
    assert Verification(network, prop).run(Schedule(), NEVER).verdict == "sat"


def test_an_unknown_arithmetic_is_refused():
    with pytest.raises(rsb.InputError, match="arithmetic must be rounded or exact, not 'float32'"):
        asked(built(lambda g: g.Relu("x")), 0, 1, [1], -1, arithmetic="float32")


def test_a_constant_on_a_jump_is_refused():
    model = built(lambda g: g.Mul("x", g.Floor(g.Mul(0.7, 10.0))))
    with pytest.raises(rsb.InputError, match=r"\(Floor\): a constant that the graph computes lies so near a jump"):
        asked(model, 0, 1, [1], -1)
    assert asked(built(lambda g: g.Mul("x", g.Floor(g.Div(96.0, 12.0)))), 0, 1, [1], -1).verdict == "unsat"


def test_masks_and_weights_that_the_graph_computes_are_imported():
    def attended(g):
        mask = g.Add([[0.1, 0.2, 0.3]], [[0.0, 0.0, -np.inf]])
        weights = g.Add((3, 3), g.MatMul((3, 1), (1, 3)))
        return g.Softmax(g.Add(g.MatMul("x", g.Sub(weights, g.Mul(weights, np.eye(3, dtype="f")))), mask))

    model = built(attended, 3)
    assert asked(model, -1, 1, [0, 0, -1], -1e-6).verdict == "unsat"
    assert asked(model, -1, 1, [-1, 0, 0], -0.1).verdict == "sat"
