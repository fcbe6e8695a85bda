from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from rsb.support.errors import InputError
from rsb_agents import train
from rsb_agents.evaluation.results import Row, append_rows, open_folder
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


def finished_run(settings):
    """With no digests, as in version 1."""
    folder = RunFolder(Path("runs", run_name(settings)))
    folder.start(settings)
    folder.finish(Score(1, 1, 1))
    return folder


@pytest.mark.parametrize("name", FILES)
def test_a_changed_file_refuses_resuming(settings, name):
    folder, (setting, text) = finished_run(settings), FILES[name]
    folder.record_inputs(inputs_of(settings))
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


def test_a_study_keeps_only_rows_of_the_same_instance_and_policy(tmp_path):
    def kept(suite, methods, contents):
        return open_folder(tmp_path, {"suites": {"s": suite}, "methods": methods}, False, True, {"s": contents})

    kept("old", {"a": "1", "b": "1", "c": "1"}, {"x": "1", "y": "1"})
    append_rows(tmp_path, [Row("s", instance, method, "sat") for instance in "xy" for method in "abc"])
    rows = kept("new", {"a": "1", "b": "2"}, {"x": "1", "z": "1"})
    assert [row[1:3] for row in rows] == [("x", "a"), ("x", "c")]
