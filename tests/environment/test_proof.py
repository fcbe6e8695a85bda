import json
import pickle
import warnings
from collections import Counter
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from stable_baselines3.common import env_checker

import rsb
from rsb import InputError
from rsb.instances import BoxInstance
from rsb.search import Budget, search_from
from rsb.strategies.features import move_of
from rsb_env import AgentRule, BranchingEnv, Moves, ProofEnv, RootCache, Rows
from tiny import Tiny, TinyRobustness


def follow_omega(observation):
    return int(observation["omega"].argmax())


def episode(env, index, act):
    observation, _ = env.reset(seed=0, options={"instance": index})
    steps = []
    while not (steps and (steps[-1][2] or steps[-1][3])):
        steps.append(env.step(act(observation)))
        observation = steps[-1][0]
    return steps


def at_random(seed):
    random = np.random.default_rng(seed)
    return lambda observation: int(random.integers(observation["mask"].sum()))


@pytest.mark.parametrize("observation", ["moves", "moves_and_graph"])
def test_the_checkers_pass_with_no_warning(small_proofs, observation):
    env = gymnasium.make("rsb_env:Proof-v0", instances=small_proofs, observation=observation)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)
        if observation == "moves":  # Stable-Baselines3 knows no graphs
            env_checker.check_env(env)


def test_it_needs_no_arguments():
    env = gymnasium.make("rsb_env:Proof-v0")
    observation, info = env.reset(seed=0)
    assert "-train" in info["instance"]
    assert len(env.unwrapped.moves()) == observation["mask"].sum() == env.unwrapped.action_masks().sum()


@pytest.mark.parametrize("index", range(3))
def test_the_return_is_the_work_of_the_same_moves_in_the_verifier(small_proofs, index):
    steps = episode(ProofEnv(small_proofs), index, follow_omega)
    rule, thinking = AgentRule(follow_omega, "moves"), []

    def metered(subproblem):
        before = rsb.compiled.work_done()
        move = rule(subproblem)
        thinking.append(rsb.compiled.work_done() - before)
        return move

    assert search_from(small_proofs.roots(index), metered, budget := Budget()) == steps[-1][4]["verdict"] == "unsat"
    assert len(thinking) == len(steps) > 5
    assert steps[-1][4]["work"] == budget.work - sum(thinking)
    assert sum(step[1] for step in steps) == pytest.approx(-steps[-1][4]["work"] / 1e6)


def test_every_kind_of_move_is_offered_and_only_a_split_has_a_second_child(small_proofs):
    env, kinds = ProofEnv(small_proofs, max_steps=40, dive=True), Counter()
    for seed in range(12):
        for observation, _, _, _, info in episode(env, seed % 3, at_random(seed)):
            kinds[info["move"]] += 1
            assert observation in env.observation_space
            for successor, continues in zip(info["successors"], info["successor_masks"], strict=True):
                assert successor in env.observation_space
                assert successor["mask"].any() == continues
            assert info["move"] in ("split", "part") or not info["successor_masks"][1]
    assert kinds.keys() >= {"split", "part", "tighten", "cut", "optimise", "rebound", "attack"}


def test_probes_clones_and_replays_give_the_same_steps(small_proofs):
    fresh = RootCache(small_proofs.instances, splitting="moves")  # it has not made the opening moves yet
    env, act = ProofEnv(fresh, dive=True, thinking=1000), at_random(3)
    observation, _ = env.reset(seed=1, options={"instance": 0})
    steps = []
    for _ in range(25):
        action, twin = act(observation), env.clone()
        probes = [env.probe(other) for other in range(observation["mask"].sum())]
        steps.append(env.step(action))
        observation, reward, _, _, info = steps[-1]
        assert data_equivalence(twin.step(action), steps[-1], exact=True)
        assert data_equivalence(probes[action][:3], (reward, info["successors"], info["successor_masks"]), exact=True)
    again = ProofEnv(small_proofs, dive=True, thinking=1000).replay(json.loads(json.dumps(env.recording())))
    assert data_equivalence(again, steps, exact=True)
    assert data_equivalence(pickle.loads(pickle.dumps(env)).step(0), env.step(0), exact=True)


def test_an_observation_with_another_menu_plays_that_menus_moves(small_proofs):
    """As that of a policy which was trained before the schedule was last tuned."""
    usual = Moves().describer
    menu = usual.menu.changed(forecasts=usual.menu.forecasts._replace(tighten_tilt=1e3))
    other = ProofEnv(small_proofs, Rows(replace(usual, menu=menu)))
    other.reset(options={"instance": 1})
    while not any(type(move) is rsb.Tighten and len(move.candidates) <= 16 for move in other.moves()):
        other.step(0)
    subproblem = other.current
    count, codes, *_ = other.observer.describer(subproblem)
    wanted = [move_of(subproblem, code, menu) for code in codes[:count].tolist()]
    assert (
        repr(other.moves())
        == repr(wanted)
        != repr([move_of(subproblem, code, usual.menu) for code in codes[:count].tolist()])
    )
    played = [AgentRule(lambda _, action=action: action, other)(subproblem) for action in range(count)]
    assert repr(played) == repr(wanted)


def test_a_witness_ends_the_episode_and_leaves_no_successor(monkeypatch):
    monkeypatch.setattr("rsb.search.root.attack", lambda *arguments, **keywords: None)
    false = TinyRobustness(Tiny.random(1, (16, 24, 24, 4)), 0.3, "false", 0.1)
    env = ProofEnv([false], render_mode="ansi")
    env.reset(seed=0)
    action = env.action_of(lambda subproblem: rsb.Attack())
    assert type(env.moves()[action]) is rsb.Attack
    _, reward, terminated, _, info = env.step(action)
    assert (terminated, info["verdict"], info["successor_masks"]) == (True, "sat", (False, False))
    assert reward == -info["work"] / 1e6 < 0
    assert env.render().endswith(" witness\n")


def test_the_schedule_can_be_followed_and_the_largest_omega_is_its_kind_of_move(small_proofs):
    env, agreed = ProofEnv(small_proofs), []

    def act(observation):
        moves, action = env.moves(), env.action_of("schedule")
        agreed.append(type(moves[action]) is type(moves[follow_omega(observation)]))
        return action

    assert [episode(env, index, act)[-1][4]["verdict"] for index in range(3)] == ["unsat"] * 3
    assert np.mean(agreed) > 0.8


def test_the_rendering_shows_each_move_and_its_work(small_proofs):
    env = ProofEnv(small_proofs, render_mode="ansi", max_steps=20)
    steps = episode(env, 0, at_random(1))
    lines = env.render().splitlines()
    shown = [line.rpartition(" (") for line in lines if line.endswith(" work)")]
    assert Counter(start.split()[-1] for start, _, _ in shown) == Counter(step[4]["move"] for step in steps)
    assert sum(int(end.split()[0].replace(",", "")) for _, _, end in shown) == steps[-1][4]["work"]
    env.render_mode = "rgb_array"
    assert len(np.unique(env.render().reshape(-1, 3), axis=0)) > 5


def test_an_episode_is_cut_short_by_work(small_proofs):
    steps = episode(ProofEnv(small_proofs, max_work=5e6), 2, follow_omega)
    assert steps[-1][3]
    assert steps[-2][4]["work"] - steps[0][4]["work"] < 5e6 <= steps[-1][4]["work"] - steps[0][4]["work"]


def test_an_episode_is_cut_short_by_the_work_of_its_opening(small_proofs):
    env = ProofEnv(small_proofs, max_opening_work=1e6)
    steps = episode(env, 0, lambda _: env.action_of(lambda subproblem: rsb.Attack(1)))
    assert [(step[4]["move"], step[3]) for step in steps] == [("attack", True)]


def test_features_and_rewards_of_ones_own(small_proofs, tmp_path):
    (file := tmp_path / "own.py").write_text(
        "import rsb\n"
        "def is_cut(subproblem, moves): return [type(move) is rsb.Cut for move in moves]\n"
        "def cuts_cost(step): return -float(type(step.move) is rsb.Cut)\n"
    )
    env = ProofEnv(small_proofs, Moves(own_features=f"{file}:is_cut"), f"{file}:cuts_cost")
    observation, _ = env.reset(options={"instance": 0})
    while not any(cuts := [type(move) is rsb.Cut for move in env.moves()]):
        observation = env.step(0)[0]
    assert observation["features"].reshape(env.action_space.n, -1)[: len(cuts), -1].tolist() == cuts
    assert [env.probe(action).reward for action in range(len(cuts))] == [-float(is_cut) for is_cut in cuts]


def test_the_graph_names_the_node_of_each_split(small_proofs):
    env = ProofEnv(small_proofs, "moves_and_graph")
    env.reset(options={"instance": 0})
    observation = env.step(0)[0]
    splits = [move.candidate for move in env.moves() if type(move) is rsb.Split]
    assert 1 < len(splits) < len(env.moves())
    assert observation["candidates"][: len(splits)].tolist() == env.graph().candidates.tolist() == splits


def test_only_a_path_of_rebounds_and_attacks_is_an_opening(small_proofs):
    """What is remembered of an opening move must never stand in for that move on another goal."""

    def after(*moves):
        current = small_proofs.roots(0)[0]
        for move in moves:
            current = current.probe(move).children[0]
        return current

    assert after().is_opening and after(rsb.Attack(), rsb.Rebound(1), rsb.Attack()).is_opening
    assert not after(rsb.Propagate(), rsb.Attack()).is_opening  # the first parts the goals
    assert not after(rsb.Propagate(), rsb.Propagate(), rsb.Attack()).is_opening


def test_attacks_on_goals_that_have_parted_lose_none_of_them(no_attacks, monkeypatch):
    """Both goals force neurons, so each is propagated and attacked before any split. Only the second can be met."""
    monkeypatch.setattr("rsb.search.problem.attack", lambda *arguments: None)
    weight, outputs = np.random.default_rng(18).choice([-1.0, 1.0], (18, 30)), np.zeros((3, 18))
    outputs[0, :6], outputs[1, 6:12], outputs[2, 12:] = 1, -64, -64
    model = Tiny.of((weight, np.full(18, 1 / 64 - 30)), (outputs, np.zeros(3))).model()
    unsafe = [(np.eye(3)[[0, 1]], [0, -1.2]), (np.eye(3)[[0, 2]], [0, -0.5])]
    env = ProofEnv([BoxInstance(model, -1, 1, unsafe)])

    def attack_if_offered(observation):
        return env.action_of(lambda subproblem: rsb.Attack(1))

    assert episode(env, 0, attack_if_offered)[-1][4]["verdict"] == "sat"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ProofEnv([], "shortlist"), "needs an observation of moves"),
        (lambda: BranchingEnv([], "moves"), "needs Proof-v0"),
        (lambda: ProofEnv(RootCache([])), "splitting='moves'"),
        (lambda: Moves(6), "FeatureSettings"),
        (lambda: ProofEnv([], short_share=2), "short_share"),
        (lambda: ProofEnv([], max_work=0), "max_work"),
        (lambda: ProofEnv([], thinking=float("nan")), "thinking"),
    ],
)
def test_bad_arguments_are_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_a_short_episode_ends_with_its_opening(small_proofs):
    env = ProofEnv(small_proofs, short_share=1)
    steps = episode(env, 0, lambda _: env.action_of(lambda one: rsb.Split(0) if one.last else rsb.Attack(1)))
    assert [(step[4]["move"], step[3]) for step in steps] == [("attack", False), ("part", True)]
