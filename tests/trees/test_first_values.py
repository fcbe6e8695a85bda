"""Arrays that read their earlier elements, and static definitions: the runner, the checker and the exports agree."""

import json

import pytest

from rsb import InputError
from rsb_trees import load_tree
from rsb_trees.checking.verdicts import verify_model
from rsb_trees.export.smv import smv_text
from rsb_trees.saved import read_saved
from tiny import Tiny
from tree_files import action, assign, exported, model_of, network, nusmv, statement, tree_text, variable

X, MOVE = variable("x", "[0, 3]", "1, 2"), statement("x", "(mod, (add, x, 1), 4)")
FIRST = variable("first", "[0, 3]", "x", "FROZENVAR")
BEFORE = "(index, v, (sub, i, 1))"


def iterative(first, others):
    return f"iterative_assign, i condition {{(eq, i, 0)}} {assign(first)} {assign(others)}"


def array(kind, body, length=3, scope="bl"):
    return f"variable {{ {scope} v {kind} array {length} {body} }}\n"


def static(name, result, kind="INT"):
    return variable(name, f"{kind} static", result, "DEFINE")


def tree(variables, claim, **sections):
    """The claim holds, and a tick in which it is true of a second choice of x is a counterexample."""
    claims = f"INVARSPEC {{{claim}}} INVARSPEC {{(not, (and, {claim}, (eq, first, 2), (eq, x, 0)))}}"
    return tree_text(X + FIRST + variables, claims, MOVE, **sections)


def local(kind, declared, initial, claim):
    leaf = action("mark", local="v", initial=initial).replace("arguments {}", "arguments {by := INT}")
    root = "composite { top sequence children { one : mark {1} two : mark {2} } }"
    return tree(array(kind, declared, scope="local"), claim, actions=leaf, root=root)


TREES = {
    "chosen elements": tree(
        array("VAR [0, 9]", iterative("x, 3", f"{BEFORE}, (add, {BEFORE}, 2)")),
        "(and, (gte, (index, v, 2), (index, v, 1)), (eq, (mod, (sub, (index, v, 2), (index, v, 0)), 2), 0))",
    ),
    "a computed index": tree(
        array("FROZENVAR [0, 9]", iterative("0", "(add, (index, v, (min, (sub, x, 1), (sub, i, 1))), 1)")),
        "(eq, (index, v, 2), first)",
    ),
    "reads that are never reached": tree(
        array(
            "VAR [0, 9]",
            "iterative_assign, i assign { case {(eq, i, 9)} result {(index, v, 2)} "
            f"case {{(gt, i, x)}} result {{(add, {BEFORE}, 5)}} result {{(if, (gt, i, 0), {BEFORE}, x)}} }}",
        ),
        "(eq, (index, v, 2), (if, (eq, first, 1), 6, 2))",
    ),
    "words": tree(
        array("VAR {'a', 'b'}", iterative("'a', 'b'", f"(if, (eq, {BEFORE}, 'a'), 'b', 'a')")),
        "(and, (eq, (index, v, 0), (index, v, 2)), (neq, (index, v, 0), (index, v, 1)))",
    ),
    "a definition follows": tree(
        array("DEFINE INT", iterative("x", f"(add, {BEFORE}, x)")), "(eq, (index, v, 2), (mult, x, 3))"
    ),
    "a long static chain": tree(
        array("DEFINE INT static", iterative("first", f"(add, {BEFORE}, 1)"), 50),
        "(eq, (index, v, x), (add, first, x))",
    ),
    "a static one at any stage": tree(static("s", "x"), "(and, (eq, s, first), (eq, s at 0, s at 1))"),
    "through other definitions": tree(
        variable("d", "INT", "(mult, x, 2)", "DEFINE")
        + static("s", "(add, d, 1)")
        + static("t", "(sub, s, 1)")
        + variable("e", "INT", "(add, t, x)", "DEFINE"),
        "(eq, e, (add, first, first, x))",
    ),
    "static ones of each kind": tree(
        static("r", "(rdiv, x, 2)", "REAL")
        + static("t", "(eq, x, 1)", "BOOLEAN")
        + static("w", "(if, t, 'b', 'c')", "ENUM"),
        "(and, (eq, t, (eq, first, 1)), (eq, t, (lt, r, 0.75)), (eq, t, (eq, w, 'b')))",
    ),
    "a static array by its cells": tree(
        array("DEFINE INT static", f"default {{ {assign('0')} }} index_of {{x}} {assign('7')}"),
        "(eq, (index, v, first), 7)",
    ),
    "a static one reads a network": tree(
        network("n", "regression INT inputs {x} num_outputs {1}") + static("s", "(index, n, 0)"),
        "(eq, s, (mult, first, 2))",
    ),
    "initial values of each leaf": local(
        "VAR [0, 9]",
        iterative("0", "0"),
        f"variable_statement {{ v {iterative('0, 1', f'(add, {BEFORE}, by)')} }}",
        "(eq, (index, v node two, 2), (add, (index, v node two, 0), 4))",
    ),
    "a static one in each leaf": local(
        "DEFINE INT static",
        iterative("x", f"(add, {BEFORE}, by)"),
        "",
        "(and, (eq, (index, v node one, 2), (add, first, 2)), (eq, (index, v node two, 2), (add, first, 4)))",
    ),
}


@pytest.fixture(params=TREES)
def model(request, tmp_path):
    Tiny.of(([[2]], [0])).save(tmp_path / "n.onnx")
    return model_of(tmp_path, TREES[request.param])


def test_the_checker_agrees_with_the_runner(model):
    holds, violated = verify_model(model, "states")
    assert (holds["verdict"], violated["verdict"]) == ("holds", "violated")
    assert [tick["variables"]["x"] for tick in violated["trace"]["ticks"]] == [2, 3, 0]


def test_nusmv_agrees(model, tmp_path):
    assert [verdict for _, verdict in nusmv(smv_text(model)[0], tmp_path)] == ["holds", "violated"]


def test_contracts_agree(model):
    assert [one["verdict"] for one in verify_model(model, "contracts")] == ["holds", "violated"]


def test_only_the_state_remembers_what_a_static_definition_read(tmp_path):
    variables = X + array("DEFINE INT static", iterative("x", f"(add, {BEFORE}, 10)"))
    claims = "INVARSPEC {(or, (neq, x, 0), (eq, (index, v, 2), 22))} LTLSPEC {(finally, (eq, x, (index, v, 0)))}"
    model = model_of(tmp_path, tree_text(variables, claims, MOVE))
    verdicts = verify_model(model)
    assert [(one["verdict"], one["states"]) for one in verdicts] == [("violated", 8), ("holds", 8)]
    start, *ticks = (tick["variables"] for tick in exported(model, tmp_path, 4))
    assert {tick["v[2]"] for tick in ticks} == {start["x"] + 20}

    (saved := tmp_path / "saved.json").write_text(json.dumps(verdicts))
    results = read_saved(model, saved)
    assert results[0].trace.ticks[-1].variables == {"x": 0, "v[0]": 1, "v[1]": 11, "v[2]": 21}
    assert "v[2]" in load_tree(model.path).draw(results)


def test_a_stored_trace_has_no_static_definition_of_frozen_variables(tmp_path):
    model = model_of(tmp_path, tree_text(variable("k", "[0, 3]", "1, 2", "FROZENVAR") + static("s", "(add, k, 1)")))
    start = {"tick": 0, "nodes": {}, "variables": {"k": 2}, "choices": [2]}
    (saved := tmp_path / "saved.json").write_text(json.dumps({"format": 1, "ticks": [start]}))
    assert read_saved(model, saved).ticks[0].variables == {"k": 2}


@pytest.mark.parametrize(
    ("variables", "updates", "cause"),
    [
        (array("VAR INT", iterative("0", "(index, v, i)")), "", r"line 5: v\[1\] reads v\[1\], but may read only"),
        (array("DEFINE INT", iterative("0", "(add, x, (index, v, 2))")), "", r"line 5: v\[1\] reads v\[2\]"),
        (array("VAR BOOLEAN", iterative(BEFORE, "True")), "", r"line 5: v\[0\] reads v\[-1\]"),
        (static("s", "x"), statement("s", "0"), "line 6: s is no VAR"),
    ],
    ids=["itself", "a later one", "before the first", "a write"],
)
def test_what_is_refused(tmp_path, variables, updates, cause):
    with pytest.raises(InputError, match=f"t.tree, {cause}"):
        model_of(tmp_path, tree_text(X + variables, updates=updates))


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        (array("VAR [0, 9]", iterative("0, 1", "(index, v, (sub, x, 1))")), "v[1] reads v[1], but may read only"),
        (static("s", "(idiv, 1, (sub, x, 2))"), "by zero"),
    ],
    ids=["a computed index", "an unread static definition"],
)
def test_a_start_that_can_fail_is_named(tmp_path, variables, cause):
    model, said = model_of(tmp_path, tree_text(X + variables, "INVARSPEC {True}")), "line 5, at the start: "
    for method in "states", "contracts":
        (verdict,) = verify_model(model, method)
        assert verdict["verdict"] == "unknown"
        assert cause in verdict["reason"].partition(said)[2]
    with pytest.raises(InputError, match=f"t.tree: cannot be SMV: .*{said}"):
        smv_text(model)
