"""The compiled forecasts and the history, against plain sums over the candidates and a walk along the path."""

import numpy as np
import pytest

from rsb import Cut, Optimise, Schedule, Split, Tighten
from rsb.compiled import kernel, workspace
from rsb.formats import cases_of
from rsb.search import cheapest_root, engine, plain_split
from rsb.search.moves import KINDS
from rsb.search.openings import SLOPES
from rsb.strategies.heuristics import Forecast, foresee, weigh


@kernel
def write_forecast(node, model, forecast, space):
    foresee(node, forecast, space)
    weigh(node, model, forecast, space)


def path(small_proofs, index):
    (case,) = cases_of(*small_proofs.instances[index].load())
    (current,) = cheapest_root(case, case.region).probe(SLOPES).children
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
        write_forecast(subproblem.node, model, forecast := Forecast(), workspace())
        order, shares = forecast.order.copy(), forecast.shares.copy()
        neurons, count = subproblem.neurons, int(forecast.candidates)
        sums = np.append(0, np.sort(neurons.intercept)[::-1].cumsum())
        assert forecast.left == pytest.approx(np.interp(subproblem.gap, sums, np.arange(len(sums))), rel=1e-4)
        ids = subproblem.problem.ids[order[:count]]
        assert sorted(ids) == sorted(neurons.id)
        scores = dict(zip(neurons.id, neurons.intercept * (1 + 2 * neurons.layer), strict=True))
        ranked = np.array([scores[one] for one in ids])
        assert (ranked[1:] <= 1.07 * ranked[:-1] + 2.0**-15 * ranked[0]).all()
        assert shares[(count - 1) // 8] == pytest.approx(1)


def test_the_history_holds_the_latest_move_of_each_kind(small_proofs):
    *_, subproblem = path(small_proofs, 0)
    steps, step = [], subproblem.last
    while step:
        steps, step = [*steps, step], step.earlier
    history = subproblem.node.history
    assert history.splits == subproblem.depth == 2
    for kind in Split, Tighten, Cut, Optimise:
        own = [step for step in steps if type(step.move) is kind]
        assert history.made[KINDS[kind]] == len(own)
        assert history.gain[KINDS[kind]] == 1 - own[0].new_gap / own[0].gap
        assert history.work[KINDS[kind]] == own[0].work
    assert history.gaps[:2] == [step.gap for step in steps if type(step.move) is Split]
    assert history.size[engine.TIGHTEN] == 9
    assert not history.made[engine.PROPAGATE]
