"""Verdicts are true of the networks as the runner runs them, unless exact arithmetic is asked for."""

import json

import numpy as np
import onnx
import pytest

from onnx_graphs import Graph, ints
from rsb import InputError
from rsb.cli import main
from rsb_trees import load_tree
from rsb_trees.checking import regions
from rsb_trees.checking.verdicts import verify_model
from rsb_trees.networks import FAILS, Encoding, LeafNetwork
from tree_files import model_of, network, tree_text, variable

FIRST = "(index, n, 0)"


def regression(outputs=1, fed="x"):
    return f"regression REAL inputs {{{fed}}} num_outputs {{{outputs}}}"


def built(build, dtype=np.float32):
    graph = Graph((1, 1), dtype=dtype)
    build(graph)
    return graph.model()


def tree(folder, model, mode, claim, high="3"):
    onnx.save(model, folder / "n.onnx")
    x = variable("x", f"[0, {high}]", f"(between, 0, {high})", "FROZENVAR")
    return model_of(folder, tree_text(x + network("n", mode), f"INVARSPEC {{{claim}}}"))


def absorbing(g):
    """x, in exact arithmetic."""
    return g.Sub(g.Relu(g.Add("x", [1e8])), [1e8])


def through_float16(g):
    return g.Cast(g.Cast(g.Add("x", [2048.0]), to=onnx.TensorProto.FLOAT16), to=onnx.TensorProto.FLOAT)


def squared(g, dtype):
    """Positive, in exact arithmetic. It wraps from x = 2 on."""
    large = g.Mul(g.Add("x", np.ones(1, dtype)), np.array([2 ** (4 * np.dtype(dtype).itemsize - 2)], dtype))
    return g.Cast(g.Mul(large, large), to=onnx.TensorProto.FLOAT)


def spelt_softmax(g, slope):
    powers = g.Exp(g.Gemm("x", [[slope, slope]], [0.0, -1.0]))
    return g.Div(powers, g.ReduceSum(powers, ints(1)))


def spelt_mish(g, slope):
    z = g.Mul("x", [slope])
    return g.Mul(z, g.Tanh(g.Log(g.Add(g.Exp(z), [1.0]))))


def vast_sum(g):
    """x, in exact arithmetic."""
    return g.Mul(g.MatMul(g.MatMul("x", [[1e19, 1e19]]), [[1e19], [1e19]]), [5e-39])


def looked_up(g, rows):
    return g.Gather([1.0, 2.0, 3.0][:rows], g.ArgMax(g.Gemm("x", [[-1.0, 0.0, 1.0]], [0.5, 0.0, -2.5]), axis=1))


CLASS, TRUE = "classification {'a', 'b'} inputs {x}", f"(gte, {FIRST}, -1)"
BROKEN_BY_ROUNDING = {
    "float32": (built(lambda g: g.Add("x", [2.0**24])), regression(), f"(lte, {FIRST}, {2**24 + 3.5})"),
    "float16": (built(lambda g: g.Add("x", [2048.0]), np.float16), regression(), f"(lte, {FIRST}, 2051.5)"),
    "a cast": (built(through_float16), regression(), f"(lte, {FIRST}, 2051.5)"),
    "a tie in a softmax": (built(lambda g: g.Softmax(g.Gemm("x", [[0.0, 1e-9]], [0.0, 1e-9]))), CLASS, "(eq, n, 'b')"),
    "int32": (built(lambda g: squared(g, np.int32), np.int32), regression(), f"(gt, {FIRST}, 0.5)"),
    "int64": (built(lambda g: squared(g, np.int64), np.int64), regression(), f"(gt, {FIRST}, 0.5)"),
}
FAILING_IN_A_RUN = {
    "a softmax that overflows": (built(lambda g: spelt_softmax(g, 40.0)), regression(2), TRUE),
    "a softmax that underflows": (built(lambda g: spelt_softmax(g, -40.0)), regression(2), TRUE),
    "a sum past float32": (built(vast_sum), regression(), TRUE),
    "a sum past float16": (built(lambda g: g.MatMul("x", [[30000.0]]), np.float16), regression(), TRUE),
    "a head past float16": (
        built(lambda g: g.LogSoftmax(g.Gemm("x", [[15000.0, -15000.0]], [9.0, 0.0])), np.float16),
        CLASS,
        "(eq, n, 'a')",
    ),
}


@pytest.fixture(autouse=True)
def few_starts(monkeypatch):
    """What cannot be proven is otherwise tried on hundreds of ever smaller boxes."""
    monkeypatch.setattr(regions, "_STARTS", 2)


def verdict(model, method, arithmetic="rounded"):
    return verify_model(model, method, 60, arithmetic)[0]


@pytest.mark.parametrize("case", BROKEN_BY_ROUNDING)
def test_what_only_exact_arithmetic_keeps_is_violated(tmp_path, case):
    model, mode, claim = BROKEN_BY_ROUNDING[case]
    model = tree(tmp_path, model, mode, claim)
    assert [verdict(model, method)["verdict"] for method in ("states", "contracts")] == ["violated"] * 2


@pytest.mark.parametrize("case", FAILING_IN_A_RUN)
def test_what_overflows_only_in_a_run_fails_the_tick(tmp_path, case):
    model = tree(tmp_path, *FAILING_IN_A_RUN[case])
    for method in "states", "contracts":
        found = verdict(model, method)
        assert found["verdict"] == "unknown"
        assert "a network that fails" in found["reason"]
    if "head" not in case:  # its scores are too large to be proven in either arithmetic
        assert verdict(model, "contracts", "exact")["verdict"] == "holds"


@pytest.mark.parametrize(
    ("build", "dtype", "mode", "claim"),
    [
        (lambda g: spelt_softmax(g, 1.0), np.float32, regression(2), f"(gt, {FIRST}, 0.7)"),
        (lambda g: spelt_mish(g, 10.0), np.float32, regression(), f"(lt, {FIRST}, 31)"),
        (lambda g: g.Mul(g.Tanh("x"), g.Sub("x", [1.0])), np.float16, regression(), f"(gt, {FIRST}, -0.3)"),
        (lambda g: g.Cast(g.Mul("x", "x"), to=1), np.int32, regression(fed="(floor, x)"), f"(lt, {FIRST}, 10)"),
        (lambda g: looked_up(g, 3), np.float32, regression(), f"(gt, {FIRST}, 0.5)"),
    ],
    ids=["softmax", "mish", "float16", "int32", "an index"],
)
def test_contracts_prove_the_same_kinds_where_a_run_is_safe(tmp_path, build, dtype, mode, claim):
    assert verdict(tree(tmp_path, built(build, dtype), mode, claim, "3.0"), "contracts")["verdict"] == "holds"


def test_a_mish_whose_exponential_overflows_is_listed_but_not_proven(tmp_path):
    model = tree(tmp_path, built(lambda g: spelt_mish(g, 40.0)), regression(), TRUE)
    assert verdict(model, "states")["verdict"] == "holds"  # the tanh of an infinity is 1
    assert verdict(model, "contracts")["verdict"] == "unknown"
    assert verdict(model, "contracts", "exact")["verdict"] == "holds"


@pytest.mark.parametrize("arithmetic", ["rounded", "exact"])
def test_an_argmax_may_be_an_index_out_of_range(tmp_path, arithmetic):
    model = tree(tmp_path, built(lambda g: looked_up(g, 2)), regression(), TRUE, "3.0")
    assert "a network that fails" in verdict(model, "contracts", arithmetic)["reason"]


def cancelling(g):
    return g.MatMul(g.MatMul("x", [[100.1, 100.0]]), [[1.0, 0.0], [-1.0, 0.001]])


@pytest.mark.parametrize(
    ("build", "dtype"),
    [
        (cancelling, np.float32),
        (cancelling, np.float16),
        (lambda g: g.Gemm(absorbing(g), [[1.0, 0.0]], [0.0, 50.0]), np.float32),
        (lambda g: g.Softmax(g.Gemm("x", [[0.0, 1e-9]], [0.0, 1e-9])), np.float32),
        (lambda g: g.MatMul(g.Relu(g.MatMul("x", [[400.0]])), [[1e-3, 2e-3]]), np.float16),
        (lambda g: g.LogSoftmax(g.MatMul("x", [[150.0, -150.0]])), np.float16),
    ],
    ids=["cancelling", "float16", "absorbing", "ties", "an overflow", "a head that overflows"],
)
def test_a_batch_gives_what_single_runs_do(tmp_path, build, dtype):
    onnx.save(built(build, dtype), tmp_path / "n.onnx")
    leaf, inputs = LeafNetwork(tmp_path / "n.onnx", Encoding("table")), np.arange(300.0)[:, None]
    runs = np.array([leaf.replay(row) for row in inputs])
    fails = np.isnan(runs[:, 0])
    assert leaf.is_batched(None)
    np.testing.assert_array_equal(leaf.evaluate(inputs, None, True), np.where(fails, np.nan, runs.argmax(1)))
    np.testing.assert_array_equal(leaf.evaluate(inputs, 0, True), np.trunc(runs[:, 0]))
    np.testing.assert_array_equal(leaf.evaluate(inputs, FAILS, True), fails)


def test_a_batch_fails_where_an_input_leaves_its_type(tmp_path):
    onnx.save(built(lambda g: g.Gemm(g.Cast("x", to=1), [[1.0]], [0.5]), np.uint8), tmp_path / "n.onnx")
    found = LeafNetwork(tmp_path / "n.onnx", Encoding("table")).evaluate(np.arange(300.0)[:, None], 0, True)
    np.testing.assert_array_equal(found, [*range(256), *[np.nan] * 44])


def test_a_batch_settles_clear_rows_without_a_run(tmp_path, monkeypatch):
    onnx.save(
        built(lambda g: g.Gemm(g.Relu(cancelling(g)), [[1.0, 0.0], [0.0, 0.0]], [0.0, 9.95])), tmp_path / "n.onnx"
    )
    leaf = LeafNetwork(tmp_path / "n.onnx", Encoding("table"))
    monkeypatch.setattr(leaf.runtime, "run", None)
    assert leaf.evaluate(np.arange(300.0)[:, None], None, True).tolist() == [1] * 100 + [0] * 200


def test_each_result_names_its_arithmetic(tmp_path, capsys):
    path = tree(tmp_path, built(through_float16), regression(), f"(lte, {FIRST}, 2051.5)", "3.0").path

    def printed(*words):
        assert main(["tree", words[0], str(path), *words[1:]]) == 0
        return capsys.readouterr().out

    for flags, arithmetic, expected in ([], "rounded", "violated"), (["--arithmetic", "exact"], "exact", "holds"):
        (saved,) = json.loads(printed("verify", "--json", *flags))
        (result,) = load_tree(path).verify(**{"arithmetic": "exact"} if flags else {})
        assert (saved["verdict"], saved["arithmetic"]) == (result.verdict, result.arithmetic) == (expected, arithmetic)
        assert printed("verify", *flags).splitlines()[0].endswith(f", {arithmetic} arithmetic")
        assert f"{arithmetic} arithmetic" in printed("draw", "--verify", *flags)
    with pytest.raises(InputError, match="arithmetic must be"):
        load_tree(path).verify(arithmetic="float")
