import json

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium.wrappers import FlattenObservation

from rsb import InputError
from rsb_agents.commands import dataset_main
from rsb_env import BranchingEnv, WeightedActions, recover_environment, write_dataset
from tiny import ABSOLUTE, TinyInstance


@pytest.fixture(autouse=True)
def _datasets_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def test_the_command_writes_what_the_recovered_env_gives(tmp_path, capsys):
    flags = ["rsb/strong-v0", "--branching", "strong", "--episodes", "2", "--max-steps", "5", "--arithmetic", "rounded"]
    assert dataset_main(flags) == 0
    assert "2 episodes" in capsys.readouterr().out
    assert list(minari.list_local_datasets()) == ["rsb/strong-v0"]
    dataset = minari.load_dataset("rsb/strong-v0")
    env = dataset.recover_environment()
    for episode, start in zip(dataset, dataset.storage.get_episode_metadata(range(2)), strict=True):
        observation, info = env.reset(seed=start["seed"], options=start["options"])
        assert (start["instance"], start["verdict"] == "timeout") == (info["instance"], episode.truncations[-1])
        assert start["arithmetic"] == "rounded"
        for step, action in enumerate(episode.actions):
            np.testing.assert_array_equal(episode.observations["features"][step], observation["features"])
            assert action == env.unwrapped.action_of("strong")
            observation, reward, _, truncated, info = env.step(action)
            assert (reward, truncated) == (episode.rewards[step], episode.truncations[step])
            assert tuple(episode.infos["successor_masks"][step + 1]) == info["successor_masks"]
            for side, child in enumerate(info["successors"]):
                np.testing.assert_array_equal(
                    episode.infos["successors"]["features"][step + 1, side], child["features"]
                )
    assert dataset_main(flags) == 1
    assert "already exists" in capsys.readouterr().err
    assert minari.load_dataset("rsb/strong-v0").total_steps == dataset.total_steps


def test_each_instance_that_needs_a_split_is_played_once_and_a_seed_repeats(small_trees):
    easy, hard = TinyInstance(ABSOLUTE, -5), small_trees.instances[0]
    env = BranchingEnv([easy, hard, easy], max_steps=8)
    actions = []
    for number, (explore, seed) in enumerate([(0.5, 0), (0.5, 0), (0.5, 1), (0.0, 0)]):
        (episode,) = write_dataset(f"data-v{number}", env, explore=explore, seed=seed)
        actions.append(tuple(episode.actions))
    assert actions[0] == actions[1]
    assert len(set(actions)) == 3


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["no version"], "NAME-v0"),
        (["../up-v0"], "NAME-v0"),
        (["a-v0", "--branching", "schedule"], "no branching rule"),
        (["a-v0", "--suite", "missing.csv"], "missing.csv"),
        (["a-v0", "--reward", "nothing"], "nothing"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, capsys, flags, cause):
    assert dataset_main(flags) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_a_failure_leaves_no_dataset(small_trees, tmp_path):
    for env, rule, cause in (
        (BranchingEnv(small_trees), lambda subproblem: None, "must return a candidate"),
        (BranchingEnv(small_trees, "edges"), "fsb", "no space for graphs"),
        (FlattenObservation(BranchingEnv(small_trees)), "fsb", "FlattenObservation"),
        (gymnasium.make("CartPole-v1"), "fsb", "must be Branching-v0"),
    ):
        with pytest.raises(InputError, match=cause):
            write_dataset("rsb/data-v0", env, rule)
    assert not list(tmp_path.iterdir())


def test_a_strategy_plays_whole_proofs():
    flags = ["--strategy", "schedule", "--suite", "hard-train", "--episodes", "1", "--max-steps", "12"]
    assert dataset_main(["moves-v0", *flags]) == 0
    (episode,) = (dataset := minari.load_dataset("moves-v0"))
    assert dataset.recover_environment().spec.id == "Proof-v0"
    assert episode.rewards.sum() == pytest.approx(-episode.infos["work"][-1] / 1e6)
    assert episode.infos["subproblems"][-1] < 2 * len(episode.actions)


def test_tabular_episodes_keep_their_regret():
    assert (
        dataset_main(["tiny-v0", "--tabular", "--suite", "tabular-sample", "--branching", "random", "--episodes", "1"])
        == 0
    )
    (episode,) = (dataset := minari.load_dataset("tiny-v0"))
    assert dataset.recover_environment().spec.id == "Tabular-v0"
    assert 0 < episode.infos["regret"].sum() < episode.infos["subproblems"][-1]


def test_a_dataset_that_names_removed_modules_and_the_reward_work_gives_its_env():
    env = gymnasium.make("rsb_env:Branching-v0", instances="validation", max_steps=1)
    file = write_dataset("old-v0", env, episodes=1).storage.data_path / "metadata.json"
    stored = json.loads(file.read_text())
    spec = json.loads(stored["env_spec"]) | {"entry_point": "rsb_env.environment:BranchingEnv"}
    spec["kwargs"]["reward"] = "work"
    wrapper = {"name": "WeightedActions", "entry_point": "rsb_env.environment._wrappers:WeightedActions", "kwargs": {}}
    file.write_text(json.dumps(stored | {"env_spec": json.dumps(spec | {"additional_wrappers": [wrapper]})}))
    dataset = minari.load_dataset("old-v0")
    assert len(dataset[0].actions) == 1
    env = recover_environment(dataset, max_steps=2)
    env.reset(seed=0)
    _, reward, _, truncated, info = env.step(np.ones(12, np.float32))
    assert (isinstance(env, WeightedActions), truncated) == (True, False)
    assert -2 - info["lookaheads"] / 16 <= reward < -2
