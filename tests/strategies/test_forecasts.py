"""The compiled forecasts and the trail, against plain sums over the candidates and a walk along the path."""

import numpy as np
import pytest

from rsb import Cut, Optimise, Schedule, Split, Tighten
from rsb.search import plain_split, trails
from rsb.strategies.heuristics import forecast_of


def path(small_proofs, index):
    current = small_proofs.roots(index)[0]
    current = current.probe(plain_split(current)).children[0]
    for make in [
        plain_split,
        lambda one: Tighten(one.neurons.id[:9], 0),
        lambda _: Cut(2, 1),
        lambda _: Optimise(2),
    ] * 2:
        current = min(current.probe(make(current)).children, key=lambda child: child.bound)
        if not current.needs_a_move:
            return
        yield current


@pytest.mark.parametrize("index", range(2))
def test_the_splits_left_and_the_order_of_tightening(small_proofs, index):
    model = Schedule(tighten_tilt=2.0).model
    subproblems = list(path(small_proofs, index))
    assert len(subproblems) > 3
    for subproblem in subproblems:
        forecast, order, shares = forecast_of(subproblem, model)
        neurons, count = subproblem.neurons, int(forecast.candidates)
        sums = np.append(0, np.sort(neurons.intercept)[::-1].cumsum())
        assert forecast.left == pytest.approx(np.interp(subproblem.gap, sums, np.arange(len(sums))), rel=1e-4)
        ids = subproblem.problem.ids[order[:count]]
        assert sorted(ids) == sorted(neurons.id)
        scores = dict(zip(neurons.id, neurons.intercept * (1 + 2 * neurons.layer), strict=True))
        ranked = np.array([scores[one] for one in ids])
        assert (ranked[1:] <= 1.07 * ranked[:-1] + 2.0**-15 * ranked[0]).all()
        assert shares[(count - 1) // 8] == pytest.approx(1)


def test_the_trail_holds_the_latest_move_of_each_kind(small_proofs):
    *_, subproblem = path(small_proofs, 0)
    steps, step = [], subproblem.last
    while step:
        steps, step = [*steps, step], step.earlier
    assert subproblem.trail[trails.SPLITS] == subproblem.depth == 2
    for kind, start in (
        (Split, trails.SPLIT),
        (Tighten, trails.TIGHTEN),
        (Cut, trails.CUTS),
        (Optimise, trails.OPTIMISE),
    ):
        latest = next(step for step in steps if type(step.move) is kind)
        assert subproblem.trail[start + trails.GAIN] == 1 - latest.new_gap / latest.gap
        assert subproblem.trail[start + trails.MOVE_WORK] == latest.work
    assert subproblem.trail[trails.TIGHTEN + trails.SIZE] == 9
    assert subproblem.trail[trails.REBOUND + trails.WHEN] < 0
