"""The benchmark's aggregates, against the scipy functions that rliable defines them by."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu, trim_mean

from rsb_agents.evaluation import PROTOCOLS, Row
from rsb_agents.evaluation.benchmark import leaderboard_of
from rsb_agents.evaluation.benchmark.statistics import Bootstrap

V1 = PROTOCOLS["v1"]


def bootstrap(networks, each):
    return Bootstrap(["family"] * networks * each, [str(place // each) for place in range(networks * each)])


@pytest.mark.parametrize(("seeds", "networks", "each"), [(1, 1, 1), (1, 5, 2), (3, 7, 3), (4, 2, 5)])
def test_the_aggregates_are_scipys(seeds, networks, each):
    random, draws = np.random.default_rng(seeds), bootstrap(networks, each)
    scores, other = (random.integers(0, 5, (count, networks * each)) / 2 for count in (seeds, 2))
    assert draws.interquartile_mean(scores).value == pytest.approx(trim_mean(scores, 0.25, axis=None))
    wins = mannwhitneyu(scores, other, alternative="greater").statistic / (2 * seeds)
    assert draws.probability_of_improvement(scores, other).value == pytest.approx(wins.mean())
    shares = [share.value for share in draws.profile(scores, np.array([0, 0.5, 2]))]
    assert shares == pytest.approx([(scores > 0).mean(), (scores > 0.5).mean(), 0])


def test_the_interval_is_that_of_the_resamples_written_out():
    scores, draws = np.random.default_rng(0).random((1, 12)), bootstrap(4, 3)
    means = [trim_mean(scores[0].repeat(counts), 0.25) for counts in draws.counts[1:]]
    assert draws.interquartile_mean(scores)[1:] == pytest.approx(np.quantile(means, [0.025, 0.975]))


@pytest.mark.parametrize("varying", ["seeds", "networks", "instances"])
def test_each_source_of_spread_widens_the_interval(varying):
    steps, scores = np.arange(4.0), np.zeros((4, 4, 4))
    scores += steps.reshape([4 if name == varying else 1 for name in ("seeds", "networks", "instances")])
    estimate = bootstrap(4, 4).interquartile_mean(scores.reshape(4, 16))
    assert estimate.low < estimate.value - 0.4 < estimate.value + 0.4 < estimate.high
    if varying == "networks":  # as sixteen unrelated instances they would look more certain
        assert estimate.high > bootstrap(16, 1).interquartile_mean(scores.reshape(4, 16)).high


def test_the_score_halves_the_whole_work_from_the_cap():
    def score(verdict, work, root_work):
        return V1.score(Row("hard", "a", "m", verdict, work=work, root_work=root_work))

    assert [score("unsat", 3e10, 1e10), score("sat", 4e9, 1e9)] == [1, 4]
    assert score("unsat", 3e10, 1.1e10) == score("timeout", 1, 1) == score("unknown", 1, 1) == 0
    assert score("error", None, None) == 0 < score("unsat", 0, 0) == score("unsat", 0, 1e7)


def test_a_score_does_not_depend_on_the_other_methods():
    random = np.random.default_rng(0)
    rows = [
        Row("hard", f"dense-{place % 3}/1/{place}", method, "unsat", work=int(10 ** random.uniform(8, 11)), root_work=0)
        for method in ("schedule", "other", "mine#1", "mine#2")
        for place in range(12)
    ]

    def mine(rows):
        (entry,) = [entry for entry in leaderboard_of(V1, "", rows, []).entries if entry.method == "mine"]
        return len(entry.scores), entry[3:]

    assert mine(rows) == mine([row for row in rows if row.method != "other"])
    assert mine(rows)[0] == 2
