"""Every kind of network as a leaf: the runner, both ways of checking and both exports must agree."""

import itertools

import numpy as np
import onnx
import pytest

from onnx_graphs import ML, Graph, ints
from rsb import InputError
from rsb_trees.checking.verdicts import verify_model
from rsb_trees.export.smv import smv_text
from tree_files import exported, model_of, network, nusmv, statement, tree_text, variable, verdicts_of

SCORES = [[1.0, 0.0, -1.0], [0.0, 1.0, 0.0]], [0.0, 0.25, 2.5]  # of x and y: x, y + 0.25 and 2.5 - x
CLASSES, NUMBER = "classification {'a', 'b', 'c'} inputs {x, y}", "regression INT inputs {x, y} num_outputs {1}"
WINNERS = {(x, y): int(np.argmax([x, y + 0.25, 2.5 - x])) for x, y in itertools.product(range(4), repeat=2)}


def winner(x, y, classes="abc"):
    return classes[WINNERS[x, y]]


def two_inputs():
    graph = Graph((1, 1), dtype=np.int64)
    both = graph.Concat(graph.Cast("x", to=1), graph.Cast(graph.input("y", (1, 1), np.uint8), to=1), axis=1)
    return graph.model(graph.Gemm(both, *SCORES))


def halves():
    graph = Graph((1, 2), dtype=np.float16)
    return graph.model(graph.Add(graph.MatMul("x", [[1.0], [0.0]]), [2048.0]))  # odd sums round to multiples of 4


def product():
    graph = Graph((1,))
    return graph.model(graph.Add(graph.Mul("x", graph.input("y", ())), [0.5]))


def root():
    graph = Graph((1, 2))
    return graph.model(graph.Sqrt(graph.Gemm("x", [[1.0], [1.0]], [0.5])))


def softplus(slope, cancelled=0.0):
    """Of `slope` times x, written out. The cancelled term widens only the intervals."""
    graph = Graph((1, 2))
    twice = graph.Relu(graph.Gemm("x", [[1.0, 1.0], [0.0, 0.0]], [1.0, 2.0]))
    power = graph.Gemm(twice, [[slope + cancelled], [-cancelled]], [cancelled - slope])
    return graph.model(graph.Log(graph.Add(graph.Exp(power), [1.0])))


def log_of_two_exps():
    graph = Graph((1, 2))
    powers = [graph.Exp(graph.Gemm("x", weights, [0.0])) for weights in ([[40.0], [0.0]], [[0.0], [1.0]])]
    return graph.model(graph.Log(graph.Add(graph.Add(*powers), [0.5])))


def probability():
    graph = Graph((1, 2))
    return graph.model(graph.Softmax(graph.Gemm("x", *SCORES)))


def label():
    graph = Graph((1, 2))
    scores = graph.Gemm(graph.Relu("x"), *SCORES)
    return graph.model([graph.Softmax(scores), graph.ArgMax(scores, axis=1)])


def classifier(labels):
    graph, is_text = Graph((1, 2)), isinstance(labels[0], str)
    best, scores = graph.LinearClassifier(
        "x",
        coefficients=np.ravel(SCORES[0], "F").tolist(),
        intercepts=SCORES[1],
        outputs=2,
        domain=ML,
        **{"classlabels_strings" if is_text else "classlabels_ints": labels},
    )
    keys = {"classlabels_strings" if is_text else "classlabels_int64s": labels}
    return graph.model([best, graph.ZipMap(scores, domain=ML, **keys)])


def only_a_map():
    graph = Graph((1, 2))
    return graph.model(graph.ZipMap(graph.Gemm("x", *SCORES), classlabels_int64s=[7, 3, 5], domain=ML))


def embedding(rows=4):
    graph = Graph((1,), dtype=np.int64)
    return graph.model(graph.Add(graph.Gather([0.5, 5.5, 2.5, 7.5][:rows], "x"), graph.input("y", (1,))))


def foreign():
    graph = Graph((1, 2))
    return graph.model(graph.Expm1(graph.Gemm("x", [[1.0], [0.0]], [0.1])))


def saved(folder, model):
    onnx.save(model, folder / "n.onnx")
    return folder


def free(high=3):
    return "".join(variable(name, f"[0, {high}]", f"(between, 0, {high})", "FROZENVAR") for name in "xy")


LEAVES = {
    "two whole inputs": (two_inputs, CLASSES, winner, "fixed"),
    "float16": (halves, NUMBER, lambda x, y: 2048 + [0, 0, 2, 4][x], "table"),
    "a product": (product, NUMBER, lambda x, y: x * y, "table"),
    "a curve": (root, NUMBER, lambda x, y: int((x + y + 0.5) ** 0.5), "table"),
    "a label after its probabilities": (label, CLASSES, winner, "fixed"),
    "numbered classes": (lambda: classifier([-1, 4, 9]), CLASSES, winner, "float"),
    "names in another order": (lambda: classifier([*"cab"]), CLASSES, lambda x, y: winner(x, y, "cab"), "fixed"),
    "only a map": (only_a_map, CLASSES, winner, "table"),
    "an embedding": (embedding, NUMBER, lambda x, y: [0, 5, 2, 7][x] + y, "table"),
}


@pytest.mark.parametrize(("build", "mode", "expected", "encoding"), LEAVES.values(), ids=LEAVES)
def test_a_leaf_gives_the_same_everywhere(tmp_path, build, mode, expected, encoding):
    read, kind = ("n", "ENUM") if mode == CLASSES else ("(index, n, 0)", "[0, 2100]")
    right = "".join(f", (or, (neq, x, {x}), (neq, y, {y}), (eq, v, {expected(x, y)!r}))" for x, y in WINNERS)
    claims = f"INVARSPEC {{(and{right})}} INVARSPEC {{(neq, v, {expected(3, 1)!r})}}"
    variables = free() + network("n", mode) + variable("v", kind, repr(expected(0, 0)))
    model = model_of(saved(tmp_path, build()), tree_text(variables, claims, statement("v", read)))
    last = exported(model, tmp_path, 1)[1]["variables"]
    assert last["v"] == expected(last["x"], last["y"])
    for method in "states", "contracts":
        assert [one["verdict"] for one in verify_model(model, method)] == ["holds", "violated"]
    assert [verdict for _, verdict in nusmv(smv_text(model, encoding)[0], tmp_path)] == ["holds", "violated"]


@pytest.mark.parametrize(
    ("build", "mode", "true", "false"),
    [
        (label, CLASSES, "(or, (lt, x, 2), (neq, n, 'c'))", "(neq, n, 'b')"),
        (lambda: classifier([*"cab"]), CLASSES, "(or, (lt, x, 2), (neq, n, 'b'))", "(neq, n, 'a')"),
        (halves, NUMBER, "(lte, (index, n, 0), 2060)", "(lte, (index, n, 0), 2051)"),
        (root, NUMBER, "(lte, (index, n, 0), 2)", "(gt, (index, n, 0), 0)"),
        (lambda: softplus(1.0, 100.0), NUMBER, "(lte, (index, n, 0), 3)", "(lte, (index, n, 0), 1)"),
        (product, NUMBER, "(lte, (index, n, 0), 9)", "(lt, (index, n, 0), 8)"),
        (embedding, NUMBER.replace("{x, y}", "{(floor, x), y}"), "(lte, (index, n, 0), 10)", "(lt, (index, n, 0), 8)"),
        (
            probability,
            "regression REAL inputs {x, y} num_outputs {3}",
            "(lt, (index, n, 0), 0.93)",
            "(lt, (index, n, 0), 0.8)",
        ),
    ],
)
def test_contracts_on_real_inputs(tmp_path, build, mode, true, false):
    text = tree_text(free(3.0) + network("n", mode), f"INVARSPEC {{{true}}} INVARSPEC {{{false}}}")
    assert verdicts_of(saved(tmp_path, build()), text) == ["holds", "violated"]


@pytest.mark.parametrize("method", ["states", "contracts"])
@pytest.mark.parametrize(
    ("build", "mode", "cause"),
    [
        (root, NUMBER.replace("y}", "(neg, y)}"), "n.onnx gives [nan]"),
        (lambda: softplus(40.0), NUMBER, "n.onnx gives [inf]"),
        (log_of_two_exps, NUMBER, "n.onnx gives [inf]"),
        (lambda: embedding(3), NUMBER, "n.onnx fails"),
        (two_inputs, CLASSES.replace("y}", "(mult, y, 100)}"), "outside the types"),
        (halves, NUMBER.replace("y}", "(add, y, 65503)}"), "outside the types"),
    ],
)
def test_a_tick_fails_where_its_network_does_even_if_the_result_cannot_matter(tmp_path, method, build, mode, cause):
    read = "n" if "class" in mode else "(index, n, 0)"
    variables = free() + network("n", mode) + variable("f", "BOOLEAN", "False")
    text = tree_text(variables, "INVARSPEC {(not, f)}", statement("f", f"(and, (eq, {read}, {read}), False)"))
    model = model_of(saved(tmp_path, build()), text)
    (verdict,) = verify_model(model, method)
    assert verdict["verdict"] == "unknown"
    assert cause in verdict["reason"]
    if method == "states":
        assert nusmv(smv_text(model)[0] + "INVARSPEC !fault\n", tmp_path)[1] == ("INVARSPEC", "violated")


@pytest.mark.parametrize("method", ["states", "contracts"])
def test_a_product_that_wraps_in_int32_is_not_proven_positive(tmp_path, method):
    graph = Graph((1,), dtype=np.int32)
    folder = saved(tmp_path, graph.model(graph.Mul("x", graph.input("y", (1,), np.int32))))
    mode = NUMBER.replace("{x, y}", "{(mult, x, 20000), (mult, y, 20000)}")
    model = model_of(folder, tree_text(free() + network("n", mode), "INVARSPEC {(gte, (index, n, 0), -5)}"))
    assert verify_model(model, method)[0]["verdict"] == "violated"


def test_a_file_that_only_the_importer_mends_is_run_but_is_no_program(tmp_path):
    claims = "INVARSPEC {(lte, (index, n, 0), 21)} INVARSPEC {(lte, (index, n, 0), 20)}"
    model = model_of(saved(tmp_path, foreign()), tree_text(free() + network("n", NUMBER), claims))
    assert [one["verdict"] for one in verify_model(model)] == ["holds", "violated"]
    with pytest.raises(InputError, match="no program without RSB can run it"):
        exported(model, tmp_path, 0)


def two_labels():
    graph = Graph((1, 2))
    return graph.model([graph.ArgMax("x", axis=1), graph.Reshape(graph.ArgMin("x", axis=1), ints(1))])


@pytest.mark.parametrize(
    ("build", "mode", "cause"),
    [
        (two_inputs, CLASSES.replace("y}", "(rdiv, y, 2)}"), "line 6: input 2 of n.onnx takes whole numbers"),
        (label, "classification {'a', 'b'} inputs {x, y}", "line 6: n.onnx has 3 classes, not 2"),
        (lambda: classifier([*"baz"]), CLASSES, "use all of these names or none"),
        (two_labels, "classification {'a', 'b'} inputs {x, y}", "gives 2 labels"),
    ],
)
def test_a_leaf_that_does_not_fit_its_network(tmp_path, build, mode, cause):
    with pytest.raises(InputError, match=cause):
        model_of(saved(tmp_path, build()), tree_text(free() + network("n", mode)))
