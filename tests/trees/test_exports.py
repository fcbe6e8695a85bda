import ast
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from onnx_graphs import Graph
from rsb import InputError
from rsb.cli import main
from rsb_trees.checking.verdicts import verify_model
from rsb_trees.export.smv import smv_text
from rsb_trees.language.reader import read_tree
from tiny import Tiny
from tree_files import EXAMPLES, action, by_logic, model_of, network, nusmv, statement, tree_text, variable

ENCODINGS = ["table", "fixed", "fixed_direct", "float"]
CLASSES = "classification {'a', 'b', 'c'}"


def with_network(folder, mode, claims, widths="total 24 float_part 6", inputs="x, y", after=""):
    variables = "".join(variable(name, "[-3, 3]", "(between, -3, 3)", "FROZENVAR") for name in "xy")
    variables += network("n", f"{mode} inputs {{{inputs}}} {after}")
    specifications = "".join(f"INVARSPEC {{{claim}}}" for claim in claims)
    return model_of(folder, tree_text(variables, specifications, configuration=f"neural {{ fixed {widths} }}"))


def at_each_point(read, values):
    points = [(x, y) for x in (-3, -1, 0, 2) for y in (-2, 0, 3)]
    return [f"(implies, (and, (eq, x, {x}), (eq, y, {y})), (eq, {read}, {v}))" for x, y in points for v in values]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("kind", ["classification", "regression", "pooling"])
def test_nusmv_computes_what_onnxruntime_does(tmp_path, encoding, kind):
    """With zeros, powers of two, Gemm's attributes, a constant input, ties and negative values to truncate."""
    first = np.array([[1, 0, 0.5, -1], [0, -0.75, 0.25, 2], [0.5, 0, -1, 0]], np.float32)
    last = np.array([[1, -0.5, 0], [0, 1, 0.5], [-2, 0, 1], [-0.25, 0.5, 0]], np.float32)
    graph = Graph((1, 3))
    hidden = graph.Relu(graph.Gemm("x", first * 2, np.array([0, 2, 0, -1], np.float32), alpha=0.5, beta=0.5))
    if kind == "pooling":
        pooled = graph.MaxPool(graph.Reshape(hidden, np.array([1, 1, 4])), kernel_shape=[2])
        graph.MatMul(graph.Flatten(pooled), last[1:])
    else:
        graph.MatMul(hidden, last)
    graph.save(tmp_path).rename(tmp_path / "n.onnx")
    if kind == "regression":
        claims, mode, after = at_each_point("(index, n, 0)", range(-2, 3)), "regression INT", "num_outputs {3}"
    else:
        claims, mode, after = at_each_point("n", ["'a'", "'b'", "'c'"]), CLASSES, ""
    model = with_network(tmp_path, mode, claims, inputs="x, (rdiv, y, 2), 1", after=after)
    (text, notes), ours = smv_text(model, encoding), by_logic(verify_model(model))
    assert all("on 0 of 49 inputs" in note for note in notes)
    assert ("net0_layer1_0 :=" in text) == (encoding in ("fixed", "float"))
    assert {verdict for _, verdict in ours} == {"holds", "violated"}
    assert nusmv(text, tmp_path) == ours


@pytest.mark.parametrize(("name", "encoding"), [("robot", "table"), ("cruise", "table"), ("cruise", "fixed")])
def test_nusmv_agrees_on_the_examples(tmp_path, name, encoding):
    model = read_tree(EXAMPLES / f"{name}.tree")
    assert nusmv(smv_text(model, encoding)[0], tmp_path) == by_logic(verify_model(model))


def test_nusmv_agrees_on_a_published_network(shared, tmp_path):
    model = read_tree(shared / "leaves/courier.tree")
    assert nusmv(smv_text(model)[0], tmp_path) == by_logic(verify_model(model))


def test_the_inputs_whose_class_changes_are_reported_and_are_those_that_change(tmp_path):
    Tiny.of(([[0.3, 0], [0, 0], [0, 0]], [0, 0.55, -9])).save(tmp_path / "n.onnx")
    model = with_network(
        tmp_path, CLASSES, [f"(implies, (eq, x, {x}), (eq, n, 'b'))" for x in (0, 1, 2)], "total 8 float_part 1"
    )
    text, notes = smv_text(model, "fixed")
    assert notes[:2] == ["n.onnx: quantisation changes the class on 7 of 49 inputs", "  at (1, -3): 1 becomes 0"]
    assert [one["verdict"] for one in verify_model(model)] == ["holds", "holds", "violated"]
    assert [verdict for _, verdict in nusmv(text, tmp_path)] == ["holds", "violated", "violated"]


def test_widths_that_overflow_are_refused_and_wide_ones_are_noted(tmp_path):
    Tiny.of(([[1, 1], [0, 0], [0, 0]], [0, 0, 0])).save(tmp_path / "n.onnx")

    def export(total):  # the sum reaches 6 · 2^8, which takes 11 bits and a sign
        return smv_text(with_network(tmp_path, CLASSES, ["(eq, n, 'a')"], f"total {total} float_part 4"), "fixed")

    with pytest.raises(InputError, match="words of 11 bits can overflow; with this fraction they need 12"):
        export(11)
    assert "0sd12_16" in export(12)[0]
    assert "cannot check words of more than 64 bits" in export(100)[1][-1]


def test_what_smv_cannot_hold_is_refused(tmp_path):
    with pytest.raises(InputError, match="x is REAL"):
        smv_text(model_of(tmp_path, tree_text(variable("x", "REAL", "0"))))
    Tiny.random(0, (2, 2, 3), "Sigmoid").save(tmp_path / "n.onnx")
    with pytest.raises(InputError, match=r"no ReLUs \(sigmoid\)"):
        smv_text(with_network(tmp_path, CLASSES, ["(eq, n, 'a')"]), "fixed")


@pytest.mark.parametrize("bundle", [False, True])
def test_the_program_finds_its_networks_after_a_move_and_needs_nothing_of_ours(tmp_path, capsys, bundle):
    shutil.copytree(EXAMPLES, tmp_path / "old/trees")
    tree, program = str(tmp_path / "old/trees/robot.tree"), str(tmp_path / "old/out/robot.py")
    assert main(["tree", "export", tree, "--to", "python", "--out", program, *["--bundle"] * bundle]) == 0
    assert main(["tree", "run", tree, "--seed", "4"]) == 0
    assert main(["tree", "export", tree, "--to", "smv", "--out", tree]) == 1
    (tmp_path / "old").rename(tmp_path / "new")
    if bundle:
        shutil.rmtree(tmp_path / "new/trees")
    program = tmp_path / "new/out/robot.py"
    assert not re.search(r"rsb_|(from|import) (rsb|\.)", program.read_text())
    assert subprocess.check_output([sys.executable, program, "--seed", "4"], text=True) == capsys.readouterr().out
    loads = f"import runpy, sys; runpy.run_path({str(program)!r}); sys.exit('onnxruntime' in sys.modules)"
    subprocess.run([sys.executable, "-c", loads], check=True)


def test_names_inject_nothing(tmp_path, capsys):
    word, path = '"); open(chr(112), chr(119)) #\\', "'); open(chr(112), chr(119)); ('.onnx"
    other = "x}; INVARSPEC FALSE -- \u2028\x1b"
    Tiny.of(([[1], [2]], [1, 0])).save(tmp_path / path)
    classes = f"'{word}', '{other}'"
    variables = variable("__import__", "[0, 1]", "0") + variable("MODULE", f"{{{classes}}}", f"'{other}'")
    variables += network("s", f"classification {{{classes}}} inputs {{__import__}}", path)
    text = tree_text(
        variables,
        f"INVARSPEC {{(eq, MODULE, '{word}')}}",
        "",
        action("esac", statement("MODULE", "s"), "MODULE"),
        "main : esac {}",
        enumerations=classes,
    )
    model = model_of(tmp_path, text)
    assert main(["tree", "export", str(model.path), "--to", "python", "--out", str(tmp_path / "p.py")]) == 0
    names = {node.id for node in ast.walk(ast.parse((tmp_path / "p.py").read_text())) if isinstance(node, ast.Name)}
    assert not names & {"open", "chr", "__import__", "MODULE", "esac"}
    assert subprocess.check_output([sys.executable, "p.py"], cwd=tmp_path, text=True).endswith(f"MODULE={word!r}\n")
    assert nusmv(smv_text(model)[0], tmp_path) == [("INVARSPEC", "holds")]


def test_nusmv_reads_negative_sets_and_variables_with_one_value(tmp_path):
    variables = variable("x", "{-1, 0, 1}", "-1") + variable("one", "[3, 3]", "3") + variable("e", "{'a'}", "'a'")
    claims = "INVARSPEC {(lt, x, one)} INVARSPEC {(lt, x, 1)} INVARSPEC {(eq, e, 'a')}"
    root = "decorator { once repeat 1 child { idle {} } }"
    model = model_of(tmp_path, tree_text(variables, claims, statement("x", "(neg, x)"), root=root))
    assert [verdict for _, verdict in nusmv(smv_text(model)[0], tmp_path)] == ["holds", "violated", "holds"]


def test_a_specification_that_fails_does_not_hold_in_smv(tmp_path):
    text, notes = smv_text(
        model_of(tmp_path, tree_text(variable("x", "[0, 3]", "0"), "INVARSPEC {(eq, (idiv, 4, x), 4)}"))
    )
    assert "would fail" in notes[0]
    assert nusmv(text, tmp_path) == [("INVARSPEC", "violated")]


@pytest.mark.parametrize(
    ("x", "cause"), [(variable("x", "[0, 3]", "5"), "first values"), (variable("x", "{1, 100000000}", "1"), "32 bits")]
)
def test_what_nusmv_would_get_wrong_is_refused(tmp_path, x, cause):
    with pytest.raises(InputError, match=cause):
        smv_text(model_of(tmp_path, tree_text(x, "INVARSPEC {(gt, (mult, x, x), 9)}")))
