import json
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.error import AlreadyPendingCallError, NoAsyncCallError, ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

import rsb
from rsb import InputError
from rsb_env import REWARDS, BranchingEnv, GraphWithEdges, Moves, ProofEnv, RootCache, SearchVectorEnv, Shortlist
from tiny import Tiny, TinyRobustness

OWN = """
import rsb
def path_length(subproblem, moves):
    step, length = subproblem.last, 0
    while step:
        step, length = step.earlier, length + 1
    return [length] * len(moves)
def reward(step):
    size = len(step.move.candidates) if type(step.move) is rsb.Tighten else 0
    return -size - step.work / 1e6 - step.root_work / 1e9 - step.lookaheads + sum(step.bounds) - step.found_witness
"""


@pytest.fixture
def own(tmp_path):
    (file := tmp_path / "own.py").write_text(OWN)
    return file


def at_random(random, observations):
    """Now and then a masked one."""
    return random.integers(observations["mask"].sum(-1).clip(max=observations["mask"].shape[-1] - 1) + 1)


def row(arrays, *place):
    return {key: entry[place] for key, entry in arrays.items()}


def as_single(step, env):
    observation, reward, terminated, truncated, info = step
    own = {key: entry for key, entry in info.items() if key[0] != "_" and key != "env_id" and info[f"_{key}"][env]}
    if "successors" in own:
        own["successors"] = {env: tuple(row(own["successors"], env, side) for side in range(2))}
    own = {key: entry[env] for key, entry in own.items()}
    return row(observation, env), reward[env], terminated[env], truncated[env], own


def step_with_resets(env, action, is_over):
    if is_over:
        observation, info = env.reset()
        return observation, 0, False, False, info
    return env.step(action)


def assert_as_single_envs(make, steps, threads=2, count=3):
    """Returns the infos."""
    vector, singles, random = (
        SearchVectorEnv(make(), count, threads),
        [make() for _ in range(count)],
        np.random.default_rng(0),
    )
    observations, infos, is_over = vector.reset(seed=5)[0], [], [False] * count
    for env, single in enumerate(singles):
        np.testing.assert_equal(row(observations, env), single.reset(seed=5 + env)[0])
    for _ in range(steps):
        step = vector.step(actions := at_random(random, observations))
        observations = step[0]
        assert observations in vector.observation_space
        for env, single in enumerate(singles):
            np.testing.assert_equal(
                as_single(step, env), wanted := step_with_resets(single, actions[env], is_over[env])
            )
            is_over[env] = wanted[2] or wanted[3]
            infos.append(wanted[4])
    assert vector.call("recording") == tuple(single.recording() for single in singles)
    return infos


@pytest.mark.parametrize("dive", [False, True])
def test_proofs_have_the_transitions_of_the_single_env(small_proofs, dive):
    options = {"max_steps": 90, "max_work": 4e8, "dive": dive, "thinking": 7, "short_share": 0.4}
    infos = assert_as_single_envs(lambda: ProofEnv(small_proofs, **options), 200)
    assert {info.get("move") for info in infos} >= {"split", "part", "tighten", "cut", "optimise", "rebound", "attack"}
    assert any(info.get("masked_action") for info in infos)


@pytest.mark.parametrize("observation", ["shortlist", "all", "graph", "unstable_edges"])
def test_splits_have_the_transitions_of_the_single_env(small_trees, observation):
    is_quick = observation == "shortlist"
    infos = assert_as_single_envs(lambda: BranchingEnv(small_trees, observation, dive=True), 300 if is_quick else 4)
    assert any("verdict" in info for info in infos) == is_quick


@pytest.mark.parametrize("reward", [*REWARDS, "own"])
def test_every_reward_is_that_of_the_single_env(small_proofs, own, reward):
    assert_as_single_envs(lambda: ProofEnv(small_proofs, reward=f"{own}:reward" if reward == "own" else reward), 25)


def test_a_feature_of_ones_own_reads_the_path(small_proofs, own):
    assert_as_single_envs(lambda: ProofEnv(small_proofs, Moves(own_features=f"{own}:path_length"), max_steps=9), 25)


def test_witnesses_and_leaves_are_judged_as_in_the_single_env(no_attacks):
    networks = [Tiny.random(seed, (14, 5, 4, 3)) for seed in range(4)]
    instances = [
        TinyRobustness(one, radius, f"{k} {radius}") for k, one in enumerate(networks) for radius in (0.2, 0.5, 1)
    ]
    false = TinyRobustness(Tiny.random(1, (16, 24, 24, 4)), 0.3, "false", 0.1)
    roots = RootCache([*instances, false, false], splitting="moves")
    infos = assert_as_single_envs(lambda: ProofEnv(roots), 120)
    assert {info.get("verdict") for info in infos} == {None, "sat", "unsat"}


def test_make_vec_gives_it_and_gymnasiums_wrappers_work(small_proofs):
    vector = gymnasium.make_vec("rsb_env:Proof-v0", 2, instances=small_proofs, max_steps=3, threads=1)
    assert isinstance(vector, SearchVectorEnv)
    wrapped = DictInfoToList(RecordEpisodeStatistics(vector))
    wrapped.reset(seed=0)
    infos = [wrapped.step(np.zeros(2, int))[-1] for _ in range(4)]
    assert infos[2][1]["episode"]["r"] == pytest.approx(-infos[2][1]["work"] / 1e6)
    assert infos[2][1]["successors"]["omega"].shape == (2, 24)
    assert infos[3][0].keys() == {"instance", "passed_over"}


def test_the_other_modes_of_resetting(small_trees):
    same, never = (
        gymnasium.make_vec("rsb_env:Branching-v0", 2, instances=small_trees, max_steps=2, autoreset_mode=mode)
        for mode in ("SameStep", "Disabled")
    )
    actions = np.array([0, 1])
    (observation, *_, info), (last, *_, last_info) = (
        [envs.reset(seed=0), envs.step(actions), envs.step(actions)][-1] for envs in (same, never)
    )
    np.testing.assert_equal(info["final_obs"][1], row(last, 1))
    np.testing.assert_equal(info["final_info"], last_info)
    never.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(ResetNeeded):
        never.step(actions)
    np.testing.assert_equal(never.reset(options={"reset_mask": np.array([False, True])})[0], observation)


@pytest.mark.parametrize("threads", [1, 3])
def test_sending_and_receiving_give_each_env_its_own_steps(small_proofs, threads):
    def make():
        return ProofEnv(small_proofs, max_steps=7, dive=True)

    vector, singles, random = (
        SearchVectorEnv(make(), 5, threads, batch_size=2),
        [make() for _ in range(5)],
        np.random.default_rng(0),
    )
    vector.async_reset(seed=0)
    wanted = {
        env: (start[0], 0, False, False, start[1]) for env in range(5) for start in [singles[env].reset(seed=env)]
    }
    for _ in range(60):
        step = vector.recv()
        vector.send(actions := at_random(random, step[0]), envs := step[-1]["env_id"])
        for place, env in enumerate(envs):
            np.testing.assert_equal(as_single(step, place), wanted[env])
            wanted[env] = step_with_resets(singles[env], actions[place], any(wanted[env][2:4]))
    with pytest.raises(AlreadyPendingCallError):
        vector.send(actions, envs)
    vector.reset()
    with pytest.raises(NoAsyncCallError):
        vector.recv()


class Held(Moves):
    """Describing a child on the first instance waits until it is let go."""

    def __init__(self):
        super().__init__()
        self.go = threading.Event()

    def __call__(self, subproblem):
        if not subproblem.is_opening and not subproblem.problem.question.has_curves:
            assert self.go.wait(60)
        return super().__call__(subproblem)


def test_a_slow_move_holds_up_no_other_env(small_proofs):
    vector = SearchVectorEnv(ProofEnv(small_proofs, observer := Held()), 2, threads=2, batch_size=1)
    vector.reset(options=[{"instance": 0}, {"instance": 1}])
    vector.send([0, 0])
    for _ in range(4):
        assert vector.recv()[-1]["env_id"].tolist() == [1]
        vector.send([0], [1])
    observer.go.set()
    assert sorted(vector.recv()[-1]["env_id"].item() for _ in range(2)) == [0, 1]


def test_an_error_in_a_users_code_changes_no_env(small_proofs):
    def reward(step):
        return 1 / (type(step.move) is not rsb.Attack)

    vector = SearchVectorEnv(ProofEnv(small_proofs, reward=reward), 2)
    before = vector.reset(options={"instance": 0})[0]
    attack = vector.call("action_of", lambda subproblem: rsb.Attack(1))[0]
    with pytest.raises(ZeroDivisionError):
        vector.step([0, attack])
    np.testing.assert_equal(vector.current_observation(), before)
    assert vector.step([0, 0])[-1]["move"].tolist() == ["part", "part"]


def test_an_error_on_another_thread_reaches_recv(small_proofs):
    (observer := Held()).go = None
    vector = SearchVectorEnv(ProofEnv(small_proofs, observer), 1)
    vector.reset(options={"instance": 0})
    vector.send([0])
    with pytest.raises(AttributeError):
        vector.recv()
    assert vector.call("recording")[0]["actions"] == []


def test_an_interrupted_step_ends_only_when_the_other_threads_have(small_proofs, monkeypatch):
    vector = SearchVectorEnv(ProofEnv(small_proofs, observer := Held()), 1, threads=2)
    vector.reset(options={"instance": 0})
    vector.send([0])
    (helper,) = vector._under_way[0].helpers

    def interrupted_once(helpers):
        monkeypatch.undo()
        observer.go.set()
        raise KeyboardInterrupt

    while not helper.running():
        pass
    monkeypatch.setattr("rsb_env.vector.crew.wait", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        vector.reset()
    assert helper.done()


def test_envs_that_are_used_during_a_gathering_end_it(small_proofs):
    vector = played(small_proofs)
    gathering = vector.gather(np.zeros((3, 2), int), np.arange(3), folds=True)
    vector.step([0, 0, 0])
    with pytest.raises(RuntimeError, match="were used"):
        gathering.entries()


def test_an_error_at_a_later_root_never_reads_as_a_proof(small_trees):
    class FailsOnce(Shortlist):
        roots = 0

        def __call__(self, subproblem):
            self.roots += not subproblem.depth
            assert subproblem.depth or self.roots != 2
            return super().__call__(subproblem)

    roots = RootCache([TinyRobustness(Tiny.random(1, (16, 24, 24, 4)), 0.4, "several goals", 0.6)])
    (env := BranchingEnv(roots, FailsOnce())).reset()
    with pytest.raises(AssertionError):
        while not env.step(0)[2]:
            pass
    assert env.episode.verdict == "unknown"
    env.step(0)
    assert len(env.recording()["moves"]) == len(env.recording()["actions"])


def test_a_small_cache_drops_roots_and_changes_no_step(small_proofs):
    roots = RootCache(small_proofs.instances, max_bytes=1, splitting="moves")
    assert_as_single_envs(lambda: ProofEnv(roots, max_steps=5), 20)
    assert roots._bytes == 0


def played(small_proofs, steps=6, **options):
    vector, random = SearchVectorEnv(ProofEnv(small_proofs, dive=True, **options), 3, 2), np.random.default_rng(1)
    observations = vector.reset(seed=0, options=[{"instance": index} for index in range(3)])[0]
    for _ in range(steps):
        observations = vector.step(at_random(random, observations))[0]
    return vector


def test_probes_and_clones_in_batches(small_proofs):
    vector, actions = played(small_proofs), np.array([[0, 1, 1, 23], [3, 2, 9, 0]])
    before, probe = vector.call("recording"), vector.probe(actions, [1, 0])
    clones = vector.clone([1] * 4 + [0] * 4)
    _, rewards, _, _, info = clones.step(actions.ravel())
    np.testing.assert_equal(probe.reward.ravel(), rewards)
    np.testing.assert_equal(probe.successors["features"].reshape(8, 2, -1), info["successors"]["features"])
    np.testing.assert_equal(probe.bounds.reshape(8, 2), info["bounds"])
    single = ProofEnv(small_proofs, dive=True)
    single.replay(json.loads(json.dumps(before[1])))
    assert [single.probe(action).reward for action in actions[0]] == probe.reward[0].tolist()
    assert vector.call("recording") == before
    twin = vector.clone()
    for _ in range(80):  # past a draw of new sides
        assert data_equivalence(twin.step([0] * 3)[:4], vector.step([0] * 3)[:4], exact=True)


def left_of(env, action):
    """The reward of a move with the forced ones below it, and the observations that remain, by single steps."""
    probe, reward, left = env.probe(action), 0, []
    waiting = [(env.current.probe(env.moves()[action]), 1)]
    reward = probe.reward
    while waiting:
        outcome, run = waiting.pop(0)
        for child in (child for child in outcome.children if child.needs_a_move):
            observation, codes = env.observer(child)
            if len(codes) == 1 and run < 6:
                search = rsb.search.Search([])
                below = search.outcome_of(
                    child, rsb.strategies.features.move_of(child, codes.item(), rsb.menu_named("v0"))
                )
                waiting.append((below, run + 1))
                reward -= below.work / 1e6
            else:
                left.append(observation["omega"][: len(codes)])
    return reward, left


def test_gathering_folds_forced_moves_into_the_move_above(small_proofs):
    most = 0
    for steps in range(0, 12, 2):
        vector, actions = played(small_proofs, steps), np.zeros((3, 2), int) + np.array([0, 1])
        envs = np.flatnonzero(~vector.is_folded() & vector.action_masks()[:, 0])
        entries = vector.gather(actions[envs], envs, folds=True).entries()
        states = iter(np.split(entries["omega"], entries["counts"].cumsum()[:-1]))
        for place, env in enumerate(envs):
            single = vector.envs[env]
            np.testing.assert_equal(next(states), single.current_observation()["omega"][single.action_masks()])
            for action in range(2):
                reward, left = left_of(single, action * single.action_masks()[action])
                assert entries["rewards"][place, action] == pytest.approx(reward)
                np.testing.assert_equal([next(states) for _ in range(entries["masks"][place, action].sum())], left)
                most = max(most, len(left))
    assert most > 2


@pytest.mark.parametrize("mode", [None, "sync"])
def test_a_rule_has_an_action_for_an_env_that_is_about_to_be_reset(small_trees, mode):
    vector, verdicts = gymnasium.make_vec("rsb_env:Branching-v0", 2, mode, instances=small_trees), []
    vector.reset(seed=0)
    while len(verdicts) < 3:
        verdicts += filter(None, vector.step(np.array(vector.call("action_of", "fsb")))[-1].get("verdict", []))
    assert set(verdicts) == {"unsat"}


def test_weights_say_how_often_each_instance_is_drawn(small_trees):
    vector = gymnasium.make_vec("rsb_env:Branching-v0", 400, instances=small_trees, weights=[3, 0, 1])
    names = [instance.name for instance in small_trees.instances]
    assert list(map(vector.reset(seed=0)[1]["instance"].tolist().count, names)) == pytest.approx([300, 0, 100], abs=25)
    vector.set_attr("weights", [0, 1, 0])
    assert set(vector.reset()[1]["instance"]) == {names[1]}


def test_a_graph_goes_through_asynchronous_envs(small_trees):
    def steps(mode):
        envs = gymnasium.make_vec("rsb_env:Branching-v0", 2, mode, instances=small_trees, observation=observer)
        seen = [envs.reset(seed=0)[0], envs.step(np.array([0, 1]))[0]]
        envs.close()
        return seen

    observer = GraphWithEdges(edges="unstable")
    np.testing.assert_equal(steps("async"), steps("sync"))


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda vector: vector.step([0]), "each of 2 envs needs an action from 0 to 23"),
        (lambda vector: vector.step([0, 24]), "each of 2 envs"),
        (lambda vector: vector.step([0, -1]), "each of 2 envs"),
        (lambda vector: vector.step([0.0, 1.0]), "each of 2 envs"),
        (lambda vector: vector.send([0, 0], [1, 1]), "distinct envs from 0 to 1"),
        (lambda vector: vector.clone([2]), "envs from 0 to 1"),
        (lambda vector: vector.set_attr("weights", [1, -1, 1]), "3 numbers of at least 0"),
        (lambda vector: vector.reset(seed=[1]), "the length 2"),
        (lambda vector: SearchVectorEnv(vector.envs[0], 2, batch_size=3), "at most num_envs"),
        (lambda vector: SearchVectorEnv(vector.envs[0], 2, threads=0), "threads must be"),
    ],
)
def test_bad_arguments_are_refused(small_proofs, act, cause):
    (vector := SearchVectorEnv(ProofEnv(small_proofs), 2)).reset(seed=0)
    with pytest.raises(InputError, match=cause):
        act(vector)
