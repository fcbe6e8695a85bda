import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rsb_agents.commands.train import train_main
from rsb_agents.training import RunFolder
from rsb_agents.training.checkpoint import Checkpoint
from rsb_agents.training.stored import read_arrays

ROOT = Path(__file__).parents[2]
# The buffer wraps, episodes end at different steps, and checkpoints fall between all rollouts.
FLAGS = [
    *("--steps", "240", "--env.limit", "2", "--env.copies", "4", "--env.max_steps", "7", "--agent.warm_up", "16"),
    *("--agent.batch_size", "8", "--agent.buffer_size", "50", "--checkpoint-seconds", "0"),
    *("--validation.limit", "2", "--validation.max_subproblems", "40", "--validation.rounds", "3"),
]
GRAPH = [*FLAGS, "--config", "paper-cpu", "--steps", "96", "--agent.steps_per_update", "8"]
GRAPH += ["--pretraining.subproblems", "8", "--pretraining.epochs", "1"]


def result_of(run):
    return [(run / name).read_bytes() for name in ("policy.safetensors", "agent.safetensors", "score.json")]


def interrupted(monkeypatch, flags, at_step):
    """Ctrl-C comes after the replay's new file is written, and before the state names it."""
    from rsb_agents.training.stored import write_arrays

    def write(path, arrays, about=None):
        if about and about["steps"] >= at_step:
            raise KeyboardInterrupt
        write_arrays(path, arrays, about)

    with monkeypatch.context() as patched:
        patched.setattr("rsb_agents.training.checkpoint.write_arrays", write)
        assert train_main(flags) == 130


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    assert train_main([*FLAGS, "--out", str(run)]) == 0
    return run


def test_a_run_that_is_interrupted_again_and_again_ends_as_an_unbroken_one(unbroken, tmp_path, monkeypatch, capsys):
    interrupted(monkeypatch, [*FLAGS, "--out", str(tmp_path)], 1)
    resume = ["--resume", "--checkpoint-seconds", "0", "--out", str(tmp_path)]
    for step in 24, 80, 200:
        interrupted(monkeypatch, resume, step)
    assert len(list((tmp_path / "checkpoint").iterdir())) < 12
    assert train_main(resume) == 0
    assert "resuming at step 192" in capsys.readouterr().out
    assert result_of(tmp_path) == result_of(unbroken)
    assert not (tmp_path / "checkpoint").exists()
    curves = [
        EventAccumulator(str(RunFolder(run).log_folder())).Reload().Scalars("0_validation/ratio")
        for run in (tmp_path, unbroken)
    ]
    assert [(point.step, point.value) for point in curves[0]] == [(point.step, point.value) for point in curves[1]]
    assert train_main(resume) == 0
    assert result_of(tmp_path) == result_of(unbroken)


def test_the_published_method_resumes_with_its_gcn(tmp_path, monkeypatch):
    assert train_main([*GRAPH, "--out", str(tmp_path / "whole")]) == 0
    interrupted(monkeypatch, flags := [*GRAPH, "--out", str(tmp_path / "broken"), "--resume"], 48)
    monkeypatch.delattr("rsb_agents.training.pretraining.pretrain")
    assert train_main(flags) == 0
    assert result_of(tmp_path / "broken") == result_of(tmp_path / "whole")


def test_a_killed_process_resumes(unbroken, tmp_path):
    with subprocess.Popen([sys.executable, ROOT / "train.py", *FLAGS, "--out", tmp_path]) as process:
        while process.poll() is None and not (tmp_path / "checkpoint/state.safetensors").exists():
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert train_main(["--resume", "--out", str(tmp_path)]) == 0
    assert result_of(tmp_path) == result_of(unbroken)


def test_what_cannot_resume_gets_one_line_and_loses_nothing(tmp_path, monkeypatch, capsys):
    def refusal(*flags):
        capsys.readouterr()
        assert train_main([*flags, "--out", str(tmp_path)]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        return line

    assert "holds no run to resume" in refusal("--resume")
    interrupted(monkeypatch, [*FLAGS, "--out", str(tmp_path)], 100)
    assert "pass --resume or --overwrite" in refusal(*FLAGS)
    assert "has agent.width 32, so it cannot resume with 8" in refusal("--resume", "--agent.width", "8")
    first, last = read_arrays(tmp_path / "checkpoint/state.safetensors")[1]["segments"][-1]
    for file in tmp_path / f"checkpoint/replay-{first}-{last}.safetensors", tmp_path / "checkpoint/state.safetensors":
        content = file.read_bytes()
        file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        assert f"{file}: missing or damaged" in refusal("--resume")
    assert (tmp_path / "policy.safetensors").exists()


@pytest.mark.filterwarnings("ignore:.*version 1 of the verifier")
def test_a_checkpoint_of_format_1_resumes(tmp_path, capsys):
    shutil.copytree(ROOT / "tests/samples/run-1", run := tmp_path / "run")
    assert Checkpoint(run / "checkpoint", torch.device("cpu")).steps == 8
    assert train_main(["--resume", "--out", str(run)]) == 0
    assert "resuming at step 8" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:.*version 1 of the verifier")
def test_a_run_with_the_reward_work_resumes_with_the_example(tmp_path, capsys):
    run = RunFolder(shutil.copytree(ROOT / "tests/samples/run-1", tmp_path / "run"))
    run.settings.write_text(run.settings.read_text().replace("reward: subproblems", "reward: work"))
    assert run.saved_settings().env.reward == f"{ROOT / 'examples/estimated_work.py'}:reward"
    assert not run.has_unknown_inputs
    assert train_main(["--resume", "--out", str(run.path)]) == 0
    assert "resuming at step 8" in capsys.readouterr().out


def test_a_shared_policy_and_a_users_own_files_are_kept(unbroken, tmp_path, capsys):
    for name in "settings.yaml", "policy.safetensors":
        shutil.copy(unbroken / name, tmp_path)
    (tmp_path / "checkpoint").mkdir()
    (tmp_path / "checkpoint/model.pt").write_text("mine")
    assert train_main(["--resume", "--out", str(tmp_path)]) == 2
    assert "a policy but no checkpoint" in capsys.readouterr().err
    assert train_main([*FLAGS, "--steps", "20", "--overwrite", "--out", str(tmp_path)]) == 0
    assert [file.name for file in tmp_path.glob("checkpoint/*")] == ["model.pt"]
