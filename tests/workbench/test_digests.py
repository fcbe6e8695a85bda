import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from rsb.support.errors import InputError
from rsb_agents import train
from rsb_agents.evaluation.results import Row, append_rows, open_folder, write_rows
from rsb_agents.settings.config import layered_settings
from rsb_agents.studies.folders import run_folders
from rsb_agents.studies.study import run_name
from rsb_agents.training.inputs import inputs_of
from rsb_agents.training.run_folder import RunFolder, Score

FILES = {
    "instances.csv": ("env.suite", "n.onnx,p.vnnlib,1\n"),
    "p.vnnlib": ("env.suite", "; a property\n"),
    "weights": ("env.suite", "0000"),
    "reward.py": ("env.reward", "from helper import reward\n"),
    "helper.py": ("env.reward", "def reward(split): return -1\n"),
    "start.safetensors": ("start_from", "a policy"),
}


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = onnx.helper.make_graph([], "n", [], [], [onnx.numpy_helper.from_array(np.zeros(1, np.float32), "w")])
    onnx.save(onnx.helper.make_model(graph), "n.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    for name, (_, text) in FILES.items():
        Path(name).write_text(text)
    named = {"env.suite": "instances.csv", "env.reward": "reward.py:reward", "start_from": "start.safetensors"}
    return layered_settings([("test", named)])


def finished_run(settings, has_digests=True):
    folder = RunFolder(Path("runs", run_name(settings)))
    folder.start(settings)
    if has_digests:
        folder.record_inputs(inputs_of(settings))
    folder.finish(Score(1, 1, 1), "exact")
    return folder


@pytest.mark.parametrize("name", FILES)
def test_a_changed_file_refuses_resuming(settings, name):
    folder, (setting, text) = finished_run(settings), FILES[name]
    assert train(settings, folder.path, resume=True) == Score(1, 1, 1)
    Path(name).write_text(text * 2)
    with pytest.raises(InputError, match=f"the files of {setting} .* have changed"):
        train(settings, folder.path, resume=True)


def test_a_study_keeps_a_run_until_its_suite_changes(settings):
    def folder():
        return run_folders([settings, replace(settings, seed=1)], Path("runs"))[run_name(settings)]

    first, rows = finished_run(settings).path, FILES["instances.csv"][1]
    assert folder() == first
    Path("instances.csv").write_text(rows * 2)
    assert folder() != first
    Path("instances.csv").write_text(rows)
    assert folder() == first


@pytest.mark.parametrize(
    ("changes", "is_kept"),
    [
        ({"env.suite": "hard-train", "start_from": "rsb"}, True),
        ({"env.suite": "instances.csv"}, False),
        ({"validation.suite": ["validation", "instances.csv"]}, False),
        ({"env.reward": "reward.py:reward"}, False),
        ({"start_from": "start.safetensors"}, False),
    ],
)
def test_a_study_keeps_a_run_without_digests_only_if_it_read_no_own_file(settings, capsys, changes, is_kept):
    old = finished_run(settings := layered_settings([("test", changes)]), has_digests=False)
    assert train(settings, old.path, resume=True) == Score(1, 1, 1)
    assert ("its files may have changed" not in capsys.readouterr().err) == is_kept
    before = {file: file.read_bytes() for file in old.path.glob("*.*")}
    for _ in range(2):  # the first look must not vouch for it
        assert (run_folders([settings], Path("runs"))[run_name(settings)] == old.path) == is_kept
    assert ("recorded no digests" not in capsys.readouterr().err) == is_kept
    assert {file: file.read_bytes() for file in old.path.glob("*.*")} == before


def test_a_run_that_resumes_without_digests_gets_none(settings):
    (folder := RunFolder("run")).start(settings)
    (folder.checkpoint / "state.safetensors").touch()
    folder.record_inputs(inputs_of(settings))
    assert folder.has_unknown_inputs


@pytest.mark.parametrize("built_in", [[], ["s"]])
def test_rows_without_digests_are_kept_only_for_a_built_in_suite(tmp_path, built_in):
    plan = {"suites": {"s": "names"}, "methods": {"a": "1"}}
    (tmp_path / "evaluation.json").write_text(json.dumps({"format": 1, **plan}))
    write_rows(tmp_path, [Row("s", "x", "a", "unsat")])
    assert len(open_folder(tmp_path, plan, False, True, {"s": {"x": "1"}}, built_in)) == len(built_in)


def test_a_study_keeps_only_rows_of_the_same_instance_and_policy(tmp_path):
    def kept(suite, methods, contents):
        return open_folder(tmp_path, {"suites": {"s": suite}, "methods": methods}, False, True, {"s": contents})

    kept("old", {"a": "1", "b": "1", "c": "1"}, {"x": "1", "y": "1"})
    append_rows(tmp_path, [Row("s", instance, method, "sat") for instance in "xy" for method in "abc"])
    rows = kept("new", {"a": "1", "b": "2"}, {"x": "1", "z": "1"})
    assert [row[1:3] for row in rows] == [("x", "a"), ("x", "c")]
