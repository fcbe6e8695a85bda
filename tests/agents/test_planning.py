from dataclasses import replace

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from matplotlib.figure import Figure

import rsb
from rsb.search import FOR_ALL_GOALS, Budget, search_from
from rsb.strategies.policies import load_policy
from rsb_agents import OpeningSettings, preset_settings, train, with_changes
from rsb_agents.algorithms.probed import ProbedMoves
from rsb_agents.planning import Plan, Rollout, distil, opener_describer, overhead_of, plan_of, plans_of, regrets
from rsb_agents.planning.plans import END
from rsb_env import RootCache

DESCRIBER = opener_describer(rsb.menu_named("v1"))
SHORT = {
    "steps": 192,
    "env": {"suite": "small-train", "weights": None, "limit": 5, "copies": 4, "max_steps": 8},
    "opening": {"updates": 3, "max_work": 1e9},
    "agent": {"warm_up": 16, "batch_size": 16, "steps_per_update": 8, "buffer_size": 40},
    "validation": {"suite": "small-validation", "limit": 2, "max_work": 1e8, "rounds": 6, "keep": "last"},
}


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr("rsb_agents.training.supervisor.trees_side_by_side", lambda *_: Figure((0.1, 0.1)))


@pytest.mark.parametrize("index", range(3))
def test_a_plan_foresees_what_the_verifier_spends_on_each_first_move(small_proofs, index):
    (root,), _, work, *_ = RootCache(small_proofs.instances, splitting="opening").analysis(index)
    searcher = rsb.Schedule(without="rebound+attack+attempt")
    plan = plan_of(root, work, DESCRIBER, searcher, 1e10)
    assert data_equivalence(tuple(Plan.unpacked(plan.packed()))[:4], tuple(plan)[:4])
    description, checked = DESCRIBER(root), 0
    for action, code in enumerate(description.neurons[: description.count].tolist()):
        first = rsb.strategies.features.move_of(root, code, DESCRIBER.menu, searcher)
        after = plan.after[0, action]
        foreseen = plan.costs[0, action] + (0 if after == END else plan.costs[after, 0])
        if type(first) is rsb.Attack or plan.start + foreseen > 1.5 * plan.best:
            continue  # only the cheap ways are followed to their ends
        is_opening, budget = type(first) in FOR_ALL_GOALS, Budget()

        def strategy(one, first=first, is_opening=is_opening):
            return first if one is root and is_opening else searcher(one)

        assert search_from([root], strategy, budget) == "unsat"
        assert foreseen == pytest.approx(budget.work + is_opening * overhead_of(root, first), rel=0.05)
        checked += 1
    assert checked


def test_a_rollout_foresees_the_progress_of_an_attempt(small_proofs):
    (root,), strategy = RootCache(small_proofs.instances, splitting="opening").roots(0), rsb.Schedule()
    whole, rollout = Rollout(root, strategy).needs(1e10), Rollout(root, strategy)
    history = root.probe(rsb.Attempt(whole // 2, strategy)).children[0].node.history
    assert history.attempt_waiting and rollout.needs(whole // 2) == np.inf
    assert rollout.progress_at(whole // 2) == (history.attempt_closed, history.attempt_waiting)
    assert rollout.needs(2 * whole) == whole and rollout.progress_at(whole - 1).waiting


def test_plans_are_kept_on_disk_and_a_hopeless_instance_has_none(monkeypatch):
    instances = rsb.instances.load_suite("small-train")[:2]
    made, hopeless = (plans_of(instances, DESCRIBER, None, cap, 1) for cap in (2e9, 1))
    assert all(made) and hopeless == [None, None]
    monkeypatch.setattr("rsb_agents.planning.suites.plan_of", None)
    assert [plan.best for plan in plans_of(instances, DESCRIBER, None, 2e9, 1)] == [plan.best for plan in made]


def gamble(search, hint=0.0):
    """One may search at once, or pay 30 for a rebound that ends the proof."""
    features = np.zeros((1, 2, DESCRIBER.width), np.float32)
    features[0, :, 0], features[0, 1, DESCRIBER.menu.features.index("is_rebound")] = hint, 1
    graph = features, np.ones((1, 2), bool), np.array([[search, 30.0]]), np.full((1, 2), END)
    return Plan(*graph, 1e-9, min(search, 30), np.zeros((0, 2)), 0, 0)


def test_the_opener_reads_a_hint_and_without_one_guards_the_tail():
    settings, hinted = OpeningSettings(updates=40, learning_rate=0.02), [gamble(10, -1), gamble(90, 1)]
    assert regrets(distil(hinted, DESCRIBER, settings, 0), hinted) == pytest.approx([0, 0], abs=1e-6)
    blind = [gamble(15)] * 9 + [gamble(1500)]
    worst = [regrets(distil(blind, DESCRIBER, replace(settings, tail=tail), 0), blind).max() for tail in (0, 1)]
    assert np.exp(worst) == pytest.approx([50, 2])


def test_the_buffer_keeps_each_move_with_its_own_successors():
    buffer, random = ProbedMoves(5), np.random.default_rng(0)
    for number in range(12):  # the first move has two children and the second one, or the other way round
        masks = np.roll([[[True, True], [True, False]]], number, 1)
        features = 100 * number + np.arange(6, dtype=np.float32)[:, None]
        entries = {"counts": np.array([3, 1, 1, 1]), "features": features, "omega": features[:, 0], "masks": masks}
        buffer.extend(entries | {"actions": np.array([[2, 0]]), "rewards": np.array([[-1.0, -2.0]])})
    (twin := ProbedMoves(5)).restore(7, buffer.export(7))
    for batch in buffer.sample(40, random), twin.sample(40, random):
        assert set(batch.states[:, 0].tolist()) == {700, 800, 900, 1000, 1100}
        assert (batch.rows[..., 0] - batch.states).tolist() == [[2, 0]] * 40
        assert (batch.successors[:, 0] - batch.states[batch.owners // 2, 0]).tolist() == [3, 4, 5] * 40
        assert (batch.owners[1::3] % 2 == batch.states[:, 0] // 100 % 2).all()


@pytest.mark.parametrize("stop", [2, 5])
def test_the_learned_recipe_resumes_while_it_learns_and_while_it_polishes(tmp_path, stop):
    def interrupt(progress):
        if progress.steps >= 32 * stop:
            raise KeyboardInterrupt

    settings = with_changes(preset_settings("learned"), SHORT)
    train(settings, tmp_path / "whole", workers=1)
    with pytest.raises(KeyboardInterrupt):
        train(settings, tmp_path / "broken", callbacks=interrupt, checkpoint_seconds=0, workers=1)
    lines = []
    train(settings, tmp_path / "broken", resume=True, say=lines.append, workers=2)
    assert any(line.startswith("resuming") for line in lines)
    assert len({(tmp_path / name / "policy.safetensors").read_bytes() for name in ("whole", "broken")}) == 1
    policy = load_policy(tmp_path / "whole")
    assert policy.opener and policy.describer.menu.gate != rsb.menu_named("v1").gate
    assert not (tmp_path / "whole/checkpoint").exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"env.id": "Proof-v0"}, "opening.planned needs env.id Proof-v1"),
        ({"env.id": "Proof-v0", "opening.planned": False}, "needs a menu with the features"),
        ({"agent.discount": 0.9}, "needs the default"),
        ({"env.reward": "unresolved"}, "the reward metered_work"),
        ({"env.menu": "none.json"}, "neither a file nor"),
        ({"opening.planned": False, "start_from": "learned"}, "made with opening.planned True"),
    ],
)
def test_settings_that_do_not_fit_are_refused(tmp_path, changes, cause):
    with pytest.raises(rsb.InputError, match=cause):
        train(with_changes(with_changes(preset_settings("learned"), SHORT), changes), tmp_path)


def test_a_run_with_no_search_to_learn_from_leaves_the_earlier_one(tmp_path):
    train(
        settings := with_changes(with_changes(preset_settings("learned"), SHORT), {"validation.rounds": 1}),
        tmp_path,
        workers=1,
    )
    policy = (tmp_path / "policy.safetensors").read_bytes()
    with pytest.raises(rsb.InputError, match="has a search within"):
        train(with_changes(settings, {"opening.max_work": 1}), tmp_path, overwrite=True, workers=1)
    assert (tmp_path / "policy.safetensors").read_bytes() == policy
