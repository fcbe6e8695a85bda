"""Saved verdicts, and the files that a command must not replace."""

import json

import onnx
import pytest

from onnx_graphs import Graph
from rsb.cli import main
from tree_files import network, tree_text, variable


def save_network(folder, slope):
    graph = Graph((1, 1))
    (folder / "weights").unlink(missing_ok=True)
    model = graph.model(graph.MatMul("x", [[slope]]))
    onnx.save(model, folder / "n.onnx", save_as_external_data=True, location="weights", size_threshold=0)


@pytest.fixture
def path(tmp_path):
    save_network(tmp_path, 1.0)
    variables = variable("x", "[0, 3]", "3") + network("n", "regression REAL inputs {x} num_outputs {1}")
    text = tree_text(variables, "INVARSPEC {(lt, (index, n, 0), most)}", constants="most := 4")
    (tmp_path / "t.tree").write_text(text)
    return tmp_path / "t.tree"


def drawn_after(edit, path, capsys, *flags):
    assert main(["tree", "verify", str(path), "--json"]) == 0
    (saved,) = json.loads(capsys.readouterr().out)
    assert saved["verdict"] == "holds"
    edit(saved)
    path.with_name("v.json").write_text(json.dumps([saved]))
    assert main(["tree", "draw", str(path), "--replay", str(path.with_name("v.json")), *flags]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("changed", ["formula", "constant", "weights"])
def test_a_verdict_from_before_an_edit_is_not_shown_as_true(path, capsys, changed):
    def edit(_):
        if changed == "formula":
            path.write_text(path.read_text().replace("(lt,", "(gt,"))
        if changed == "weights":
            save_network(path.parent, 2.0)

    page = drawn_after(edit, path, capsys, *["--set=most=2"] * (changed == "constant"))
    assert ">unknown</b>" in page and ">holds</b>" not in page and "saved as holds" in page


def test_a_verdict_with_no_arithmetic_or_digest_opens_and_claims_no_more(path, capsys):
    page = drawn_after(lambda saved: (saved.pop("arithmetic"), saved.pop("digest")), path, capsys)
    assert ">holds</b>" in page and "exact arithmetic" in page and "with no record" in page


def test_no_output_replaces_a_file_of_weights(path, capsys):
    before = (weights := path.with_name("weights")).read_bytes()
    assert main(["tree", "export", str(path), "--to", "python", "--out", str(weights)]) == 1
    assert "would overwrite an input" in capsys.readouterr().err
    assert weights.read_bytes() == before
