"""Callbacks, devices and workers of a training run."""

import runpy
from pathlib import Path

import pytest
import torch
from stable_baselines3.common.callbacks import CheckpointCallback, StopTrainingOnMaxEpisodes
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rsb import InputError
from rsb_agents import AgentSettings, DualSuccessorSAC, SearchVecEnv, Settings, TreeDQN, train
from rsb_agents.commands.train import train_main
from rsb_agents.settings import as_yaml, with_changes
from rsb_agents.training import RunFolder
from rsb_agents.training.checkpoint import Checkpoint
from rsb_agents.training.episodes import LoggedEpisodes

EXAMPLES = Path(__file__).parents[2] / "examples"
TINY = {
    "steps": 48,
    "env": {"limit": 2, "copies": 4, "max_steps": 5},
    "agent": {"warm_up": 4, "batch_size": 8, "width": 8},
    "validation": {"limit": 2, "max_subproblems": 40, "rounds": 3},
}
SAC = with_changes(Settings(), TINY)
DQN = with_changes(SAC, {"agent.algorithm": "TreeDQN"})


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    """Drawing the trees takes longer than these runs do."""
    from matplotlib.figure import Figure

    monkeypatch.setattr("rsb_agents.training.supervisor.trees_side_by_side", lambda *_: Figure((0.1, 0.1)))


def curve(run, tag):
    events = EventAccumulator(str(RunFolder(run).log_folder())).Reload()
    return [(point.step, point.value) for point in events.Scalars(tag)]


@pytest.mark.parametrize("settings", [SAC, DQN], ids=["sac", "dqn"])
def test_a_function_sees_each_validation_and_can_end_the_run(tmp_path, settings):
    seen = []

    def watch(progress):
        seen.append(progress)
        progress.logger.record("mine/count", len(seen))
        return progress.steps < 32

    score = train(settings, tmp_path, callbacks=watch)
    assert curve(tmp_path, "mine/count") == [(16, 1), (32, 2)]
    assert score.ratio == min(progress.score.ratio for progress in seen)
    assert RunFolder(tmp_path).finished


def test_callbacks_of_stable_baselines3_run_under_the_default_agent(tmp_path):
    callbacks = [CheckpointCallback(2, str(tmp_path / "saved")), StopTrainingOnMaxEpisodes(1)]
    train(SAC, tmp_path, callbacks=callbacks)
    assert curve(tmp_path, "0_validation/ratio")[-1][0] <= 20
    assert DualSuccessorSAC.load(tmp_path / "saved/rl_model_8_steps").num_timesteps == 8


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"callbacks": [StopTrainingOnMaxEpisodes(1)]}, "TreeDQN is no Stable-Baselines3 model"),
        ({"callbacks": [3]}, "a callback is a function"),
        ({"workers": 0}, "workers must be at least 1, not 0"),
        ({"device": "gpu"}, "device must be cpu, auto or a torch device"),
        ({"device": "cuda:99"}, "device cuda:99: torch cannot use it here"),
    ],
)
def test_what_cannot_work_starts_no_run(tmp_path, keywords, cause):
    with pytest.raises(InputError, match=cause):
        train(DQN, tmp_path / "run", **keywords)
    assert not (tmp_path / "run").exists()


def test_workers_resume_a_run_to_the_same_policy_and_episodes(tmp_path, capfd):
    def interrupt(progress):
        if progress.steps == 32:
            raise KeyboardInterrupt

    whole, broken = tmp_path / "whole", tmp_path / "broken"
    train(DQN, whole, workers=1)
    with pytest.raises(KeyboardInterrupt):
        train(DQN, broken, callbacks=[interrupt], checkpoint_seconds=0)
    assert train_main(["--resume", "--workers", "2", "--device", "cpu", "--out", str(broken)]) == 0
    assert "resuming at step 28" in capfd.readouterr().out
    assert (broken / "policy.safetensors").read_bytes() == (whole / "policy.safetensors").read_bytes()
    for tag in "rollout/ep_rew_mean", "rollout/ep_len_mean", "train/q_loss":
        assert curve(broken, tag)[-1] == curve(whole, tag)[-1]
    assert curve(whole, "rollout/ep_rew_mean") == [(step, -2 * n) for step, n in curve(whole, "rollout/ep_len_mean")]


@pytest.fixture(scope="module")
def _lazy_backend():
    pytest.importorskip("torch._lazy.ts_backend").init()


@pytest.fixture
def second_device(_lazy_backend, monkeypatch):
    """Torch's lazy tensors stand in for a GPU: they too refuse to mix with the CPU's, or to become arrays."""
    adam = torch.optim.AdamW
    monkeypatch.setattr(torch.optim, "AdamW", lambda *given, **named: adam(*given, **named | {"fused": None}))
    return "lazy"


@pytest.mark.parametrize("settings", [SAC, DQN], ids=["sac", "dqn"])
def test_a_run_keeps_its_networks_on_the_device(tmp_path, settings, second_device):
    devices = set()

    def look(progress):
        agent = progress.algorithm
        devices.update(weight.device.type for weight in (agent.policy if settings is SAC else agent.q).parameters())

    short = with_changes(settings, {"steps": 12, "validation.rounds": 1})
    score = train(short, tmp_path, device=second_device, callbacks=[look], checkpoint_seconds=0)
    assert devices == {second_device}
    assert score.ratio > 0


def test_an_algorithm_without_the_keyword_stays_on_the_cpu(tmp_path, second_device):
    own = with_changes(SAC, {"agent.algorithm": f"{EXAMPLES}/my_algorithm.py:Imitation"})
    with pytest.raises(InputError, match="needs a keyword `device`"):
        train(own, tmp_path, device=second_device)


def test_the_sweep_prunes_a_trial_and_keeps_its_curve(tmp_path, monkeypatch):
    optuna = pytest.importorskip("optuna")
    (tmp_path / "c.yaml").write_text(as_yaml(TINY | {"agent.algorithm": "TreeDQN"}))
    monkeypatch.setattr(optuna.pruners.MedianPruner, "prune", lambda self, study, trial: trial.number == 1)
    study = runpy.run_path(str(EXAMPLES / "optuna_sweep.py"))["sweep"](str(tmp_path / "c.yaml"), 2, 32, str(tmp_path))
    whole, pruned = study.trials
    assert (whole.state.name, list(whole.intermediate_values)) == ("COMPLETE", [8, 16, 24, 32])
    assert (pruned.state.name, list(pruned.intermediate_values)) == ("PRUNED", [8])
    assert whole.value == RunFolder(tmp_path / "trial-0").score().ratio
    assert [step for step, _ in curve(tmp_path / "trial-1", "0_validation/ratio")] == [0, 8]


def test_a_checkpoint_holds_the_random_state_of_its_device_alone(tmp_path, monkeypatch):
    states, device = {1: torch.arange(4, dtype=torch.uint8)}, torch.device("cuda:1")
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda device: states[device.index])
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, device: states.update({device.index: state}))
    envs = LoggedEpisodes(SearchVecEnv("Proof-v0", 1, instances="small-validation"), None)
    envs.reset()
    agent = TreeDQN(envs, AgentSettings(), 0)
    Checkpoint(tmp_path, device).save(agent, envs, 1, {})
    states.clear()
    Checkpoint(tmp_path, device).restore(agent, envs)
    assert {index: state.tolist() for index, state in states.items()} == {1: [0, 1, 2, 3]}
