"""Whatever a strategy does, the verdict is right, the search ends, and the limits and counts keep their meaning."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from rsb.formats import Goal, Property, Region
from rsb.search import (
    Attack,
    Attempt,
    Cut,
    IllegalMove,
    Optimise,
    Propagate,
    Rebound,
    Split,
    Tighten,
    Verification,
    plain_split,
)
from rsb.strategies import FeatureSettings, Schedule, menu_named, strategy_named
from rsb.strategies.policies import ActorShape, Describer, Policy, weight_shapes
from rsb.support import Deadline
from tiny import Tiny, box_property, exact, run


def least_of(tiny, rows, normals, offsets):
    """The least of the largest of `rows @ outputs` where `normals @ x <= offsets`, by an integer programme."""
    hidden = sum(len(bias) for _, bias in tiny.layers[:-1])
    unit, used = np.eye(tiny.inputs + 2 * hidden + 1), tiny.inputs  # the inputs, the outputs, the phases, the least
    values, reach = unit[:used], np.ones(used)
    constraints = [LinearConstraint(normals @ values, ub=offsets)] if len(offsets) else []
    for weight, bias in tiny.layers[:-1]:
        z, reach = weight @ values, np.abs(weight) @ reach + np.abs(bias)
        values, phases = unit[used : used + len(bias)], reach[:, None] * unit[used + hidden :][: len(bias)]
        constraints.append(LinearConstraint(values - z, lb=bias))
        constraints.append(LinearConstraint(values - z + phases, ub=bias + reach))
        constraints.append(LinearConstraint(values - phases, ub=0))
        used += len(bias)
    weight, bias = tiny.layers[-1]
    outputs = weight @ values + (0 if tiny.skip is None else tiny.skip @ unit[: tiny.inputs])
    constraints.append(LinearConstraint(rows @ outputs - unit[-1], ub=-rows @ bias))
    counts = tiny.inputs, hidden, hidden, 1
    lower, upper = np.repeat([-1, 0, 0, -np.inf], counts), np.repeat([1, np.inf, 1, np.inf], counts)
    is_phase = np.repeat([False, False, True, False], counts)
    found = milp(
        unit[-1], constraints=constraints, integrality=is_phase, bounds=Bounds(lower, upper), options={"mip_rel_gap": 0}
    )
    lower[is_phase] = upper[is_phase] = found.x[is_phase].round()  # their tolerance is as large as the margins
    return milp(unit[-1], constraints=constraints, bounds=Bounds(lower, upper)).fun


@cache
def instance(seed, sizes=(3, 6, 5, 2)):
    """A network, and a function from a margin to a property that holds by it. Further goals hold by 1e-3."""
    random, tiny = np.random.default_rng(seed), Tiny.random(seed, sizes, skip=seed % 2)
    normals = random.standard_normal((2 * (seed % 4 == 3), tiny.inputs))
    offsets = np.full(len(normals), 0.2)
    aims = [random.standard_normal((1 + seed // 2 % 2, 2)) for _ in range(1 + 2 * (seed % 3 == 1))]
    leasts = [least_of(tiny, rows, normals, offsets) for rows in aims]

    def property_by(margin):
        goals = tuple(
            Goal(
                np.vstack([rows, np.zeros((len(normals), 2))]),
                np.append(np.full(len(rows), least - (margin if rows is aims[-1] else 1e-3)), offsets),
                np.zeros(len(rows) + len(normals), bool),
                np.vstack([np.zeros((len(rows), tiny.inputs)), normals]) if len(normals) else None,
            )
            for rows, least in zip(aims, leasts, strict=True)
        )
        ones = np.ones(tiny.inputs)
        return Property(tiny.inputs, 2, (Region(-ones, ones, goals),), np.zeros(tiny.inputs, bool))

    return tiny.network(), property_by


@cache
def hard():
    """A true property that takes a search."""
    network = Tiny.random(1, (12, 24, 24, 2)).network()
    random, point = np.random.default_rng(0), np.zeros(12)
    for step in 0.9 ** np.arange(40):
        points = np.vstack([point, (point + step * random.standard_normal((200, 12))).clip(-1, 1)])
        point = points[network.evaluate(points)[:, 0].argmin()]
    return network, box_property(network, [1, 0], network.evaluate(point[None])[0, 0] - 1.2)


def random_moves(seed, splitting, attacks):
    random = np.random.default_rng(seed)

    def strategy(subproblem):
        kind = random.integers(12)
        if kind < 2:
            ids = np.append(subproblem.neurons.id, subproblem.inputs.id)
            return Tighten(random.choice(ids, 12) if kind else None, int(random.integers(12)))
        if kind < 6:
            return (Cut(8, 10), Propagate(), Optimise(10), Optimise(1000))[kind - 2]
        if kind == 6 and not subproblem.depth:
            named = random.choice(subproblem.neurons.id, 3) if len(subproblem.neurons.id) and seed % 2 else None
            return Rebound(2, candidates=named)
        if kind == 8 and subproblem.is_opening:
            return Attempt(int(10 ** random.uniform(3, 8)), strategy)
        if kind == 7 and attacks:
            return Attack()
        among = getattr(subproblem, random.choice(["neurons", "inputs"]) if splitting == "auto" else splitting)
        if not len(among.id):
            return plain_split(subproblem)
        own = random.integers(len(among.id))
        lower, upper = float(among.lower[own]), float(among.upper[own])
        at = lower + random.uniform(0.1, 0.9) * (upper - lower) if kind % 2 else None
        return Split(int(among.id[own]), at, (1, 3, 8)[own % 3])

    return strategy


@pytest.mark.parametrize("attacks", [False, True])
@pytest.mark.parametrize("splitting", ["auto", "neurons", "inputs"])
def test_random_moves_agree_with_an_integer_programme(splitting, attacks, request):
    if not attacks:
        request.getfixturevalue("no_attacks")
    for seed, margin in itertools.product(range(4 if attacks else 8), (1e-2, 1e-6, -1e-6)):
        network, property_by = instance(seed, (2 + seed % 2, 5, 4, 2))
        network = exact(network) if margin == 1e-6 else network
        result = run(network, property_by(margin), random_moves(seed, splitting, attacks), splitting=splitting)
        assert result.verdict == ("unsat" if margin > 0 else "sat"), (seed, margin, result.reason)


def test_random_moves_on_a_device_agree_with_an_integer_programme(device, no_attacks):
    for seed, margin in itertools.product((1, 3), (1e-2, -1e-6)):
        network, property_by = instance(seed, (2 + seed % 2, 5, 4, 2))
        moves, threads = random_moves(seed, "auto", False), 1 + seed // 2
        result = run(network, property_by(margin), moves, torch_device=device, threads=threads)
        assert result.verdict == ("unsat" if margin > 0 else "sat"), (seed, margin, result.reason)


def random_policy_of_moves(seed):
    random, features = np.random.default_rng(seed), FeatureSettings(family="moves")
    describer = Describer(features, menu=menu_named(("v0", "v1")[seed // 2 % 2]))
    shapes, scale = weight_shapes(describer.width, 8), np.float32(1e30 if seed % 4 == 3 else 1)
    weights = {name: scale * random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    return Policy(weights, ActorShape(width=8, multiply=False), describer)


@pytest.mark.parametrize("splitting", ["auto", "neurons", "inputs"])
def test_policies_of_moves_agree_with_an_integer_programme(splitting, no_attacks):
    searched = 0
    for seed, margin in itertools.product(range(8), (1e-2, 1e-6, -1e-6)):
        network, property_by = instance(seed, (2 + seed % 2, 5, 4, 2))
        network = exact(network) if margin == 1e-6 else network
        for policy in random_policy_of_moves(seed), strategy_named("learned"):
            result = run(network, property_by(margin), policy, splitting=splitting, threads=1 + seed % 2)
            assert result.verdict == ("unsat" if margin > 0 else "sat"), (seed, margin, result.reason)
            searched += result.subproblems > 0
    assert searched > 10


def lopsided(kind):
    def strategy(subproblem):
        among = getattr(subproblem, kind)
        if not len(among.id):
            return Propagate()
        lower, upper = float(among.lower[0]), float(among.upper[0])
        return Split(int(among.id[0]), np.nextafter(lower, upper).item())

    return strategy


STUBBORN = {
    "optimise": lambda _: Optimise(1),
    "tighten nothing": lambda _: Tighten([]),
    "tighten": lambda _: Tighten(iterations=0),
    "cut": lambda _: Cut(1, 1),
    "propagate": lambda _: Propagate(),
    "attack": lambda _: Attack(),
    "attempt": lambda subproblem: Attempt(1) if subproblem.is_opening else Propagate(),
    "rebound": lambda subproblem: Propagate() if subproblem.depth else Rebound(1),
}


@pytest.mark.parametrize("name", STUBBORN)
def test_any_strategy_ends(name, no_attacks):
    asked = []
    for seed, sizes in (4, (3, 4, 3, 2)), (2, (1, 8, 6, 2)):
        network, property_by = instance(seed, sizes)
        result = run(network, property_by(1e-4), lambda one: asked.append(one) or STUBBORN[name](one))
        assert result.verdict == "unsat"
    assert asked


@pytest.mark.parametrize(("kind", "splitting"), [("neurons", "neurons"), ("inputs", "auto"), ("inputs", "inputs")])
def test_a_strategy_that_only_shaves_slivers_ends(kind, splitting, no_attacks):
    """Each sliver that stays open has a tree of its own, so only a very small network ends soon."""
    network = Tiny.of(([[1]] * 4, [0, 0, 0.5, 0.5]), ([[1, -1, 1, -1]], [0])).network()  # zero everywhere
    slivers = []

    def strategy(subproblem):
        slivers.append(isinstance(move := lopsided(kind)(subproblem), Split))
        return move

    result = run(network, box_property(network, [1], -0.01), strategy, splitting=splitting)
    assert result.verdict == "unsat"
    assert 8 <= 2 * sum(slivers) < result.subproblems  # the driver made the other splits


class OwnSplit(Split):
    pass


ILLEGAL = {
    "no ids": lambda _: Tighten("all"),
    "fractional ids": lambda _: Tighten([0.5]),
    "a mask": lambda one: Tighten(one.neurons.id > 0),
    "ragged ids": lambda _: Tighten([[0], [1, 2]]),
    "a negative id": lambda _: Tighten([-1]),
    "a large id": lambda _: Tighten([10**6]),
    "a huge id": lambda _: Tighten([2**63]),
    "a huger id": lambda _: Tighten([10**30]),
    "tighten backwards": lambda _: Tighten(iterations=-1),
    "no cuts": lambda _: Cut(0),
    "fractional cuts": lambda _: Cut(1.5),
    "cut without steps": lambda _: Cut(iterations=0),
    "no leaves": lambda _: Rebound(0),
    "rebound backwards": lambda _: Rebound(iterations=-1),
    "rebound of no neuron": lambda _: Rebound(candidates=[10**6]),
    "rebound of fractional ids": lambda _: Rebound(candidates=[12.5]),
    "rebound after a split": lambda one: Rebound() if one.depth else plain_split(one),
    "a high level": lambda _: Attack(9),
    "a class": lambda _: Propagate,
    "a subclass": lambda one: OwnSplit(int(one.neurons.id[0])),
    "an unknown candidate": lambda _: Split(10**6, 0.0),
    "a negative candidate": lambda _: Split(-1, 0.0),
    "a list of candidates": lambda _: Split([0], 0.0),
    "at an end": lambda one: Split(int(one.neurons.id[0]), one.neurons.upper[0]),
    "at nan": lambda one: Split(int(one.neurons.id[0]), np.nan),
    "at text": lambda one: Split(int(one.neurons.id[0]), "0"),
    "at a huge number": lambda one: Split(int(one.neurons.id[0]), 10**400),
    "outside the box": lambda _: Split(0, 1.5),
}


@pytest.mark.parametrize("name", ILLEGAL)
def test_an_illegal_move_is_refused(name, no_attacks):
    with pytest.raises(IllegalMove):
        run(*hard(), ILLEGAL[name], 20)


def test_splitting_restricts_a_strategy(no_attacks):
    with pytest.raises(IllegalMove, match="only neurons"):
        run(*hard(), lambda _: Split(0), splitting="neurons")


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint64])
def test_ids_may_have_any_whole_type(dtype, no_attacks):
    def strategy(subproblem):
        return plain_split(subproblem) if subproblem.idle else Tighten(subproblem.neurons.id.astype(dtype))

    assert run(*hard(), strategy, 2).tightened


def test_a_split_may_lie_nearer_to_an_end_than_float32_can_tell(no_attacks):
    def strategy(subproblem):
        neurons = subproblem.neurons
        return Split(int(neurons.id[0]), float(neurons.lower[0]) + 1e-12)

    assert run(*hard(), strategy, 2).subproblems == 2


def test_only_splits_count_as_subproblems(no_attacks):
    splits = []

    def strategy(subproblem):
        if subproblem.idle < 3:
            return (Cut(), Tighten(), Propagate())[subproblem.idle]
        splits.append(subproblem)
        return plain_split(subproblem)

    none = run(*hard(), strategy, 0)
    assert (none.verdict, none.subproblems) == ("timeout", 0)
    assert min(none.tightened, none.cuts) > 0
    splits.clear()
    whole = run(*hard(), strategy)
    assert (whole.verdict, whole.subproblems) == ("unsat", 2 * len(splits))
    assert run(*hard(), strategy, whole.subproblems).verdict == "unsat"
    assert run(*hard(), strategy, whole.subproblems - 1).verdict == "timeout"
    plain = run(*hard(), plain_split, 20)
    assert (plain.tightened, plain.cuts) == (0, 0)


@pytest.mark.parametrize("name", ["schedule", "learned"])
def test_a_strategy_is_the_same_on_two_threads(name, no_attacks):
    one, two = (run(*hard(), strategy_named(name), threads=threads) for threads in (1, 2))
    assert one.verdict == "unsat"
    assert min(one.subproblems, one.tightened) > 10
    for count in "verdict", "subproblems", "lookaheads", "work", "root_work", "tightened", "cuts":
        assert getattr(one, count) == getattr(two, count), count


def test_a_strategy_on_a_device_grows_about_the_kernels_tree(device, no_attacks):
    def strategy(subproblem):
        if subproblem.idle or subproblem.depth > 2:
            return plain_split(subproblem)
        return Tighten() if subproblem.depth else Rebound(1)

    alone, batched = (run(*hard(), strategy, torch_device=one) for one in (None, device))
    assert batched.verdict == "unsat"
    assert batched.work != alone.work
    assert batched.tightened > 10
    assert 10 < batched.subproblems < 2 * alone.subproblems


@pytest.mark.parametrize("name", ["fsb", "schedule:tighten_price=0.001"])
def test_the_opening_and_the_loop_hand_their_ends_to_a_device(name, device, no_attacks, monkeypatch):
    from rsb.bounds import device_rows
    from rsb.search import on_device

    module, function = (device_rows, "proposed_leaves") if name == "fsb" else (on_device, "proposed_ends")
    asked, propose = [], getattr(module, function)
    monkeypatch.setattr(module, function, lambda *arguments: asked.append(1) or propose(*arguments))
    assert run(*hard(), strategy_named(name), 2, torch_device=device).subproblems == 2
    assert asked


def test_batches_that_are_too_small_leave_the_tree_as_it_is(no_attacks):
    alone, waiting = (run(*hard(), Schedule(), torch_device=device) for device in (None, "absent"))
    for count in "verdict", "subproblems", "lookaheads", "work", "tightened", "cuts":
        assert getattr(alone, count) == getattr(waiting, count), count


@pytest.mark.parametrize(("seconds", "max_work"), [(0.1, None), (None, 1e8)])
def test_probes_are_held_to_the_limits(seconds, max_work, no_attacks):
    def strategy(subproblem):
        for _ in range(20_000):
            subproblem.probe(Tighten())
        pytest.fail("the probes went on")

    assert Verification(*hard()).run(strategy, Deadline(seconds), None, max_work).verdict == "timeout"


def constrained_property(lower, upper, limit, normal, offset):
    """Unsafe where the one output is at most `limit` and `normal @ x <= offset`."""
    goal = Goal(np.eye(2, 1), np.array([limit, offset], float), np.zeros(2, bool), np.array([[0, 0], normal], float))
    return Property(2, 1, (Region(np.array(lower, float), np.array(upper, float), (goal,)),), np.zeros(2, bool))


@pytest.mark.parametrize("splitting", ["auto", "inputs"])
def test_a_box_that_is_one_point_may_have_input_constraints(splitting, no_attacks):
    network = Tiny.of(([[1, 1]], [0]), ([[1]], [0])).network()
    prop = constrained_property([1, 2], [1, 2], 3, [1, -1], 0)
    assert run(network, prop, Schedule(), splitting=splitting).verdict == "sat"


@pytest.mark.filterwarnings("error")
def test_a_constraint_may_be_smaller_than_its_rounding(no_attacks):
    network = Tiny.of(([[0, 1]], [0]), ([[1]], [0])).network()
    prop = constrained_property([1, -1e-100], [1, 1e-100], 0, [1, 1], 1)
    assert run(network, prop, Schedule()).verdict == "sat"


@pytest.mark.parametrize("splitting", ["neurons", "inputs"])
@pytest.mark.parametrize("margin", [1e-3, -1e-3])
def test_an_attempt_decides_as_its_search_does_and_counts_its_subproblems(splitting, margin, no_attacks):
    searched = 0
    for seed in range(6):
        network, property_by = instance(seed, (2 + seed % 2, 5, 4, 2))
        plain, attempted = (
            run(network, property_by(margin), strategy, splitting=splitting)
            for strategy in (plain_split, lambda _: Attempt(10**12))
        )
        assert attempted.verdict == plain.verdict == ("unsat" if margin > 0 else "sat")
        assert attempted.subproblems == plain.subproblems
        assert attempted.work >= plain.work
        searched += plain.subproblems
    assert searched


def test_a_failed_attempt_tells_how_far_it_came(no_attacks):
    whole, shares = run(*hard(), plain_split, splitting="neurons").work, []

    def ever_longer(one):
        shares.append(one.node.history.attempt_closed / one.goals)
        return Attempt(max(whole * (len(shares) - 1) // 4, 1) + whole * (len(shares) > 4))

    assert run(*hard(), ever_longer, None, splitting="neurons").verdict == "unsat"
    assert shares[:2] == [0, 0] and 0 < shares[2] < shares[3] < shares[4] < 1


def test_an_attempt_keeps_to_its_own_limit_and_to_those_of_the_run(no_attacks):
    def once(work):
        return lambda one: Attempt(work) if one.last is None and one.is_opening else plain_split(one)

    plain = run(*hard(), plain_split, splitting="neurons")
    wasted = run(*hard(), once(plain.work // 2), splitting="neurons")
    assert wasted.verdict == "unsat" and 1.45 < wasted.work / plain.work < 1.6
    cut_short = run(*hard(), once(10**15), 10, splitting="neurons")
    assert (cut_short.verdict, cut_short.subproblems) == ("timeout", 10)
    capped = Verification(*hard(), "neurons").run(once(10**15), Deadline(), max_work=plain.work / 4)
    assert capped.verdict == "timeout" and capped.work < plain.work / 3
    with pytest.raises(IllegalMove, match="only in the opening"):
        run(*hard(), lambda one: Attempt(5) if one.depth else plain_split(one), splitting="neurons")
