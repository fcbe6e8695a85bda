import json
import pickle
import warnings
from collections import Counter
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import rsb
from rsb.search import Budget, past_the_opening, search_from
from rsb.strategies.features import describe
from rsb.strategies.policies import ActorShape, Policy, load_policy, weight_shapes
from rsb_env import AgentRule, Moves, ProofEnv, RootCache

V0, V1 = map(rsb.menu_named, ("v0", "v1"))
MOVES = rsb.FeatureSettings(family="moves")


@pytest.fixture(scope="module")
def roots(small_proofs):
    return RootCache(small_proofs.instances, splitting="opening")


def test_the_two_ids_are_one_class_with_their_own_spaces(roots):
    first, second = gymnasium.make("rsb_env:Proof-v0"), gymnasium.make("rsb_env:Proof-v1", instances=roots)
    assert type(first.unwrapped) is type(second.unwrapped)
    spaces = [(env.action_space.n, env.observation_space["features"].shape) for env in (first, second)]
    assert spaces == [(24, (24 * 102,)), (33, (33 * 98,))]
    with warnings.catch_warnings(action="error"):
        check_env(second.unwrapped)
    with pytest.raises(rsb.InputError, match="splitting='opening'"):
        gymnasium.make("rsb_env:Proof-v1", instances=RootCache([], splitting="moves"))


def test_it_starts_at_the_cheapest_root_and_offers_every_kind_of_move(roots):
    env, kinds, random = ProofEnv(roots, max_steps=30, dive=True, menu="v1"), Counter(), np.random.default_rng(0)
    for seed in range(24):
        observation, _ = env.reset(seed=seed, options={"instance": seed % 3})
        assert env.current.problem.relaxation.effort.iterations == env.current.idle == 0
        steps = []
        while not (steps and any(steps[-1][2:4])):
            steps.append(env.step(random.integers(observation["mask"].sum())))
            observation = steps[-1][0]
            assert observation in env.observation_space
        kinds.update(step[4]["move"] for step in steps)
    assert set(kinds) == {"split", "part", "tighten", "cut", "optimise", "rebound", "attack", "propagate", "attempt"}
    again = ProofEnv(roots, max_steps=30, dive=True, menu="v1").replay(json.loads(json.dumps(env.recording())))
    assert data_equivalence(again, steps, exact=True)


def test_a_vector_env_steps_as_single_ones_do(roots):
    native, plain = (
        gymnasium.make_vec("rsb_env:Proof-v1", 6, mode, instances=roots, max_steps=12) for mode in (None, "sync")
    )
    random, (observations, _) = np.random.default_rng(1), native.reset(seed=0)
    plain.reset(seed=0)
    for _ in range(30):
        actions = random.integers(observations["mask"].sum(1).clip(1))
        (observations, *rest, _), (wanted, *wanted_rest, _) = native.step(actions), plain.step(actions)
        assert data_equivalence((observations, *rest), (wanted, *wanted_rest), exact=True)


def random_policy(menu, seed=0):
    describer, random = Moves(menu=menu).describer, np.random.default_rng(seed)
    weights = {
        name: random.normal(0, 0.3, shape).astype("f") for name, shape in weight_shapes(describer.width, 8).items()
    }
    return Policy(weights, ActorShape(width=8), describer)


def test_shared_columns_are_multiplied_once_to_the_same_effect(roots):
    policy, root = random_policy(V1), past_the_opening(roots.roots(1)[0])
    root, weights = (
        replace(root, others=()),
        policy.weights | {"embed.weight": policy.weights["embed.weight"][::-1].copy()},
    )
    mirrored = Policy(weights, policy.shape, Moves(menu=V1.changed(features=V1.features[::-1])).describer)
    assert (policy.describer.shared_columns > 50, mirrored.describer.shared_columns) == (True, 0)
    first, second = (one.logits(one.describer(root)) for one in (policy, mirrored))
    assert len(first) > 10 and first == pytest.approx(second, abs=1e-4)


@pytest.mark.parametrize("index", range(3))
def test_the_compiled_policy_makes_the_moves_that_python_sees(roots, index):
    policy, budgets = (
        random_policy(V1.changed(attempts=[], attacks=1), index),
        (Budget(max_subproblems=60), Budget(max_subproblems=60)),
    )

    def act(observation):
        count, omega = observation["mask"].sum(), observation["omega"]
        rows = observation["features"].reshape(len(omega), -1)
        return policy.logits(rsb.strategies.features.Description(count, None, omega, rows)).argmax()

    for strategy, budget in zip((policy, AgentRule(act, Moves(menu=policy.describer.menu))), budgets, strict=True):
        search_from(roots.roots(index), strategy, budget)
    assert budgets[0].made.tolist() == budgets[1].made.tolist() and budgets[0].made.sum() > 5


def test_the_chooser_picks_other_neurons_of_the_same_number(roots):
    root = replace(past_the_opening(roots.roots(0)[0]), others=())
    last_layer = np.zeros(len(V1.chooser))
    last_layer[4:6] = 9, 20
    picked = []
    for chooser in (), last_layer.tolist():
        menu = V1.changed(chooser=chooser, tightenings=[(0, 8, 1)])
        moves = [
            rsb.strategies.features.move_of(root, code, menu)
            for code in describe(root, MOVES, menu=menu).neurons.tolist()
        ]
        picked += [set(move.candidates) for move in moves if type(move) is rsb.Tighten]
    candidates = root.candidates
    assert list(map(len, picked)) == [8, 8] and picked[0] != picked[1]
    assert picked[1] <= set(candidates.id[candidates.layer == 1])


def test_the_gate_decides_whether_there_is_a_choice(roots):
    root = replace(past_the_opening(roots.roots(0)[0]), others=())
    counts = [describe(root, MOVES, menu=V1.changed(gate=[(1, *[0] * 9, out)])).count for out in (1, -1)]
    assert counts[0] > 10 and counts[1] == 1


def test_a_policy_keeps_its_menu_and_its_opener(tmp_path):
    policy = replace(random_policy(V1.changed(cuts=[(2, 7)])), opener=random_policy(V1.changed(attacks=1), 1))
    policy.save(tmp_path / "policy.safetensors")
    for other in load_policy(tmp_path), pickle.loads(pickle.dumps(policy)):
        assert (other.describer.menu, other.opener.describer.menu) == (
            policy.describer.menu,
            policy.opener.describer.menu,
        )
        assert data_equivalence((other.weights, other.opener.weights), (policy.weights, policy.opener.weights))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"cuts": [[1, 256]]}', "cuts: 256 is no whole number from 1 to 255"),
        ('{"cuts": [[1]]}', "no list of 2 entries"),
        ('{"propagates": 1}', "not true or false"),
        ('{"dearest": NaN}', "dearest: nan is no number"),
        ('{"features": ["colour"]}', "no feature 'colour'"),
        ('{"gate": [[1, 2]]}', "each row of gate"),
        ('{"chooser": [1]}', "chooser needs"),
        ('{"moves": []}', "a menu has no 'moves'"),
        ('{"format": 2}', "format is 2"),
        ("[]", "an object of names"),
        ('{"cuts": [}', "line 1 column 11"),
    ],
)
def test_a_bad_menu_is_refused_with_its_file_and_cause(tmp_path, text, cause):
    (path := tmp_path / "menu.json").write_text(text)
    with pytest.raises(rsb.InputError, match=f"menu.json: .*{cause}"):
        rsb.menu_named(path)


def test_a_file_holds_what_differs_from_the_base(tmp_path):
    (path := tmp_path / "menu.json").write_text('{\r\n"cuts": []\r\n}', "utf-8-sig")
    assert (rsb.menu_named(path), rsb.menu_named(path, "v0")) == (V1.changed(cuts=()), V0.changed(cuts=()))


def test_a_teacher_goes_on_to_its_next_wish_where_no_attempt_is_offered(small_proofs):
    def teacher(subproblem):
        return rsb.Attack(2) if subproblem.node.history.size[rsb.search.engine.ATTEMPT] else rsb.Attempt(10**6)

    (env := ProofEnv(small_proofs, menu=V0.changed(least_tree=0))).reset(options={"instance": 0})
    assert env.moves()[env.action_of(teacher)] == rsb.Attack(2)
