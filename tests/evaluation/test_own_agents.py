from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from gymnasium.utils.env_checker import data_equivalence
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from rsb import FeatureSettings, InputError
from rsb.strategies import Fsb
from rsb_agents import DualSuccessorSAC, evaluate
from rsb_agents.evaluation import PROTOCOLS, as_rule, read_rows
from rsb_agents.evaluation.benchmark import leaderboard_of
from rsb_agents.evaluation.sb3_actors import actor_of
from rsb_env import AllCandidates, BranchingEnv, Graph, GraphWithEdges, Shortlist, WeightedActions
from tiny import run

CAP = 24


@pytest.fixture
def evaluated(small_trees, tmp_path, monkeypatch):
    """The report is left out, as drawing it takes longer than the rest."""
    monkeypatch.setattr("rsb_agents.evaluation.report.write_report", lambda *arguments: None)
    defaults = {"suites": small_trees.instances[:1], "max_subproblems": CAP, "out": tmp_path / "out"}
    return lambda agents, **options: evaluate(agents, **defaults | options)


def played(env, policy):
    """The observations of the first instance, as far as the cap allows."""
    seen, terminated = [env.reset(options={"instance": 0})[0]], False
    while not terminated and len(seen) <= CAP // 2:
        observation, _, terminated, _, info = env.step(policy(seen[-1]))
        seen += [] if terminated else [observation]
    return seen, info


def frozen_normaliser(env):
    env = wrappers.NormalizeObservation(wrappers.FlattenObservation(env))
    played(env, lambda observation: 0)
    env.update_running_mean = False
    return env


@pytest.mark.parametrize(
    ("observation", "wrap", "action"),
    [
        ("shortlist", None, 3),
        ("all", None, 1023),
        ("graph", None, 14),
        (GraphWithEdges(edges="unstable"), None, 1),
        (Shortlist(FeatureSettings(family="linear")), None, 1),
        (Shortlist(own_features="examples/my_features.py:FEATURES"), None, 2),
        ("shortlist", frozen_normaliser, 1),
        ("shortlist", lambda env: WeightedActions(wrappers.FlattenObservation(env)), np.linspace(0, 1, 12)),
        ("shortlist", lambda env: wrappers.RescaleAction(WeightedActions(env), -1, 1), np.linspace(-1, 1, 12)),
    ],
)
def test_a_policy_sees_in_the_verifier_what_it_sees_in_the_env(small_trees, evaluated, observation, wrap, action):
    env, seen = BranchingEnv(small_trees, observation), []
    env = wrap(env) if wrap else env
    evaluated(lambda shown: seen.append(shown) or action, observation=env if wrap else observation, baselines=())
    assert len(seen) > 5
    assert data_equivalence(seen, played(env, lambda shown: action)[0], exact=True)


@pytest.mark.parametrize("observation", [AllCandidates(actions=14), Graph(actions=14)])
def test_an_instance_may_have_more_candidates_than_the_agent_has_actions(small_trees, evaluated, observation):
    offered = []
    (row,) = evaluated(
        lambda shown: offered.append(shown["mask"].sum()) or 13, observation=observation, baselines=()
    ).rows
    assert (row.error, offered[0]) == ("", 14)
    assert len(small_trees.roots(0)[0].candidates.id) > 14


def test_it_writes_the_commands_folder_and_charges_the_observation(small_trees, tmp_path):
    free = Shortlist(FeatureSettings(lookahead=False, omega="upb"))
    agents = {"dear#1": lambda observation: 0, "dear#2": lambda observation: 0, "upb": "upb"}
    agents["cheap"] = as_rule(lambda observation: 0, free)
    result = evaluate(agents, suites={"few": small_trees.instances[:1]}, max_subproblems=CAP, out=tmp_path)
    dear, _, upb, cheap, _ = result.rows
    assert dear.subproblems == cheap.subproblems == upb.subproblems
    assert dear.work > cheap.work > upb.work
    assert dear.root_work == upb.root_work
    assert dear.lookaheads > cheap.lookaheads == 0
    assert [line.method for line in result.lines] == ["dear", "upb", "cheap", "fsb"]
    assert "subproblems / fsb" in str(result)
    assert read_rows(tmp_path) == result.rows
    assert "dear#2" in (tmp_path / "report.html").read_text()


def test_resuming_keeps_named_methods_and_runs_objects_again(evaluated):
    first, second = (evaluated({"mine": lambda observation, k=k: k}) for k in (0, 9))
    assert first.rows[1] == second.rows[1]  # its seconds too
    assert first.rows[0].work != second.rows[0].work
    assert read_rows(second.folder) == second.rows


def test_a_policy_file_that_was_rewritten_is_read_again(evaluated, random_policy, tmp_path):
    random_policy.save(path := tmp_path / "policy.safetensors")
    first = evaluated({"file": path, "object": random_policy})
    path.write_bytes(Path("tests/samples/policy-1-pointer.safetensors").read_bytes())
    second = evaluated({"file": path, "object": random_policy}, overwrite=True)
    assert first.rows[0].work == first.rows[1].work == second.rows[1].work != second.rows[0].work


def test_closures_and_models_reach_worker_processes(small_trees, evaluated):
    env, action = wrappers.FlattenObservation(BranchingEnv(small_trees)), 2
    model = MaskablePPO("MlpPolicy", env, n_steps=8, batch_size=8, n_epochs=1, seed=0).learn(8)
    agents = {"closure": lambda observation: action, "model": model}
    here, there = (evaluated(agents, observation=env, workers=count).rows for count in (1, 2))
    assert [(row.error, row.work) for row in here] == [("", row.work) for row in there]


@pytest.mark.parametrize("kind", [MaskablePPO, PPO, DQN, QRDQN, SAC, TD3, "continuous PPO"])
def test_a_model_acts_as_its_predict_does(small_trees, kind):
    env = BranchingEnv(small_trees)
    env = WeightedActions(env) if kind in (SAC, TD3, "continuous PPO") else env
    options = {"buffer_size": 10} if kind in (DQN, QRDQN, SAC, TD3) else {}
    model = (PPO if isinstance(kind, str) else kind)("MultiInputPolicy", env, seed=0, **options)
    actor, masks, actions = actor_of(model.policy), np.arange(12) < 5, set()
    for seed in range(20):
        env.observation_space.seed(seed)
        observation = env.observation_space.sample()
        observation["omega"] /= 1000
        wanted, _ = model.predict(
            observation, deterministic=True, **{"action_masks": masks} if kind is MaskablePPO else {}
        )
        np.testing.assert_allclose(actor(observation, masks), wanted, atol=1e-6)
        actions.add(wanted.tobytes())
    assert len(actions) > 1


@pytest.mark.parametrize("kind", [MaskablePPO, SAC])
def test_a_model_brings_its_own_observation_and_normaliser(small_trees, kind):
    env = BranchingEnv(small_trees, Shortlist(FeatureSettings(by_intercept=4)))
    env = WeightedActions(env) if kind is SAC else env
    vector = VecNormalize(DummyVecEnv([lambda: env]), norm_obs_keys=["features"])
    options = {"buffer_size": 20} if kind is SAC else {"n_steps": 8, "batch_size": 8, "n_epochs": 1}
    model = kind("MultiInputPolicy", vector, seed=0, **options).learn(8)

    def predicted(observation):
        masks = {} if kind is SAC else {"action_masks": observation["mask"] > 0}
        return model.predict(vector.normalize_obs(observation), deterministic=True, **masks)[0]

    instance = small_trees.instances[0].load()
    made = [], []
    for rule, moves in zip((as_rule(model), as_rule(predicted, env)), made, strict=True):
        run(*instance, lambda one, rule=rule, moves=moves: moves.append(rule(one)) or moves[-1], CAP)
    assert made[0] == made[1] and len(made[0]) > 5


def test_a_models_arithmetic_is_work_and_a_functions_is_marked_as_uncounted(small_trees, evaluated):
    def first_action(width, env):
        model = PPO("MultiInputPolicy", env, policy_kwargs={"net_arch": [width]})
        for parameter in model.policy.parameters():
            parameter.data.zero_()
        return model

    env = BranchingEnv(small_trees)
    wrapped = wrappers.TransformObservation(env, lambda shown: shown, env.observation_space)
    agents = {"narrow": first_action(16, env), "wide": first_action(48, env), "wrapped": first_action(16, wrapped)}
    result = evaluated(agents | {"function": lambda shown: 0}, baselines=("fsb", "schedule", "learned"))
    narrow, wide, _, function, *_ = result.rows
    weights = 16 * (gymnasium.spaces.flatdim(env.observation_space) + env.action_space.n)
    decisions, rest = divmod(narrow.work - function.work, weights * 10 // 16)  # sixteen multiply-adds cost ten
    assert not rest and decisions - narrow.subproblems // 2 in (0, 1)
    assert wide.work - function.work == 3 * (narrow.work - function.work)
    assert [row.method for row in result.rows if row.thinking == "uncounted"] == ["wrapped", "function"]
    assert [line.split()[1] for line in str(result).splitlines()[1:8] if "†" in line] == ["wrapped", "function"]
    board = leaderboard_of(PROTOCOLS["v1"], "", result.rows, [])
    assert {row[0] for row in board.cells() if "†" in row[3]} == {"wrapped", "function"} and "†" in board.note


def test_our_own_agents_run_frozen(small_trees, evaluated):
    agent = DualSuccessorSAC(BranchingEnv(small_trees), seed=0)
    rows = evaluated({"agent": agent, "frozen": agent.freeze(), "object": Fsb()}).rows
    assert rows[0].work == rows[1].work != rows[2].work == rows[3].work


def test_a_policys_fault_is_a_row_with_its_place(evaluated):
    rows = evaluated({"key": lambda observation: observation["none"], "float": lambda observation: 0.5}).rows
    assert "test_own_agents.py, line" in rows[0].error and "KeyError" in rows[0].error
    assert "a whole number from 0 to 11" in rows[1].error
    assert evaluated(lambda observation: torch.tensor(1), overwrite=True).rows[0].error == ""
    with pytest.raises(InputError, match="every row is an error"):
        evaluated(lambda observation: None, baselines=(), overwrite=True)


class Doubling(gymnasium.Wrapper):
    def reset(self, **keywords):
        observation, info = self.env.reset(**keywords)
        return observation | {"features": 2 * observation["features"]}, info


def test_what_cannot_be_evaluated_is_refused_before_any_work(evaluated, tmp_path):
    env, first = BranchingEnv([]), lambda observation: 0
    flat, generator = wrappers.FlattenObservation(env), (k for k in range(9))
    for agent, options, cause in (
        (3, {}, "an agent is a function"),
        ({"fsb": first}, {}, "two methods have the label fsb"),
        (first, {"observation": "nothing"}, "no observation 'nothing'"),
        (first, {"observation": wrappers.FrameStackObservation(flat, 2)}, "several steps"),
        (first, {"observation": Doubling(env)}, "must be a gymnasium.ObservationWrapper"),
        (first, {"max_work": 0}, "max_work must be"),
        (first, {"suites": []}, "one or more instances"),
        (lambda observation: next(generator), {"workers": 2}, "pass workers=1"),
        (PPO("MlpPolicy", flat), {"observation": "shortlist"}, "pass an env like the one"),
        (PPO("MlpPolicy", VecFrameStack(DummyVecEnv([lambda: flat]), 2)), {}, "VecFrameStack"),
        (RecurrentPPO("MlpLstmPolicy", flat), {}, "recurrent"),
    ):
        with pytest.raises(InputError, match=cause):
            evaluated(agent, **options)
    assert not (tmp_path / "out").exists()
