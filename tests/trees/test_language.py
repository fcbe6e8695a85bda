import pytest

from rsb.cli import main
from rsb_trees.export.python import program_of
from rsb_trees.runtime import play
from tiny import Tiny
from tree_files import action, assign, model_of, statement, tree_text, variable, verdicts_of

X = variable("x", "[0, 9]", "0")


def network(body="classification {'a', 'b'} inputs {x}", source="n.onnx"):
    return f"{X}variable {{ bl n NEURAL {body} config {{table}} source {{'{source}'}} }}"


def run(folder, text, ticks=1):
    return list(play(program_of(model_of(folder, text)), ticks, 0))


@pytest.mark.parametrize(
    ("kind", "expression", "value"),
    [
        ("INT", "(idiv, (sub, x, 7), 2)", -3),
        ("INT", "(mod, (sub, x, 7), 2)", -1),
        ("INT", "(floor, (rdiv, (sub, x, 7), 2))", -4),
        ("INT", "(add, (loop, i, {1, 2, 3} such_that (neq, i, 2), (add, x, i)))", 4),
        ("INT", "(index, guess, constant_index 0)", -1),
        ("REAL", "(ln, (exp, (add, x, 0.5)))", 0.5),
        ("REAL", "(tan, x)", 0.0),
        ("BOOLEAN", "(or, (eq, x, 0), (eq, (idiv, 1, x), 1))", True),
        ("{'a', 'b'}", "n", "a"),
    ],
)
def test_values_in_the_runner_and_in_both_ways_of_checking(tmp_path, kind, expression, value):
    Tiny.of(([[1], [1]], [-1.7, -1.7])).save(tmp_path / "n.onnx")  # a tie, and a value to truncate
    guess = "variable { bl guess NEURAL regression INT inputs {x} num_outputs {2} config {table} source {'n.onnx'} }"
    text = tree_text(network() + guess + variable("v", kind, expression), f"INVARSPEC {{(eq, v, {value!r})}}")
    assert run(tmp_path, text)[0]["variables"]["v"] == value
    assert verdicts_of(tmp_path, text) == verdicts_of(tmp_path, text, "contracts") == ["holds"]


def test_the_order_of_a_tick_and_its_stages(tmp_path):
    def digit(value, instant=""):
        return statement(f"{instant} log", f"(add, (mult, log, 10), {value})")

    actions = action(
        "one", digit(2) + f"write_environment {{ w {digit(5)} {digit(3, 'instant')} }}", "log", after=digit(4)
    )
    text = tree_text(
        variable("log", "INT", "0"),
        "".join(
            f"INVARSPEC {{(implies, (active, one), (eq, log at {k}, {v}))}}"
            for k, v in ((0, 0), (2, 12), (5, 1234), (-1, 123456))
        ),
        digit(6) + digit(1, "instant"),
        actions + action("never", digit(9), "log"),
        "composite { top selector children { one {} never {} } }",
        tick_prerequisite="(eq, log, 0)",
    )
    assert [(r["variables"]["log"], len(r["nodes"])) for r in run(tmp_path, text, 2)] == [
        (0, 0),
        (123456, 2),
        (123456, 0),
    ]
    assert verdicts_of(tmp_path, text) == ["holds"] * 4


def test_each_use_of_a_leaf_has_its_own_locals_and_arguments(tmp_path):
    counter = action("up", statement("own", "(add, own, by)"), local="own", initial=statement("own", "by"))
    text = tree_text(
        f"variable {{ local own VAR INT {assign('0')} }}",
        actions=counter.replace("arguments {}", "arguments {by := INT}"),
        root="composite { top sequence children { slow : up {1} insert {fast} insert {fast} } }",
        sub_trees="sub_tree { fast up {ten} } end_sub_tree",
        constants="ten := 10",
    )
    assert run(tmp_path, text)[1]["variables"] == {"slow.own": 2, "up.own": 20, "up#2.own": 20}


def test_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "nets").mkdir()
    Tiny.of(([[1], [2]], [1, 0])).save(tmp_path / "nets/n.onnx")
    text = tree_text(network(source=".\\nets\\n.onnx"), 'INVARSPEC { (eq, n, "a") } end_INVARSPEC #{ two\nlines }#')
    assert verdicts_of(tmp_path, "\ufeff" + text.replace("\n", "\r\n\r\n").replace("True", "true")) == ["holds"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (tree_text(X + "variable { bl y VAR [0, 1] }"), "line 5: found '}', but expected 'array' or 'assign'"),
        (tree_text(X)[:-30], "the end of the file"),
        (tree_text(X + "@"), "line 5: unexpected '@'"),
        (tree_text(X + variable("y", "INT", "z")), "line 5: unknown name z"),
        (tree_text(X + X), "line 5: x is already declared in line 4"),
        (tree_text(variable("y", "INT", "0.5")), "line 4: INT is needed here, not REAL"),
        (tree_text(variable("y", "INT", "(plus, 1, 2)")), "unknown operator plus"),
        (tree_text(variable("y", "INT", "(sub, 1)")), "sub takes 2 values, not 1"),
        (tree_text(variable("y", "INT", "9" * 5000)), "too large"),
        (tree_text(variable("y", "ENUM", "'d'")), "'d' is not among the enumerations"),
        (tree_text(network(source="gone.onnx")), "gone.onnx: no such file"),
        (tree_text(network(source="t.tree")), "onnxruntime cannot run it"),
        (tree_text(network("classification {'a', 'b'} inputs {x, x}")), "line 5: n.onnx has 1 inputs, not 2"),
        (tree_text(network("classification {'a', 'b', 'c'} inputs {x}")), "line 5: n.onnx has 2 outputs, not 3"),
        (tree_text(network("regression REAL inputs {x} num_outputs {1}")), "has 2 outputs, not 1"),
        (tree_text(configuration="neural { fixed total 32 int_part 8 float_part 8 }"), "sum to 16, but total is 32"),
        (tree_text(X, actions=action("idle", statement("x", "1"))), "x is not among the leaf's write_variables"),
        (tree_text(variable("x", "INT", "0", "FROZENVAR"), updates=statement("x", "1")), "x is no VAR"),
        (tree_text(root="walk {}"), "unknown check or action walk"),
        (tree_text(root="idle {1}"), "takes 0 arguments, not 1"),
        (tree_text(root="insert {s}", sub_trees="sub_tree { s insert {s} }"), "inserts itself"),
        (tree_text(X, "INVARSPEC {(always_next, True)}"), "always_next belongs in a CTLSPEC"),
        (tree_text(X, "INVARSPEC {(success, walk)}"), "0 are called walk"),
        (tree_text(X, "INVARSPEC {(eq, x at 1, 0)}"), "line 12: x has no stage 1"),
        (
            tree_text(X, "INVARSPEC {(or, (loop, i, [0, 999999999] such_that True, (eq, x, i)))}"),
            "passes 500,000 terms",
        ),
        (tree_text(X, "INVARSPEC {" + "(not, " * 5000 + "True" + ")" * 5000 + "}"), "nested more than 60 deep"),
        (" " * 3_000_000, "larger than the limit"),
    ],
    ids=lambda value: value if len(value) < 70 else "",
)
def test_a_mistake_gets_one_line_with_its_place(tmp_path, capfd, text, cause):
    Tiny.of(([[1], [2]], [0, 0])).save(tmp_path / "n.onnx")
    (tmp_path / "t.tree").write_text(text)
    assert main(["tree", "verify", str(tmp_path / "t.tree")]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "t.tree" in line
    assert cause in line
