import warnings

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env, data_equivalence
from stable_baselines3.common.vec_env import DummyVecEnv

from rsb import InputError
from rsb.strategies import branching_named
from rsb.strategies.heuristics import HEURISTICS
from rsb_agents import SearchVecEnv
from rsb_env import BranchingEnv, GraphWithEdges, ProofEnv, WeightedActions, WrappedSuccessors

WRAPPED = {
    "weighted": WeightedActions,
    "successors": lambda env: WrappedSuccessors(wrappers.FlattenObservation(env)),
    "both": lambda env: WeightedActions(WrappedSuccessors(wrappers.FlattenObservation(env))),
}


def made(roots, **options):
    return gymnasium.make("rsb_env:Branching-v0", instances=roots, **options)


@pytest.mark.parametrize("wrap", WRAPPED.values(), ids=WRAPPED)
def test_our_wrappers_pass_the_checker_and_are_made_again_from_the_spec(small_trees, wrap):
    env = wrap(made(small_trees))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*different from the unwrapped version")
        check_env(env)
    again, action = gymnasium.make(env.spec), env.action_space.sample()
    assert str(again) == str(env)
    assert data_equivalence(*((one.reset(seed=0), one.step(action)) for one in (env, again)), exact=True)


def test_the_graph_with_edges_passes_the_checker_and_goes_in_vector_envs(small_trees):
    observer = GraphWithEdges(edges="unstable")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(made(small_trees, observation=observer).unwrapped, skip_render_check=True)
    envs = gymnasium.make_vec("rsb_env:Branching-v0", 2, instances=small_trees, observation=observer)
    native = SearchVecEnv("Branching-v0", 2, instances=small_trees, observation=observer)
    for vector in envs, native, DummyVecEnv([lambda: made(small_trees, observation=observer)] * 2):
        vector.reset()
        assert [graph in observer.space["graph"] for graph in vector.step(np.array([0, 1]))[0]["graph"]] == [True] * 2


def normalised(env):
    return wrappers.NormalizeObservation(wrappers.FlattenObservation(env))


@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.FlattenObservation,
        normalised,
        lambda env: wrappers.FilterObservation(env, ["omega"]),
        lambda env: wrappers.ReshapeObservation(WrappedSuccessors(wrappers.FlattenObservation(env)), (2, 156)),
    ],
)
def test_successors_get_every_observation_wrapper(small_trees, wrap):
    env = WrappedSuccessors(wrap(BranchingEnv(small_trees, uniform_info=True)))
    assert all(child in env.observation_space for child in env.reset(seed=0)[1]["successors"])
    observation, _, _, _, info = env.step(0)
    assert any(info["successor_masks"])
    assert any(data_equivalence(observation, child, exact=True) for child in info["successors"])
    assert all(child in env.observation_space for child in env.probe(0).successors)


@pytest.mark.parametrize("kind", [BranchingEnv, ProofEnv])
def test_our_wrappers_serve_both_envs_and_go_round_one_that_resets(small_trees, small_proofs, kind):
    inner = kind(small_proofs if kind is ProofEnv else small_trees, max_steps=2)
    env = WeightedActions(WrappedSuccessors(wrappers.Autoreset(wrappers.FlattenObservation(inner))))
    env.reset(seed=0)
    infos = [env.step(np.ones(env.action_space.shape))[-1] for _ in range(4)]
    assert ["successors" in info for info in infos] == [True, True, False, True]
    assert all(child in env.observation_space for child in infos[-1]["successors"])


def test_successors_leave_running_statistics_alone_and_refuse_wrappers_with_memory(small_trees):
    plain, wrapped = normalised(BranchingEnv(small_trees)), WrappedSuccessors(normalised(BranchingEnv(small_trees)))
    seen = [[env.reset(seed=0)[0], env.step(0)[0], env.step(0)[0]] for env in (plain, wrapped)]
    assert data_equivalence(*seen, exact=True)
    with pytest.raises(InputError, match="several steps"):
        WrappedSuccessors(wrappers.FrameStackObservation(plain, 2))


@pytest.mark.filterwarnings("ignore:.*is set to None")
@pytest.mark.parametrize("wrap", [lambda env: env, WRAPPED["successors"]], ids=["bare", "flat"])
def test_minaris_collector_records_the_infos(tmp_path, monkeypatch, wrap):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(wrap(made("train", max_steps=2, uniform_info=True)), record_infos=True)
    infos = [env.reset(options={"instance": 0})[1]]
    infos += [env.step(0)[-1] for _ in range(2)]
    (episode,) = env.create_dataset("recorded-v0")
    assert episode.infos["subproblems"].tolist() == [0, 2, 4]
    assert episode.infos["bounds"]["_index_1"].tolist() == [info["bounds"][1] for info in infos]
    assert episode.infos.keys() == infos[0].keys()


def test_uniform_info_has_the_same_keys_to_the_end(small_trees):
    env = BranchingEnv(small_trees, uniform_info=True)
    infos = [env.reset(seed=0)[1]]
    while not infos[-1]["verdict"]:
        infos.append(env.step(env.action_of("fsb"))[-1])
    assert infos[-1]["verdict"] == "unsat"
    assert len({frozenset(info) for info in infos}) == 1


def lowest_id(subproblem):
    return subproblem.candidates.id.min()


@pytest.mark.parametrize("name", [*HEURISTICS, "fsb:by_intercept=40", "rsb", lowest_id])
def test_every_rule_has_an_action_and_it_is_its_own_choice_where_that_is_offered(small_trees, name):
    env, rule = BranchingEnv(small_trees), branching_named(name)
    env.reset(options={"instance": 0})
    for _ in range(10):
        action, offered = env.action_of(rule), env.graph().candidates
        assert env.action_masks()[action]
        own = branching_named(name)(env.current).candidate
        assert own not in offered or offered[action] == own
        env.step(action)


def test_a_choice_off_the_shortlist_gives_way_to_the_rules_best_on_it(small_trees):
    env, strayed = BranchingEnv(small_trees), 0
    env.reset(options={"instance": 0})
    for _ in range(10):
        offered, first = env.graph().candidates, lowest_id(env.current)
        strayed += first not in offered
        assert offered[env.action_of(lowest_id)] == offered.min()
        gap, omega = env.current.gap, env.current_observation()["omega"]
        if first not in offered:
            assert env.action_of(lambda subproblem, first=first: first) == omega.argmax()
        gains = [np.prod([max(1 + min(b, 0) / gap, 1e-3) for b in env.probe(k).bounds]) for k in range(len(offered))]
        if branching_named("strong:by_intercept=60")(env.current).candidate not in offered:
            assert gains[env.action_of("strong:by_intercept=60")] == pytest.approx(max(gains))
        env.step(3)
    assert strayed
