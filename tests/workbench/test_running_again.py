"""A run folder is enough to resume or repeat its run, and TensorBoard lists it by a readable name."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from rsb import InputError
from rsb.strategies import branching_named, policy_named
from rsb_agents import Settings, TreeDQN, train
from rsb_agents.commands.train import train_main
from rsb_agents.settings import preset_settings, with_changes
from rsb_agents.training import RunFolder
from rsb_agents.training.logs import readable_name
from rsb_agents.training.provenance import Provenance
from rsb_agents.training.versions import commit_of

SAMPLE = Path(__file__).parents[1] / "samples/run-2"
FILES = {
    "mine/cost.py": "from price_of_depth import PRICE\ndef reward(split): return -2 - PRICE * split.depth\n",
    "mine/price_of_depth.py": "PRICE = 0.5\n",
    "mine/learner.py": "from rsb_agents import TreeDQN\nclass Learner(TreeDQN): pass\n",
    "other/mine/cost.py": "import pathlib\npathlib.Path('ran').touch()\ndef depth(each): return each.depth\n",
}
SETTINGS = with_changes(
    Settings(),
    {
        "steps": 32,
        "env": {"limit": 2, "copies": 4, "reward": "mine/cost.py:reward", "own_features": "other/mine/cost.py:depth"},
        "agent": {"warm_up": 4, "batch_size": 8, "algorithm": "mine/learner.py:Learner", "options.epsilon_end": 0.5},
        "validation": {"limit": 1, "max_subproblems": 4, "rounds": 2},
    },
)


def policy_of(run):
    return Path(run, "policy.safetensors").read_bytes()


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A whole run and a broken one, taken out of a project that is then deleted."""

    def interrupt(progress):
        raise KeyboardInterrupt

    project, elsewhere = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("elsewhere")
    for name, text in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        train(SETTINGS, "runs/whole")
        with pytest.raises(KeyboardInterrupt):
            train(SETTINGS, "runs/broken", callbacks=[interrupt], checkpoint_seconds=0)
    shutil.move(project / "runs", elsewhere)
    shutil.rmtree(project)
    return elsewhere / "runs"


@pytest.fixture(autouse=True)
def in_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "price_of_depth", raising=False)


def test_a_moved_run_resumes_without_its_plug_ins(moved):
    shutil.copytree(moved / "broken", "run")
    assert train_main(["--resume", "--out", "run"]) == 0
    assert policy_of("run") == policy_of(moved / "whole")


def test_a_changed_copy_is_noticed(moved, capsys):
    shutil.copytree(moved / "broken", "run")
    Path("run/source-copies/mine-2/price_of_depth.py").write_text("PRICE = 1\n")
    assert train_main(["--resume", "--out", "run"]) == 2
    assert "the files of env.reward mine/cost.py:reward have changed" in capsys.readouterr().err


def test_a_run_repeats_from_its_folder_even_into_itself(moved):
    Path("mine").mkdir()
    Path("mine/cost.py").write_text("raise ValueError('another file of that name')")
    assert train_main(["--config", str(moved / "whole"), "--out", "again"]) == 0
    assert policy_of("again") == policy_of(moved / "whole")
    shutil.rmtree("mine")
    shutil.copytree(moved / "whole", "run")
    assert train_main(["--config", "run/settings.yaml", "--overwrite", "--out", "run"]) == 0
    assert policy_of("run") == policy_of(moved / "whole")
    assert sorted(file.read_text() for file in Path("run/source-copies").rglob("*.py")) == sorted(FILES.values())
    assert len(list(Path("run/tensorboard").iterdir())) == 1


def test_loading_the_policy_runs_none_of_the_copies(moved):
    with pytest.raises(InputError, match="made for your own features depth"):
        branching_named(str(moved / "whole"))
    assert not Path("ran").exists()


def test_a_starting_policy_and_a_class_are_copied_and_a_suite_is_located():
    class Mine(TreeDQN):
        def freeze(self):
            return super().freeze()

    shutil.copy(policy_named("rsb").file, "start.safetensors")
    Path("listed.csv").touch()
    Path("run").mkdir()
    settings = with_changes(Settings(), {"start_from": "start.safetensors", "env.suite": ["train", "listed.csv"]})
    provenance = Provenance(Path("run"))
    provenance.write(provenance.gather(settings, Mine))
    assert Path("run/source-copies/workbench", Path(__file__).name).read_bytes() == Path(__file__).read_bytes()
    assert provenance.located(settings) == settings
    located = provenance.located(settings, prefer_copies=True)
    assert located.env.suite == ["train", str(Path("listed.csv").absolute())]
    Path("start.safetensors").unlink()
    assert Path(located.start_from).read_bytes() == policy_named("rsb").file.read_bytes()
    provenance.clear()
    assert not list(Path("run").iterdir())


def test_the_versions_and_the_commit_are_recorded(moved, tmp_path):
    record = json.loads((moved / "whole/provenance.json").read_text())
    assert record["packages"]["torch"] == version("torch")
    assert record["commit"] is None or len(record["commit"]) == 40
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    Path("file").write_text("one")
    for words in ["init"], ["add", "file"], ["commit", "-m", "One"]:
        subprocess.run([*git, *words], check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert commit_of(tmp_path) == (commit, False)
    Path("file").write_text("two")
    Path("site-packages").mkdir()
    assert (commit_of(tmp_path), commit_of(tmp_path / "site-packages")) == ((commit, True), (None, False))


def test_a_record_of_format_1_repeats_and_names_what_has_changed(capsys):
    shutil.copytree(SAMPLE, "old")
    assert train_main(["--config", "old", "--out", "new"]) == 0
    assert "old was made with commit 0123456789 (now " in capsys.readouterr().out
    assert preset_settings("new/settings.yaml").agent.options == {"epsilon_end": 0.5}
    Path("old/provenance.json").write_text('{"format": 2}')
    assert train_main(["--config", "old", "--out", "newer"]) == 2
    assert "provenance.json: damaged, or not of format 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("preset", "changes", "name"),
    [
        ("tree-dqn", {"seed": 3}, "tree-dqn,seed=3"),
        ("paper-cpu", {"env.graph.gcn": False, "validation.limit": 1}, "paper-cpu,gcn=False,seed=0"),
        (
            "shipped",
            {"env.reward": "a/b.py:cost", "agent.discount": 0.123456789},
            "shipped,discount=0.123457,reward=cost,seed=0",
        ),
    ],
)
def test_a_run_is_named_by_its_preset_and_its_changes(preset, changes, name):
    assert readable_name(with_changes(preset_settings(preset), changes)) == name


def test_the_hparams_tab_gets_every_setting_and_option(moved):
    logs = RunFolder(moved / "whole").log_folder()
    assert logs.name.startswith("default,") and "algorithm=Learner" in logs.name
    content = EventAccumulator(str(logs)).Reload().PluginTagToContent(metadata.PLUGIN_NAME)
    assert metadata.EXPERIMENT_TAG not in content  # it would hide the columns of other algorithms' options
    shown = metadata.parse_session_start_info_plugin_data(content[metadata.SESSION_START_INFO_TAG]).hparams
    assert shown["agent.options.epsilon_end"].number_value == 0.5
    assert shown["agent.options.huber_delta"].number_value == TreeDQN.Options.huber_delta
    assert shown["env.reward"].string_value == "mine/cost.py:reward"
