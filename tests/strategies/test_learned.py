import re
from dataclasses import replace

import numpy as np
import pytest

import rsb
from rsb.instances import load_suite
from rsb.search import Verification
from rsb.strategies.policies import Guarded
from rsb.support import Deadline
from rsb_agents import preset_settings
from rsb_env import RootCache


def test_it_is_the_default_and_no_file_takes_its_place(small_proofs, tmp_path, monkeypatch, random_policy):
    tiny = small_proofs.instances[1].tiny
    _, prop = small_proofs.instances[1].load()
    box = tiny.model(), -1, 1, [(goal.outputs, goal.limits) for goal in prop.regions[0].goals]
    works = {name: rsb.verify_box(*box, strategy=name).work for name in ("learned", "schedule")}
    monkeypatch.chdir(tmp_path)
    random_policy.save("learned")
    assert rsb.verify_box(*box).work == works["learned"] != works["schedule"]
    assert (
        rsb.verify_box(*box, branching="learned", max_subproblems=20).tightened == 0
    )  # a stored policy keeps its name


def test_the_preset_describes_the_shipped_file():
    settings, policy = preset_settings("learned"), rsb.strategy_named("learned:guard=off")
    assert (policy.shape.width, policy.describer.features) == (settings.agent.width, settings.env.described)
    assert all("train" in suite for suite in settings.env.suite)
    assert all("validation" in suite for suite in settings.validation.suite)


def test_it_takes_less_work_than_the_schedule_on_networks_that_it_never_saw():
    ratios = []
    for instance in [one for one in load_suite("hard-validation") if re.match("smooth.*/1/", one.name)]:
        verification = Verification(*instance.load(), share_roots=True)
        learned, schedule = (verification.run(rsb.strategy_named(name), Deadline()) for name in ("learned", "schedule"))
        assert learned.verdict == schedule.verdict == "unsat"
        ratios.append(learned.work / schedule.work)
    assert np.log(ratios).mean() < 0


def test_the_guard_stops_a_policy_that_only_wants_to_attack():
    hard = [one for one in load_suite("hard-validation") if one.name.startswith("wide") and "/3/" in one.name]
    policy = rsb.strategy_named("learned:guard=off")
    weights = {name: np.zeros_like(weight) for name, weight in policy.weights.items()}
    weights["embed.weight"][policy.describer.features.names.index("is_attack"), 0] = 1
    weights["encode.weight"][0, 0] = weights["compare.weight"][0, 0] = 1
    weights["score.weight"][0] = 100
    eager, current, levels = replace(policy, weights=weights), RootCache(hard, splitting="moves").roots(0)[0], []
    while type(move := Guarded(eager)(current)) is rsb.Attack:
        levels.append(move.level)
        (current,) = current.probe(move).children
    assert (levels, eager(current)) == ([1, 2], rsb.Attack(3))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("learned:guard=maybe", "on or off"), ("rsb:guard=on", "only a policy of Proof-v0")],
)
def test_an_option_that_does_not_fit_is_refused(name, cause):
    with pytest.raises(rsb.InputError, match=cause):
        rsb.strategy_named(name)
