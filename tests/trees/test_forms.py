"""Arrays by their cells, loops and local variables: the runner, both ways of checking and both exports must agree."""

import random

import pytest

from rsb import InputError
from rsb_trees.checking.verdicts import verify_model
from rsb_trees.export.smv import smv_text
from tiny import Tiny
from tree_files import (
    action,
    assign,
    by_logic,
    exported,
    model_of,
    network,
    nusmv,
    statement,
    tree_text,
    variable,
    verdicts_of,
)

X = variable("x", "[0, 9]", "2")


def cells(indices, result):
    return f"index_of {{{indices}}} {assign(result)} "


def array(body="", name="v", kind="VAR [0, 9]", default="0", scope="bl"):
    return f"variable {{ {scope} {name} {kind} array 4 default {{ {assign(default)} }} {body} }}\n"


def writing(body, name="v"):
    return f"variable_statement {{ {name} {body} }}\n"


COUNTING = array(f"(loop, i, [0, 3] such_that True, {cells('i', 'i')})")
ARRAYS = {
    "only a default": (array(default="7"), "", [7, 7, 7, 7]),
    "the first to name a cell wins": (
        array("constant_index" + " " + cells("1, 3", "5") + cells("3, 0", "6")),
        "",
        [6, 5, 0, 5],
    ),
    "a declaration's index reads a variable": (
        array(cells("1", "4") + cells("x, (sub, x, 1)", "5") + cells("2, 3", "6")),
        "",
        [0, 4, 5, 6],
    ),
    "a formula follows its index": (
        array(cells("x", "x"), kind="DEFINE INT", default="1"),
        statement("x", "3"),
        [1, 1, 1, 3],
    ),
    "nested loops in reverse": (
        array(
            "(loop, i, reverse [0, 2] such_that True, "
            f"(loop, j, {{0, 1}} such_that (neq, i, j), {cells('(add, i, j)', 'i')}))"
        ),
        "",
        [0, 1, 2, 2],
    ),
    "a swap": (COUNTING, writing(cells("0", "(index, v, x)") + cells("x", "(index, v, 0)")), [2, 1, 0, 3]),
    "indices are read first": (COUNTING, writing(cells("1", "3") + cells("(index, v, 1), 0", "8")), [8, 3, 2, 3]),
    "only the winner must fit": (COUNTING, writing(cells("x", "9") + cells("2", "10")), [0, 1, 9, 3]),
    "an empty loop": (COUNTING, writing(f"(loop, i, [1, 0] such_that True, {cells('i', '9')})"), [0, 1, 2, 3]),
}


@pytest.mark.parametrize(("declared", "updates", "values"), ARRAYS.values(), ids=ARRAYS)
def test_an_array_after_one_tick(tmp_path, declared, updates, values):
    seen = f"variable {{ bl seen VAR [0, 9] array 4 iterative_assign, i {assign('0')} }}" + variable(
        "done", "BOOLEAN", "False"
    )
    updates += writing(f"iterative_assign, i {assign('(index, v, i)')}", "seen") + statement("done", "True")
    right = "(and" + "".join(f", (eq, (index, v, {k}), {value})" for k, value in enumerate(values)) + ")"
    claims = f"INVARSPEC {{{right}}} INVARSPEC {{(not, {right})}}"
    model = model_of(tmp_path, tree_text(X + declared + seen, claims, updates, tick_prerequisite="(not, done)"))
    assert [exported(model, tmp_path, 1)[1]["variables"][f"seen[{k}]"] for k in range(4)] == values
    for method in "states", "contracts":
        assert [one["verdict"] for one in verify_model(model, method)] == ["holds", "violated"]
    assert [verdict for _, verdict in nusmv(smv_text(model)[0], tmp_path)] == ["holds", "violated"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("(case_loop, i, [0, 3] such_that True, (gt, (index, v, i), 1), i, 9)", 2),
        ("(case_loop, i, reverse [0, 3] such_that (neq, i, 2), (lt, i, 3), i, 9)", 1),
        ("(case_loop, i, reverse {0, 1, 3} such_that True, (lt, i, x), (add, i, 5), 9)", 6),
        ("(case_loop, i, [0, 3] such_that True, (gt, x, 5), i, 9)", 9),
        ("(case_loop, i, [0, 3] such_that True, (gte, i, x), (idiv, 8, (sub, x, (sub, 2, i))), 9)", 4),
        ("(case_loop, i, reverse [0, 199] such_that True, (eq, x, i), i, 0)", 2),
        ("(floor, (case_loop, i, [0, 3] such_that True, (eq, x, i), (add, i, 1.5), 0))", 3),
        ("(add, (case_loop, i, {3} such_that True, True, (loop, j, [1, i] such_that True, j), 0))", 6),
        ("(sub, (loop, i, reverse {x, 7} such_that True, i))", 5),
        ("(add, (loop, row, {v, v} such_that True, (index, row, 3)))", 6),
        ("(index, (if, (lt, 1, 2), v, x), x)", 2),
    ],
)
def test_the_value_of_a_loop(tmp_path, expression, value):
    claims = f"INVARSPEC {{(eq, größe, {value})}} INVARSPEC {{(neq, {expression}, {value})}}"
    model = model_of(tmp_path, tree_text(X + COUNTING + variable("größe", "[0, 9]", expression), claims))
    assert exported(model, tmp_path, 0)[0]["variables"]["größe"] == value
    for method in "states", "contracts":
        assert [one["verdict"] for one in verify_model(model, method)] == ["holds", "violated"]


@pytest.mark.parametrize("method", ["states", "contracts"])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (cells("(add, x, 2)", "1"), "the index 4 is outside an array of 4"),
        (cells("0, 1, 2, 3, -1", "1"), "the index -1 is outside an array of 4"),
        (cells("x", "(mult, x, 5)"), "v[2] would be 10"),
    ],
)
def test_a_write_to_cells_can_fail(tmp_path, method, body, cause):
    (verdict,) = verify_model(model_of(tmp_path, tree_text(X + array(), "INVARSPEC {True}", writing(body))), method)
    assert verdict["verdict"] == "unknown"
    assert cause in verdict["reason"]


def test_a_stage_counts_the_statements_that_write_any_cell(tmp_path):
    updates = writing(cells("0", "1")) + writing(cells("1", "2")) + writing(cells("0, 1", "0"))
    claims = "".join(f"INVARSPEC {{(eq, (index, {stage}, 1), 2)}}" for stage in ("v at 1", "v at 2", "v idle 2", "v"))
    assert verdicts_of(tmp_path, tree_text(array(), claims, updates)) == ["violated", "holds", "holds", "violated"]


def test_a_specification_reads_the_local_array_of_each_leaf(tmp_path):
    first = writing(f"default {{ {assign('1')} }} end_default index_of {{by}} end_index_of {assign('5')}", "own")
    leaf = action("mark", writing(cells("0", "by"), "own"), local="own", initial=first)
    claims = [
        "(eq, (index, own node one at 0, 1), 5)",
        "(eq, (index, own node 'two', 0), 2)",
        "(and, (loop, leaf, {one, two} such_that True, (and, (success, leaf), (eq, (index, own node leaf, 3), 1))))",
        "(eq, (index, own two 0, 0), 2)",
    ]
    text = tree_text(
        array(name="own", scope="local"),
        "".join(f"INVARSPEC {{{claim}}}" for claim in claims),
        actions=leaf.replace("arguments {}", "arguments {by := INT}"),
        root="composite { top sequence children { one : mark {1} two : mark {2} } }",
    )
    assert verdicts_of(tmp_path, text) == ["holds", "holds", "holds", "violated"]


@pytest.mark.parametrize("seed", range(4))
def test_random_writes_to_cells_are_checked_as_they_run(tmp_path, seed):
    choice = random.Random(seed).choice

    def body():
        places = ["0", "3", "x", "(sub, 3, x)", "(index, v, 1)", "x, 2"]
        return "".join(cells(choice(places), choice(["0", "1, 2", "(index, v, x)", "(mod, x, 3)"])) for _ in range(3))

    attempt = "read_environment { r condition_variable {(ok, (mod, x, 4))} condition {non_determinism, True} "
    leaf = action("idle", attempt + writing(body()) + f"}} write_environment {{ w {writing(body())} }}", "v, ok")
    variables = variable("x", "[0, 3]", "0, 1") + array(cells("x", "1, 2"), kind="VAR [0, 2]")
    variables += array(name="ok", kind="VAR BOOLEAN", default="False")
    claims = [
        f"INVARSPEC {{(not, (and, (index, ok, {k}), (eq, (index, v at {stage}, {k}), {value})))}}"
        for k in range(4)
        for stage in (1, 2)
        for value in range(3)
    ]
    model = model_of(tmp_path, tree_text(variables, "".join(claims), statement("x", "x, (sub, 3, x)"), leaf))
    verdicts = verify_model(model)
    for verdict, k, value in zip(verdicts, sorted([*range(4)] * 6), [None] * 3 + [0, 1, 2], strict=False):
        if value is not None and "trace" in verdict:
            last = verdict["trace"]["ticks"][-1]["variables"]
            assert (last[f"ok[{k}]"], last[f"v[{k}]"]) == (True, value)
    for tick in exported(model, tmp_path, 300)[1:]:
        for k in range(4):
            broken = verdicts[6 * k + 3 + tick["variables"][f"v[{k}]"]]
            assert broken["verdict"] == "violated" or not tick["variables"][f"ok[{k}]"]
    assert nusmv(smv_text(model)[0], tmp_path) == by_logic(verdicts)


def test_a_network_needs_no_flag(tmp_path):
    Tiny.of(([[2]], [0])).save(tmp_path / "n.onnx")
    variables = X + network("n", "regression INT inputs {x} num_outputs {1}")
    text = tree_text(variables, "INVARSPEC {(eq, (index, n, 0), 4)}", configuration="")
    assert verdicts_of(tmp_path, text) == ["holds"]
    assert nusmv(smv_text(model_of(tmp_path, text), "fixed")[0], tmp_path) == [("INVARSPEC", "holds")]


def test_the_new_keywords_are_still_names(tmp_path):
    names = ["default", "reverse", "node", "trace", "index_of", "case_loop"]
    variables, updates = (
        "".join(variable(name, "[0, 1]", "0") for name in names),
        "".join(statement(name, "1") for name in names),
    )
    assert verdicts_of(
        tmp_path, tree_text(variables, f"INVARSPEC {{(eq, (add, {', '.join(names)}), 6)}}", updates)
    ) == ["holds"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (tree_text(array(cells("4", "1"))), "line 4: the index 4 is outside an array of 4"),
        (tree_text(array(cells("0.5", "1"))), "line 4: INT is needed here, not REAL"),
        (tree_text(X, updates=writing(cells("0", "1"), "x")), "line 5: x is no array"),
        (
            tree_text(X + array(f"(loop, i, [0, 1] such_that (lt, i, x), {cells('i', '1')})")),
            "line 5: a constant is needed",
        ),
        (tree_text(variable("y", "INT", "(case_loop, i, [0, 1] such_that True, False, i, i)")), "unknown name i"),
        (
            tree_text(X, "CTLSPEC {(case_loop, i, {1} such_that True, (eq, x, i), (always_next, True), False)}"),
            "temporal",
        ),
        (tree_text(array(scope="local"), "INVARSPEC {(eq, (index, v, 0), 0)}"), "v is local, so write `v node LEAF`"),
        (tree_text(X, "INVARSPEC {(or, (loop, n, {idle} such_that True, n))}"), "n is the node idle"),
        (
            tree_text(X, "INVARSPEC {(eq, x at 0 trace 1, x)}", configuration="hypersafety"),
            "line 12: hypersafety is not supported",
        ),
        (tree_text(array(), "INVARSPEC {(eq, (index, v trace 2, 0), 0)}"), "hypersafety is not supported"),
        (tree_text(array(), "INVARSPEC {(eq, (index, v idle 0 2, 0), 0)}"), "hypersafety is not supported"),
        (tree_text().replace("\nchecks", "\nmonitors { monitor { m } }\nchecks"), "line 6: monitors are not supported"),
        (tree_text(actions=action("idle", "monitor_statement { m test reset }")), "line 8: monitors are not supported"),
    ],
    ids=lambda value: value if len(value) < 70 else "",
)
def test_what_is_wrong_or_left_out_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        model_of(tmp_path, text)
