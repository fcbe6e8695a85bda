import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from onnx_graphs import Graph
from rsb.cli import main
from tiny import ABSOLUTE, specification

SCRIPTS = Path(__file__).parents[2] / "vnncomp"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ABSOLUTE.save(tmp_path / "n.onnx")
    Path("sat.vnnlib").write_text(specification(1, 1, "(>= Y_0 1)", lower=-0.5))
    Path("unsat.vnnlib").write_text(specification(1, 1, "(>= Y_0 1.5)"))


def test_json_and_result_file(files, capsys):
    assert main(["verify", "n.onnx", "sat.vnnlib", "--json", "--result", "out.txt", "--timeout", "600"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["verdict"], printed["witness"]) == ("sat", {"inputs": [1.0], "outputs": [1.0]})
    assert printed["seconds"] > printed["branching_seconds"] == printed["subproblems"] == 0
    assert Path("out.txt").read_text() == "sat\n((X_0 1.0)\n (Y_0 1.0))\n"


def test_the_verdict_is_the_first_line(files, capsys):
    assert main(["verify", "n.onnx", "unsat.vnnlib", "--branching", "UPB", "--threads", "2"]) == 0
    assert capsys.readouterr().out.splitlines()[0] == "unsat"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.onnx", "sat.vnnlib"], "missing.onnx"),
        (["sat.vnnlib", "n.onnx"], "not an ONNX file"),
        (["network.onnx", "sat.vnnlib"], "operator RandomNormalLike is not supported"),
        (["n.onnx", "wide.vnnlib"], "declares 2 inputs"),
        (["n.onnx", "sat.vnnlib", "--branching", "best"], "neither a policy"),
        (["n.onnx", "sat.vnnlib", "--branching", "n.onnx"], "not a policy file"),
    ],
)
def test_an_error_is_one_line_and_replaces_an_old_verdict(files, capsys, arguments, cause):
    graph = Graph((1, 1))
    graph.RandomNormalLike("x")
    graph.save(Path())
    Path("wide.vnnlib").write_text(specification(2, 1, "(>= Y_0 1)"))
    Path("out.txt").write_text("unsat\n")
    assert main(["verify", *arguments, "--result", "out.txt"]) == 1
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert cause in error
    assert Path("out.txt").read_text() == "error\n"


def test_the_result_file_never_replaces_an_input(files):
    before = Path("sat.vnnlib").read_text()
    assert main(["verify", "n.onnx", "sat.vnnlib", "--result", "./sat.vnnlib"]) == 1
    assert Path("sat.vnnlib").read_text() == before


def test_a_phase_that_never_returns_still_times_out(files):
    os.mkfifo("silent.vnnlib")
    command = [Path(sys.executable).with_name("rsb"), "verify", "n.onnx", "silent.vnnlib", "--timeout", "4", "--json"]
    done = subprocess.run(command, capture_output=True, check=True, timeout=300)
    assert json.loads(done.stdout)["verdict"] == "timeout"


def test_the_competition_scripts(files):
    environment = os.environ | {"RSB": str(Path(sys.executable).with_name("rsb"))}
    for script, more in ("prepare_instance.sh", []), ("run_instance.sh", ["out.txt", "300"]):
        subprocess.run([SCRIPTS / script, "v1", "test", "n.onnx", "unsat.vnnlib", *more], check=True, env=environment)
    assert Path("out.txt").read_text() == "unsat\n"
    assert subprocess.run([SCRIPTS / "run_instance.sh", "v2"], capture_output=True).returncode
