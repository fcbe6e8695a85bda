import re

import numpy as np

import rsb
from rsb.instances import load_suite
from rsb.search import Verification
from rsb.support import Deadline
from rsb_agents import preset_settings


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
    settings, policy = preset_settings("learned"), rsb.strategy_named("learned")
    assert (policy.shape.width, policy.describer.features) == (settings.agent.width, settings.env.described)
    assert policy.opener.shape.width == settings.opening.width
    assert policy.describer.menu.changed(gate=()) == settings.env.offered.for_the_search.changed(gate=())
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
