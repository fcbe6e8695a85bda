import math

import numpy as np
import pytest
from scipy.stats import norm, ttest_1samp

from rsb_agents.evaluation import Ratio, Row
from rsb_agents.settings import config_file
from rsb_agents.studies import read_study
from rsb_agents.studies.findings import findings_of, label, widest
from rsb_agents.studies.intervals import FIRST_LOOK, SEQUENTIAL_LEVEL, interval, least_width, next_look, verdict, width


def drawn(random, seeds, instances, of_seeds, of_instances, rest):
    own = random.normal(0, of_seeds, (seeds, 1)) + random.normal(0, of_instances, instances)
    return own + random.normal(0, rest, (seeds, instances))


@pytest.mark.parametrize("spreads", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.1, 0.2, 0.5), (0.3, 0.1, 0.5)])
def test_intervals_cover_the_truth_whatever_varies(spreads):
    random = np.random.default_rng(0)
    ratios = [interval(drawn(random, 5, 30, *spreads)) for _ in range(600)]
    assert 0.93 <= np.mean([ratio.low <= 1 <= ratio.high for ratio in ratios]) <= 0.995


def test_with_seeds_alone_it_is_students_interval():
    values = np.array([0.1, 0.3, -0.2, 0.25])
    assert interval(np.tile(values, (3, 1)).T)[1:] == pytest.approx(
        np.exp(ttest_1samp(values, 0).confidence_interval())
    )


@pytest.mark.parametrize(("level", "is_valid"), [(SEQUENTIAL_LEVEL, True), (0.95, False)])
def test_stopping_at_a_narrow_interval_needs_the_higher_level(level, is_valid):
    """At the worst variance. The mean is independent of the widths, so its chance of being covered is known."""
    random, chances = np.random.default_rng(0), []
    for _ in range(1000):
        logs, seeds = drawn(random, 60, 2, 0.065, 0, 0), FIRST_LOOK
        while (reached := width(interval(logs[:seeds], level))) > 0.03 and next_look(seeds) <= 60:
            seeds = next_look(seeds)
        chances.append(2 * norm.cdf(math.log1p(reached) * seeds**0.5 / 0.065) - 1)
    assert (np.mean(chances) > 0.945) == is_valid


@pytest.mark.parametrize(
    ("ratio", "expected"),
    [
        (Ratio(0.9, 0.85, 0.99), "better"),
        (Ratio(1.02, 1.01, 1.03), "worse"),
        (Ratio(1.0, 0.97, 1.02), "equal within 3.1%"),
        (Ratio(1.0, 0.95, 1.02), "undecided"),
        (interval(np.zeros((3, 4))), "equal within 0%"),
        (interval(np.full((1, 40), -1.0)), "undecided"),
        (interval(np.zeros((3, 0))), "undecided"),
    ],
)
def test_verdicts(ratio, expected):
    assert verdict(ratio, 0.05) == expected


def test_runs_that_are_equal_only_by_the_cap_show_no_equality():
    assert verdict(Ratio(1.0, 0.99, 1.01), 0.05, 0.5) == "equal within 2.1%"
    study = read_study(config_file("parts-small", "studies"), [0, 1])
    methods = ["fsb", *(label(name, seed) for name in study.variants for seed in study.seeds)]
    rows = [
        Row("s", str(k), one, "unsat" if one == "fsb" else "timeout", subproblems=9)
        for one in methods
        for k in range(5)
    ]
    findings = findings_of(study, rows, {})
    assert [findings[-1].to_baseline.verdict, findings[-1].to_first.verdict] == ["worse", "undecided"]
    assert widest(study, findings).width == math.inf


def test_the_width_that_no_seed_narrows_is_that_of_the_instances():
    random = np.random.default_rng(0)
    logs = drawn(random, 2000, 30, 0.1, 0.2, 0.5)
    assert least_width(logs[:40]) == pytest.approx(width(interval(logs, SEQUENTIAL_LEVEL)), rel=0.15)
