import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from rsb import VERIFIER_VERSION
from rsb.support.errors import InputError
from rsb_agents import train
from rsb_agents.evaluation.results import Row, append_rows, open_folder
from rsb_agents.settings.config import layered_settings
from rsb_agents.studies.folders import run_folders
from rsb_agents.studies.study import run_name
from rsb_agents.training.inputs import inputs_of
from rsb_agents.training.provenance import Sources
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


def folders_of(*runs):
    return list(run_folders(runs, Path("runs")).values())


def finished_run(settings, has_digests=True, path=None, has_version=True):
    folder = RunFolder(path or Path("runs", run_name(settings)))
    folder.start(settings, Sources({}, {}))
    if not has_version:
        record = json.loads((file := folder.path / "provenance.json").read_text())
        del record["verifier_version"]
        file.write_text(json.dumps(record))
    if has_digests:
        folder.record_inputs(inputs_of(settings))
    folder.finish(Score(1, 1, 1), "fsb", "exact")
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
        return folders_of(settings, replace(settings, seed=1))[0]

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
        assert (folders_of(settings) == [old.path]) == is_kept
    assert ("recorded no digests" not in capsys.readouterr().err) == is_kept
    assert {file: file.read_bytes() for file in old.path.glob("*.*")} == before


def test_a_study_finds_a_run_by_what_it_stored_under_any_name(settings):
    first = finished_run(settings)
    Path("helper.py").write_text("def reward(split): return -2\n")
    second = finished_run(settings, path="runs/1366e832d1-seed0")
    finished_run(replace(settings, steps=5), path="runs/0000000000-seed0")
    finished_run(settings, path="runs/0000000001-seed0").settings.write_text("[")
    assert folders_of(settings) == [second.path]
    Path("helper.py").write_text(FILES["helper.py"][1])
    assert folders_of(settings) == [first.path]


def test_a_study_finds_a_released_run_of_the_reward_work(settings):
    old = finished_run(settings, has_digests=False, path="runs/1366e832d1-seed0")
    old.settings.write_text("format: 1\nenv: {reward: work}\n")
    old.provenance.clear()
    assert folders_of(layered_settings([("test", {"env.reward": "work"})])) == [old.path]


def test_a_study_takes_all_its_runs_from_one_version_of_the_verifier(settings, capsys):
    runs = [replace(settings, seed=seed) for seed in range(3)]
    old = [finished_run(run, has_version=False).path for run in runs[:2]]
    assert RunFolder(old[0]).provenance.changed_versions() == [f"verifier 1 (now {VERIFIER_VERSION})"]
    assert folders_of(*runs[:2]) == old
    assert "keeping runs that version 1" in capsys.readouterr().err
    new = folders_of(*runs)
    assert not set(new) & set(old)
    assert "trained again" in capsys.readouterr().err
    finished_run(runs[0], path=new[0])
    assert (folders_of(*runs), folders_of(*runs[:2])) == (new, old)
    finished_run(runs[1], path=new[1])
    assert folders_of(*runs[:2]) == new[:2]


def test_a_study_leaves_an_unfinished_run_of_another_version(settings):
    old = finished_run(settings, has_version=False).path
    (old / "score.json").unlink()
    assert folders_of(settings) != [old]


def test_a_run_that_resumes_without_digests_gets_none(settings):
    (folder := RunFolder("run")).start(settings)
    (folder.checkpoint / "state.safetensors").touch()
    folder.record_inputs(inputs_of(settings))
    assert folder.has_unknown_inputs


def test_a_study_keeps_only_rows_of_the_same_instance_and_policy(tmp_path):
    def kept(suite, methods, contents):
        return open_folder(tmp_path, {"suites": {"s": suite}, "methods": methods}, False, True, {"s": contents})

    kept("old", {"a": "1", "b": "1", "c": "1"}, {"x": "1", "y": "1"})
    append_rows(tmp_path, [Row("s", instance, method, "sat") for instance in "xy" for method in "abc"])
    rows = kept("new", {"a": "1", "b": "2"}, {"x": "1", "z": "1"})
    assert [row[1:3] for row in rows] == [("x", "a"), ("x", "c")]
