"""Stretches of splits in compiled code give exactly what single moves give."""

import math
import subprocess
import sys
import threading
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest

from rsb.compiled import METER
from rsb.formats import cases_of
from rsb.search import Budget, analyse_root, late_attacks, only_splits, start_strategy, stretches, team
from rsb.search.neuron_problem import NeuronProblem
from rsb.strategies import Fsb, Schedule, Upb, method_named
from rsb.support import NEVER, OutOfTime
from tiny import Tiny, box_property, run

RULES = ["polarity", "upb", "babsr", "babsr:reduce=max", "fsb", "fsb:by_intercept=3,by_babsr=2,reduce=mean"]
STRATEGIES = [
    "schedule",
    "schedule:without=cut+tighten+rebound",
    "schedule:without=rebound,lookahead=0.7",
    "strategy:fsb",
]


@cache
def instance(margin=0.5, sizes=(16, 48, 2), activation="Relu"):
    """Its limit lies so far below the least value that a local search finds."""
    network = Tiny.random(1, sizes, activation).network()
    random, point = np.random.default_rng(0), np.zeros(sizes[0])
    for step in 0.9 ** np.arange(60):
        points = np.vstack([point, (point + step * random.standard_normal((200, len(point)))).clip(-1, 1)])
        point = points[network.evaluate(points)[:, 0].argmin()]
    return network, box_property(network, [1, 0], network.evaluate(point[None])[0, 0] - margin)


def path_to(subproblem):
    steps, step = [], subproblem.last
    while step:
        steps.append((repr(step.move), *step[1:4]))
        step = step.earlier
    return steps


def searched(loaded, strategy, **limits):
    """All that a search leaves behind, down to the bytes of its open subproblems."""
    roots = (analyse_root if only_splits(strategy) else start_strategy)(cases_of(*loaded)[0], attacks=False)
    budget, before = Budget(**{"max_subproblems": 3000} | limits), METER.counts.copy()
    crew = team.Team(strategy, budget, late_attacks.LateAttacks(roots[0].problem.case, roots, NEVER), 1)
    try:
        witness = crew.run(roots, None)
    except OutOfTime:
        witness = None
    (search,) = crew.searches
    return {
        "verdict": (search.verdict, budget.reason, witness and witness.inputs.tolist()),
        "counts": (search.moves, search.subproblems, search.work, search.lookaheads, search.undecided),
        "budget": (budget.subproblems, budget.work),
        "meter": (METER.counts - before).tolist(),
        "open": [
            (one.state.tobytes(), one.state.flags.writeable, one.bound, one.depth, one.choice, one.idle, one.trail)
            for one in search._open
        ],
        "paths": [path_to(one) for one in search._open],
    }


@pytest.fixture
def stretched(monkeypatch):
    """The splits of each stretch. They start at once."""
    made, release = [], Budget.release
    monkeypatch.setattr(stretches, "BEFORE_STRETCHES", 0)
    monkeypatch.setattr(Budget, "release", lambda *arguments: (made.append(arguments[-1]), release(*arguments)))
    return made


@pytest.fixture
def both_ways(monkeypatch, stretched):
    def compare(loaded, strategy, **limits):
        monkeypatch.setattr(stretches, "BEFORE_STRETCHES", math.inf)
        single = searched(loaded, strategy, **limits)
        monkeypatch.setattr(stretches, "BEFORE_STRETCHES", 0)
        stretched.clear()
        assert searched(loaded, strategy, **limits) == single
        assert max(stretched) > 1
        return single

    return compare


@pytest.mark.parametrize("name", RULES + STRATEGIES)
@pytest.mark.parametrize("limits", [{}, {"max_subproblems": 61}, {"max_work": 4.5e7}], ids=str)
def test_the_search_is_the_same(both_ways, name, limits):
    assert both_ways(instance(0.2), method_named(name), **limits)["open"] or not limits


@pytest.mark.parametrize("name", ["fsb", "schedule"])
def test_it_is_the_same_on_a_deeper_network(both_ways, name):
    assert both_ways(instance(1.2, (12, 24, 24, 2)), method_named(name))["verdict"][0] == "unsat"


def test_it_is_the_same_on_curves(both_ways):
    both_ways(instance(0.05, (16, 24, 2), "Sigmoid"), Fsb(), max_subproblems=300)


def test_a_cap_on_work_falls_on_the_same_move(both_ways):
    """Choosing is charged before the cap is checked, so these caps fall both there and in the splits."""
    for cap in range(5_000_000, 5_400_000, 20_000):
        both_ways(instance(0.2), Fsb(), max_work=cap)


@pytest.mark.parametrize(("name", "value"), [("_MOST_LEVELS", 4), ("_MOST_SPLITS", 3), ("_MOST_WORK", 2_000_000)])
def test_the_length_of_a_stretch_changes_nothing(both_ways, monkeypatch, name, value):
    monkeypatch.setattr(stretches, name, value)
    both_ways(instance(0.2), Schedule(), max_subproblems=300)


def test_a_full_queue_drops_the_same_subproblems(both_ways, monkeypatch):
    monkeypatch.setattr(team, "QUEUE_BYTES", 10 * analyse_root(cases_of(*instance(0.2))[0])[0].state.nbytes)
    assert both_ways(instance(0.2), Fsb())["counts"][-1] > 0


def test_a_descent_finds_the_same_witness(both_ways, no_attacks, monkeypatch):
    monkeypatch.setattr(NeuronProblem, "decide", lambda *_: False)
    assert both_ways(instance(-0.6), Upb())["verdict"][0] == "sat"


def test_leaves_go_to_the_driver(both_ways, no_attacks, monkeypatch):
    leaves, decide = [], NeuronProblem.decide
    monkeypatch.setattr(NeuronProblem, "decide", lambda *arguments: leaves.append(1) or decide(*arguments))
    both_ways(instance(1e-4, (12, 6, 4, 2)), Upb())
    assert leaves


@pytest.mark.parametrize("name", ["fsb", "schedule"])
def test_late_attacks_fall_due_after_the_same_moves(both_ways, monkeypatch, name):
    seen = []
    monkeypatch.setattr(late_attacks, "_WORK_OF_AN_ATTACK", 0.2)
    monkeypatch.setattr(late_attacks, "attack", lambda *arguments, **_: seen.append(METER.counts[0]))
    both_ways(instance(0.2), method_named(name))
    single, stretched = np.diff(np.reshape(seen, (2, -1)))
    assert len(single) and single.tolist() == stretched.tolist()


def test_a_subclass_keeps_its_own_choice(stretched):
    @dataclass(frozen=True)
    class Own(Fsb):
        def choose(self, subproblem):
            return Upb().choose(subproblem)

    assert searched(instance(0.2), Own()) == searched(instance(0.2), Upb())


@pytest.mark.parametrize("name", ["fsb", "schedule"])
def test_threads_keep_the_tree_and_the_cap(stretched, name):
    loaded, strategy = instance(0.2), method_named(name)
    one = run(*loaded, strategy, None)
    exactly, short = (run(*loaded, strategy, one.subproblems - less, threads=3) for less in (0, 2))
    assert one.verdict == "unsat"
    assert replace(exactly, seconds=0, branching_seconds=0) == replace(one, seconds=0, branching_seconds=0)
    assert (short.verdict, short.subproblems) == ("timeout", one.subproblems - 2)


def test_a_move_waits_for_what_a_stretch_does_not_use():
    budget = Budget(max_subproblems=10)
    held = budget.reserve(100, 100)
    assert held == (5, 100)
    mover = threading.Thread(target=budget.allow, args=(2,))
    mover.start()
    budget.release(*held, 4)
    mover.join()
    assert budget.subproblems == 10
    with pytest.raises(OutOfTime):
        budget.allow(2)


def test_a_thread_that_is_wanted_makes_one_split_at_a_time(stretched):
    roots = analyse_root(cases_of(*instance(0.2))[0])
    attacks = late_attacks.LateAttacks(roots[0].problem.case, roots, NEVER)
    search = stretches.StretchedSearch(roots, Budget(), 1 << 29, attacks, lambda *_: None, np.ones(1, np.int64))
    search.run(Fsb(), lambda: search.moves < 20)
    assert stretched == [1] * 20


def test_only_the_full_warm_up_loads_the_loops():
    program = (
        "from rsb import warm_up; from rsb.strategies.stretches.loop import _run; "
        "warm_up.load_some_kernels(True, True); print(len(_run.overloads)); "
        "warm_up.load_kernels(); print(len(_run.overloads))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["0", "2"]
