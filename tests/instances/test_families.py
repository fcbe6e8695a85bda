import shutil
from collections import Counter

import numpy as np
import onnxruntime
import pytest

import rsb
from rsb.attack import attack
from rsb.cli import main
from rsb.formats import cases_of
from rsb.instances import FAMILIES, generate, instance_digests, load_suite
from rsb.instances.drawn import DRAWN_DIRECTORY, DRAWN_SUITES, write_drawn_suite
from rsb.instances.families import drawing
from rsb.instances.families.networks import Member
from rsb.instances.families.references import REFERENCES, estimated_work
from rsb.instances.families.suites import RECIPES, ROUND, slots
from rsb.search import cheap_rounds, roots_of
from tiny import run


def first(family, tier, suite="hard-validation"):
    return next(one for one in load_suite(suite) if one.name.startswith(family) and f"/{tier}/" in one.name)


def test_the_suites_are_their_recipes_and_share_no_network_and_no_input():
    suites = [load_suite(name) for name in DRAWN_SUITES]
    for name, suite in zip(DRAWN_SUITES, suites, strict=True):
        wanted = [
            (member.family, str(member.size), f"{member.pool}{member.seed}") for member, _, _ in slots(RECIPES[name])
        ]
        assert [tuple(instance.name.split("-")[:3]) for instance in suite] == wanted
    networks = [{instance.network.read_bytes() for instance in suite} for suite in suites]
    assert len(set.union(*networks)) == sum(map(len, networks)) == len(list(DRAWN_DIRECTORY.glob("*.onnx")))
    boxes = [instance.region.upper.tobytes() for suite in suites for instance in suite]
    assert len(set(boxes)) == len(boxes)
    assert len(networks[2]) >= 20 and len(suites[2]) >= 200


def test_families_and_tiers_take_turns():
    suite = load_suite("hard")
    for start in range(0, len(suite), ROUND):
        kinds = [(one.name.partition("-")[0], one.name.split("/")[1]) for one in suite[start : start + ROUND]]
        assert set(kinds[:-1]) == {(family, tier) for family in FAMILIES for tier in "123"}
        assert len(Counter(family for family, _ in kinds[:5])) == 5 and kinds[-1][1] == "sat"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_root_leaves_an_instance_open(family):
    (root,) = roots_of(cases_of(*first(family, 2).load())[0], cheap_rounds)
    assert root.needs_a_move
    assert family != "cnn" or (root.problem.relaxation.origin >= 0).sum() >= 1000


def test_a_counterexample_is_missed_by_the_root_and_found_by_a_long_attack():
    (case,) = cases_of(*first("dense", "sat").load())
    assert isinstance(roots_of(case, cheap_rounds), list)
    assert any(attack(case, case.region.goals, 4, seed=seed) for seed in range(4))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_network_has_learned_its_task(family):
    member = Member(family, RECIPES["hard-validation"].sizes[family][1], 1, "validation")
    inputs, targets = member.design.task.for_instances(np.random.default_rng(0), 100)
    session = onnxruntime.InferenceSession(DRAWN_DIRECTORY / f"{member.name}.onnx")
    outputs = np.vstack([session.run(None, {"image": one[None].astype(np.float32)})[0] for one in inputs])
    assert abs(outputs - targets).mean() < 0.2 if family == "control" else (outputs.argmax(1) == targets).mean() > 0.8


@pytest.mark.parametrize("family", ["wide", "control"])
def test_the_estimate_is_near_the_work_of_the_whole_tree(family):
    instance, random = first(family, 1), np.random.default_rng(0)
    estimates = [estimated_work(cases_of(*instance.load())[0], "mixed", random, 1e11) for _ in range(3)]
    whole = run(*instance.load(), REFERENCES["mixed"](random))
    assert whole.verdict == "unsat" and 1 / 3 < np.mean(estimates) / whole.work < 3


def test_the_command_writes_what_the_function_draws(tmp_path):
    drawn = generate("wide", 96, seed=1, count=2, tiers=[1])
    assert main(["generate", "Wide", "--size=96", "--seed=1", "--count=1", "--tiers=1", f"--out={tmp_path}"]) == 0
    (written,) = load_suite(tmp_path)
    assert written.network.read_bytes() == drawn[0].network.SerializeToString()
    assert np.array_equal(written.load()[1].regions[0].lower, drawn[0].region.lower)
    assert not np.array_equal(drawn[0].region.lower, drawn[1].region.lower)
    assert rsb.verify(written.network, written.specification).work > 1e7
    assert main(["generate", "wide", f"--out={tmp_path}"]) != 0


def test_an_exported_suite_holds_the_same_properties(tmp_path):
    assert main(["export", "hard-validation", f"--out={tmp_path}"]) == 0
    for own, written in list(zip(load_suite("hard-validation"), load_suite(tmp_path), strict=True))[:ROUND]:
        (region,) = written.load()[1].regions
        assert np.array_equal([region.lower, region.upper], [own.region.lower, own.region.upper])
        for goal, own_goal in zip(region.goals, own.region.goals, strict=True):
            assert np.array_equal(goal.outputs, own_goal.outputs) and goal.limits == own_goal.limits


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"family": "deep"}, "one of dense"),
        ({"size": 10**6}, "from 16 to 4096"),
        ({"tiers": [4]}, "one of 1, 2, 3, sat"),
        ({"tiers": []}, "at least one"),
        ({"seed": -1}, "seed must"),
        ({"pool": "all"}, "one of train"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(rsb.InputError, match=cause):
        generate(**{"family": "wide"} | arguments)


@pytest.mark.parametrize(("tier", "advice"), [("sat", "the family dense or cnn"), ("3", "a larger size")])
def test_a_tier_that_is_not_reached_gets_advice(monkeypatch, tier, advice):
    monkeypatch.setattr(drawing, "_MOST_TRIES", 0)
    with pytest.raises(rsb.InputError, match=f"try {advice}"):
        drawing.draw(Member("wide", 16, 0, "train"), None, None, tier, 0)


def test_a_suite_file_opens_beside_its_networks_and_a_damaged_one_is_refused(tmp_path):
    instance = first("wide", 1)
    write_drawn_suite(path := tmp_path / "own.npz", [instance])
    shutil.copy(instance.network, tmp_path)
    assert instance_digests(load_suite(path)) == instance_digests([instance])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(rsb.InputError, match=r"own\.npz: damaged"):
        load_suite(path)
