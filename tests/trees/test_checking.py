import numpy as np
import onnx
import pytest

from onnx_graphs import Graph
from rsb_trees.batches import _OPERATIONS
from rsb_trees.checking import regions
from rsb_trees.checking.verdicts import verify_model
from rsb_trees.intervals import interval_of
from rsb_trees.networks import Encoding, LeafNetwork
from tiny import ABSOLUTE, Tiny
from tree_files import model_of, network, statement, tree_text, variable, verdicts_of


def invariants(*claims):
    return "".join(f"INVARSPEC {{{claim}}}" for claim in claims)


def regression(kind, inputs):
    return network("n", f"regression {kind} inputs {{{inputs}}} num_outputs {{1}}")


@pytest.mark.parametrize("method", ["states", "contracts"])
@pytest.mark.parametrize(
    ("update", "cause"),
    [("(add, x, 1)", "x would be 4, which is outside its domain"), ("(idiv, 1, (sub, 1, x))", "by zero")],
)
def test_a_tree_that_can_fail_never_holds(tmp_path, method, update, cause):
    text = tree_text(variable("x", "[0, 3]", "0"), invariants("(lte, x, 3)", "(eq, x, 0)"), statement("x", update))
    failing, violated = verify_model(model_of(tmp_path, text), method)
    assert (failing["verdict"], violated["verdict"]) == ("unknown", "violated")
    assert "line 5, in tick" in failing["reason"]
    assert cause in failing["reason"]


def test_what_cannot_be_decided_says_why(tmp_path):
    claims = "LTLSPEC {(finally, (globally, (eq, x, 0.0)))} CTLSPEC {(exists_next, True)}" + invariants(
        "(gt, (rdiv, 1, x), 0)"
    )
    results = verify_model(model_of(tmp_path, tree_text(variable("x", "REAL", "(between, 0, 1)"), claims)))
    assert [one["verdict"] for one in results] == ["unknown"] * 3
    for one, cause in zip(results, ("LTL needs a list", "real numbers", "divide by zero"), strict=True):
        assert cause in one["reason"]


def test_a_counter_with_no_end(tmp_path):
    claims = invariants("(gte, n, 0)", "(lt, n, 500)", "(lt, n, 1000000)")
    text = tree_text(variable("n", "INT", "0"), claims, statement("n", "(add, n, 1)"))
    assert verdicts_of(tmp_path, text) == ["holds", "violated", "unknown"]


@pytest.mark.parametrize("method", ["states", "contracts"])
@pytest.mark.parametrize("term", ["(exp, (mult, x, 800))", "(sin, (mult, x, 1e308, 10))"])
def test_an_overflow_is_a_failure(tmp_path, method, term):
    variables = variable("x", "[0, 1]", "1") + variable("f", "BOOLEAN", "False")
    text = tree_text(variables, invariants("(gte, x, 0)"), statement("f", f"(gt, {term}, 0)"))
    assert verdicts_of(tmp_path, text, method) == ["unknown"]


def test_a_violation_far_down_a_real_valued_run(tmp_path):
    x = variable("x", "[0.0, 10.0]", "(between, 0, 1)")
    text = tree_text(x, invariants("(lt, x, 9)"), statement("x", "(min, (add, x, 0.1), 10)"))
    assert verdicts_of(tmp_path, text) == ["violated"]


def test_listing_ends_once_all_is_violated(tmp_path):
    text = tree_text(variable("n", "[0, 9999999]", "0"), invariants("(lt, n, 3)"), statement("n", "(add, n, 1)"))
    assert verdicts_of(tmp_path, text, "states") == ["violated"]


def test_the_time_runs_out(tmp_path):
    text = tree_text(variable("n", "[0, 9]", "0"), invariants("(eq, n, 0)"), statement("n", "n"))
    assert verify_model(model_of(tmp_path, text), timeout=1e-9)[0]["reason"] == "the time ran out"


@pytest.mark.parametrize(("end", "verdict"), [("1000000000", "holds"), ("1000000000.0", "violated")])
def test_contracts_know_that_an_input_is_whole(tmp_path, end, verdict):
    Tiny.of(([[1], [-1]], [-2.5, 2.5]), ([[1, 1]], [0])).save(tmp_path / "n.onnx")  # |x - 2.5|
    variables = variable("x", f"[0, {end}]", f"(between, 0, {end})", "FROZENVAR") + regression("REAL", "x")
    claims = invariants("(implies, (lt, x, 1000), (gt, (index, n, 0), 0.25))")
    assert verdicts_of(tmp_path, tree_text(variables, claims)) == [verdict]


def test_a_real_reading_in_each_tick_and_a_threshold_on_it(tmp_path):
    ABSOLUTE.save(tmp_path / "n.onnx")
    variables = variable("x", "[-4.0, 4.0]", "0") + variable("level", "[0, 8]", "0") + regression("INT", "(mult, 2, x)")
    updates = statement("level", "(min, 8, (index, n, 0))") + statement("x", "(between, -4, 4)")
    claims = invariants(
        "(implies, (lt, (abs, x at 0), 1.4), (lte, level, 2))",
        "(implies, (gt, x at 0, -3.001), (or, (gt, x at 0, 0), (lt, level, 6)))",
    )
    holds, violated = verify_model(model_of(tmp_path, tree_text(variables, claims, updates)))
    assert (holds["verdict"], violated["verdict"]) == ("holds", "violated")
    assert -3.001 < violated["trace"]["ticks"][1]["variables"]["x"] <= -2.999999


@pytest.mark.parametrize("operator", ["Asinh", "Sin"], ids=["refused", "imported"])
def test_a_network_that_only_onnxruntime_runs(tmp_path, monkeypatch, operator):
    monkeypatch.setattr(regions, "_STARTS", 8)  # the tie at zero stays open however fine the boxes are
    graph = Graph((1, 1))
    getattr(graph, operator)("x")
    graph.save(tmp_path).rename(tmp_path / "n.onnx")
    for end, verdicts in ("3", ["holds", "violated"]), ("3.0", ["unknown", "violated"]):
        variables = variable("x", f"[0, {end}]", f"(between, 0, {end})") + regression("REAL", "x")
        claims = invariants("(gte, (index, n, 0), 0)", "(lt, (index, n, 0), 0.9)")
        assert verdicts_of(tmp_path, tree_text(variables, claims)) == verdicts


def test_an_endless_counterexample_shows_its_loop(tmp_path):
    update = "variable_statement { x assign { case {(eq, x, 3)} result {2, 4} result {(min, 4, (add, x, 1))} } }"
    text = tree_text(variable("x", "[0, 4]", "0"), "CTLSPEC {(always_finally, (eq, x, 4))}", update)
    trace = verify_model(model_of(tmp_path, text))[0]["trace"]
    assert ([tick["variables"]["x"] for tick in trace["ticks"]], trace["repeats_from"]) == ([0, 1, 2, 3, 2], 3)


@pytest.mark.parametrize("activation", ["Relu", "Sigmoid"])
@pytest.mark.parametrize("output", [None, 0])
def test_a_batch_gives_what_the_runner_does_even_where_rounding_decides(tmp_path, activation, output):
    tiny, random = Tiny.random(0, (8, 64, 3), activation), np.random.default_rng(0)
    weight, bias = tiny.layers[-1]
    weight[1], bias[1] = weight[0] * (1 + 1e-7 * random.standard_normal(64)), bias[0]
    tiny.layers[-1] = weight * np.float32(1 if output is None else 1e4), bias
    network, inputs = LeafNetwork(tiny.save(tmp_path / "n.onnx"), Encoding("table")), random.standard_normal((2000, 8))
    singly = [
        network.runtime.argmax(*row) if output is None else int(network.runtime.outputs(*row)[0]) for row in inputs
    ]
    assert network.evaluate(inputs, output, True).tolist() == singly


@pytest.mark.parametrize("operator", sorted(_OPERATIONS.keys() - {"not", "and", "or", "ite"}))
def test_an_interval_holds_every_value(operator):
    random, count = (
        np.random.default_rng(0),
        1 + (operator not in ["neg", "abs", "floor", "real", "sin", "cos", "tan", "exp", "ln"]),
    )
    for _ in range(300):
        points = random.normal(random.normal(0, 4, (count, 1)), random.choice([0, 0.3, 3]), (count, 20))
        points = points.round() if operator in ("idiv", "mod", "eq") else np.abs(points) if operator == "ln" else points
        low, high = interval_of(operator, "REAL", [(row.min(), row.max()) for row in points], False)
        values = _OPERATIONS[operator](*points[:, points[-1] != 0])
        assert ((low <= values) & (values <= high)).all()


@pytest.mark.parametrize("method", ["states", "contracts"])
def test_a_network_that_gives_its_label_is_a_regression(tmp_path, method):
    graph = Graph((1, 1))
    onnx.save(graph.model(graph.ArgMax(graph.Gemm("x", [[0.0, 1.0]], [1.5, 0.0]), axis=1)), tmp_path / "n.onnx")
    x = variable("x", "[0, 3]", "(between, 0, 3)", "FROZENVAR")
    claims = invariants("(or, (gte, x, 2), (eq, (index, n, 0), 0))", "(eq, (index, n, 0), 0)")
    assert verdicts_of(tmp_path, tree_text(x + regression("INT", "x"), claims), method) == ["holds", "violated"]
