"""The compiled loop gives exactly what single moves from Python give, and keeps account of its memory."""

import ctypes
import gc
import platform
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest

import stalls
from curved import curved_model
from rsb.compiled import CUT, LOOKAHEAD, METER, TIGHTENED, WORK, workspace
from rsb.formats import cases_of
from rsb.formats.onnx import read_network
from rsb.instances.families.formulas import network_for, random_formula
from rsb.search import (
    Budget,
    Cut,
    Problem,
    Rules,
    Search,
    Split,
    Tighten,
    WithOpening,
    advance,
    before_splits,
    cheap_rounds,
    engine,
    late_attacks,
    only_splits,
    opening_of,
    plain_split,
    plan_of,
    roots_of,
    team,
)
from rsb.search.neuron_problem import NeuronProblem
from rsb.strategies import FeatureSettings, Fsb, Schedule, Upb, strategy_named
from rsb.strategies.heuristics import HEURISTICS
from rsb.strategies.policies import ActorShape, Describer, Policy, weight_shapes
from rsb.support import NEVER, OutOfTime
from tiny import Tiny, box_property, run

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_PERTURB = -6
EAGER = Schedule(tighten_price=1e-3, cut_price=1e-3, optimise_price=1e-3, least_left=0.1, without="attack+rebound")
SLOW_TIGHTENING = replace(EAGER, tighten_price=1e-9, tighten_iterations=10_000, without="attack+rebound+cut+optimise")


def near_the_least(network, margin, reach=1, **options):
    """The limit lies so far below the least first output that a local search finds."""
    random, point = np.random.default_rng(0), np.zeros(network.input_size)
    for step in reach * 0.9 ** np.arange(60):
        points = np.vstack([point, (point + step * random.standard_normal((200, len(point)))).clip(-reach, reach)])
        point = points[network.evaluate(points)[:, 0].argmin()]
    limit = network.evaluate(point[None])[0, 0] - margin
    return network, box_property(network, [1, 0], limit, -reach, reach, **options)


def dense(sizes, margin, activation="Relu", **options):
    return near_the_least(Tiny.random(1, sizes, activation).network(), margin, **options)


def formula():
    network = read_network(network_for(random_formula(np.random.default_rng(0), 30, {3: 1.0}, 5.5)))
    return network, box_property(network, [[-1, 0], [0, 1]], [-1, 0], 0, 1)


INSTANCES = {  # each with what may be split
    "wide": (lambda: dense((16, 48, 2), 0.2), "auto"),
    "deep": (lambda: dense((12, 24, 24, 2), 1.2), "auto"),
    "sigmoids": (lambda: dense((16, 24, 2), 0.05, "Sigmoid", reach=3), "auto"),
    "products": (lambda: near_the_least(read_network(curved_model("products")), 1e-3, 0.6), "neurons"),
    "box": (lambda: dense((4, 32, 32, 2), 0.02), "auto"),
    "integers": (lambda: dense((4, 16, 16, 2), 0.01, reach=20, integer=[True, True, False, True]), "inputs"),
    "norms": (lambda: near_the_least(read_network(curved_model("attention")), 0.01, 0.6), "inputs"),
    "constraints": (lambda: stalls.monotone(0, 2, 8, 1e-3), "auto"),
    "formula": (formula, "auto"),
    "false": (lambda: dense((16, 48, 2), -0.6), "auto"),
    "leaves": (lambda: dense((12, 6, 4, 2), 1e-4), "auto"),
}


@cache
def loaded(name):
    return INSTANCES[name][0]()


def new_roots(name, opening=cheap_rounds):
    return roots_of(cases_of(*loaded(name))[0], opening, rules=Rules(INSTANCES[name][1], attacks=False))


kept_roots = cache(new_roots)


def random_policy_of(family, rows=None):
    random, features = np.random.default_rng(0), FeatureSettings(family=family)
    shapes = weight_shapes(len(features.names), 8)
    weights = {name: random.standard_normal(shape, np.float32) / 4 for name, shape in shapes.items()}
    return Policy(weights, ActorShape(width=8, multiply=rows is None), Describer(features, rows))


NAMES = *HEURISTICS, "babsr:reduce=max", "fsb:by_intercept=3,by_babsr=2,reduce=mean", "rsb", "schedule", "learned"
STRATEGIES = {
    **{name: strategy_named(name) for name in (*NAMES, "schedule:without=cut+tighten+rebound")},
    **{family: random_policy_of(family) for family in ("lookahead", "linear", "inputs", "moves")},
    "filled rows": random_policy_of("linear", 20),
    "eager": EAGER,
}


@dataclass
class Stepped(WithOpening):
    """It has no plan. A set network is asked by way of its description, as the environments do."""

    strategy: object

    def __post_init__(self):
        if type(self.strategy) is Policy:
            self.strategy = replace(self.strategy)
            self.strategy.plan = None

    @property
    def opening(self):
        return opening_of(self.strategy)

    def __call__(self, subproblem):
        return self.strategy(subproblem)


@pytest.fixture(autouse=True)
def spoil():
    """Have the allocator fill new memory with the complement of a byte, and freed memory with that byte."""

    def fill_with(byte):
        return GLIBC and GLIBC.mallopt(M_PERTURB, byte)

    fill_with(0x3B)
    yield fill_with
    fill_with(0)


def contents(subproblem):
    node = subproblem.node
    arrays = subproblem.state, subproblem.folded.box, subproblem.folded.exact_rows.values, subproblem.folded.error
    return *map(bytes, arrays), bytes(node.history), subproblem.bound, subproblem.depth, subproblem.idle, node.choice


def left_by(search):
    return {
        "verdict": (search.verdict, search.witness and search.witness.inputs.tolist()),
        "counts": (search.moves, search.subproblems, search.work, search.lookaheads, search.undecided),
        "open": [contents(search._subproblem(place)) for place in range(search.waiting)],
    }


def searched(name, strategy, **limits):
    roots = kept_roots(name, before_splits if only_splits(strategy) else cheap_rounds)
    budget, before = Budget(**{"max_subproblems": 3000} | limits), METER.counts.copy()
    crew = team.Team(strategy, budget, late_attacks.LateAttacks(roots[0].problem.case, roots, NEVER), 1)
    with suppress(OutOfTime):
        crew.run(roots)
    meter = (METER.counts - before)[[WORK, LOOKAHEAD, TIGHTENED, CUT]].tolist()
    return left_by(*crew.searches) | {"budget": (budget.subproblems, budget.work, budget.reason), "meter": meter}


@pytest.fixture
def both_ways(monkeypatch, spoil):
    """It adds the share of the moves that the loop made."""
    by_python, commit = [], Search.commit
    monkeypatch.setattr(Search, "commit", lambda *arguments: by_python.append(commit(*arguments)))

    def compare(name, strategy, **limits):
        assert plan_of(strategy) is not None
        spoil(0x100)  # new numbers are NaN
        stepped = searched(name, Stepped(strategy), **limits)
        spoil(0x3B)
        by_python.clear()
        assert searched(name, strategy, **limits) == stepped
        return stepped | {"share": 1 - len(by_python) / stepped["counts"][0]}

    return compare


@pytest.mark.parametrize("instance", ["wide", "sigmoids", "box"])
@pytest.mark.parametrize("name", STRATEGIES)
def test_the_search_is_the_same_and_the_loop_makes_most_of_it(both_ways, name, instance):
    found = both_ways(instance, STRATEGIES[name], max_subproblems=61)
    assert found["counts"][0] >= 15
    assert found["share"] > 0.6


@pytest.mark.parametrize("instance", ["products", "integers", "norms", "constraints", "formula"])
@pytest.mark.parametrize("name", ["fsb", "strong", "schedule", "inputs", "moves"])
def test_it_is_the_same_where_python_has_a_part(both_ways, name, instance):
    assert both_ways(instance, STRATEGIES[name], max_subproblems=40)["share"] > 0


def test_the_instances_have_what_they_are_meant_to():
    box, integers, norms = (kept_roots(name)[0].problem.question for name in ("box", "integers", "norms"))
    assert all([box.is_box, box.wants_allowances, integers.is_box, len(integers.integers), norms.has_norms])
    made = np.zeros(engine.KINDS)
    for name in "wide", "formula":
        search = Search(kept_roots(name), Budget(max_subproblems=4))
        with pytest.raises(OutOfTime):
            search.run(EAGER)
        made += search.current.node.history.made
    assert made[[engine.SPLIT, engine.OPTIMISE, engine.TIGHTEN, engine.CUT, engine.PROPAGATE]].all()


@pytest.mark.parametrize("instance", ["deep", "box"])
@pytest.mark.parametrize("name", ["fsb", "schedule", "learned"])
def test_a_whole_proof_is_the_same(both_ways, name, instance):
    assert both_ways(instance, STRATEGIES[name])["verdict"][0] == "unsat"


@pytest.mark.parametrize(("name", "instance"), [("fsb", "wide"), ("eager", "wide"), ("strong", "box")])
def test_a_cap_on_work_falls_on_the_same_move(both_ways, name, instance):
    """Choosing is charged before the cap is checked, so these caps fall both there and in the moves."""
    work = searched(instance, STRATEGIES[name], max_subproblems=8)["budget"][1]
    for cap in work * np.linspace(0.7, 1, 12):
        assert both_ways(instance, STRATEGIES[name], max_work=cap)["open"]


def test_a_full_queue_drops_the_same_subproblems(both_ways, monkeypatch):
    monkeypatch.setattr(team, "QUEUE_BYTES", 4 * kept_roots("wide")[0].state.nbytes)
    assert both_ways("wide", Fsb())["counts"][-1] > 0


def test_a_queue_grows_under_the_loop(both_ways, monkeypatch):
    monkeypatch.setattr("rsb.search.driver._FIRST_ROOM", 1)
    assert len(both_ways("wide", STRATEGIES["random"], max_subproblems=30)["open"]) > 8


def test_a_descent_finds_the_same_witness(both_ways, monkeypatch):
    monkeypatch.setattr(NeuronProblem, "decide", lambda *_: False)
    found = both_ways("false", Upb())
    assert (found["verdict"][0], found["share"] > 0) == ("sat", True)


def test_leaves_go_to_python(both_ways, monkeypatch):
    leaves, decide = [], NeuronProblem.decide
    monkeypatch.setattr(NeuronProblem, "decide", lambda *arguments: leaves.append(1) or decide(*arguments))
    assert both_ways("leaves", Upb())["share"] > 0
    assert leaves


@pytest.mark.parametrize("name", ["fsb", "schedule"])
def test_late_attacks_fall_due_after_the_same_moves(both_ways, monkeypatch, name):
    seen = []
    monkeypatch.setattr(late_attacks, "_WORK_BEFORE_THE_FIRST", 5)
    monkeypatch.setattr(late_attacks, "attack", lambda *arguments, **_: seen.append(METER.counts[WORK]))
    both_ways("wide", STRATEGIES[name], max_subproblems=100)
    stepped, looped = np.diff(np.reshape(seen, (2, -1)))
    assert len(stepped) and stepped.tolist() == looped.tolist()


def test_a_subclass_keeps_its_own_choice():
    @dataclass(frozen=True)
    class Own(Fsb):
        def choose(self, subproblem):
            return Upb().choose(subproblem)

    assert searched("wide", Own(), max_subproblems=40) == searched("wide", Upb(), max_subproblems=40)


@pytest.mark.parametrize("instance", ["deep", "box"])
@pytest.mark.parametrize("name", ["fsb", "rsb", "schedule", "learned"])
def test_threads_keep_the_tree_and_the_cap(name, instance, no_attacks):
    def timeless(strategy, cap, threads):
        return replace(run(*loaded(instance), strategy, cap, threads=threads), seconds=0, branching_seconds=0)

    one = timeless(STRATEGIES[name], None, 1)
    assert one.verdict == "unsat"
    assert timeless(STRATEGIES[name], one.subproblems, 3) == timeless(Stepped(STRATEGIES[name]), None, 2) == one
    short = timeless(STRATEGIES[name], one.subproblems - 2, 2)
    assert (short.verdict, short.subproblems) == ("timeout", one.subproblems - 2)


@pytest.mark.parametrize("signal", [engine.SHARE, engine.STOP])
def test_the_loop_stops_at_once_for_another_thread(signal):
    search = Search(kept_roots("wide", before_splits), budget := Budget())
    budget.signal = signal
    for moves in range(1, 6):
        advance([search], Fsb())
        assert search.moves == moves


@pytest.mark.parametrize("name", ["fsb", "schedule", "moves"])
def test_many_searches_at_once_are_as_each_alone(name):
    def started():
        budgets = [Budget() for _ in range(4)]
        names = "deep", "box", "leaves", "false"
        return [Search(new_roots(name), budget) for name, budget in zip(names, budgets, strict=True)], budgets

    (together, budgets), (apart, own_budgets) = started(), started()
    for search in *together, *apart:
        search.pause_at_moves = 150
    while going := [search for search in together if search.moves < 150 and not search.finished]:
        advance(going, STRATEGIES[name])
    for search in apart:
        search.run(STRATEGIES[name], lambda search=search: search.moves < 150)
    assert list(map(left_by, together)) == list(map(left_by, apart))
    assert [(one.work, one.subproblems) for one in budgets] == [(one.work, one.subproblems) for one in own_budgets]


def test_a_search_that_runs_out_leaves_the_others_whole():
    spent = Search(kept_roots("wide"), Budget(max_subproblems=0))
    other, alone = (Search(kept_roots("leaves"), Budget()) for _ in range(2))
    for _ in range(1000):
        with pytest.raises(OutOfTime):
            advance([spent, other], Upb())
        if other.finished:
            break
    alone.run(Upb())
    assert left_by(other) == left_by(alone)


def test_an_unfinished_tightening_resumes_to_the_same_child():
    (root,) = kept_roots("deep")
    move = Tighten(np.append(root.inputs.id, root.neurons.id))
    request, pauses = root.problem.request_for(root, move), 0
    while engine.make(root.node, request, 0, workspace()) == engine.UNFINISHED:
        pauses += 1
        root.probe(Cut())  # which overwrites the workspace
    whole, (resumed,) = root.probe(move), root.problem.children_of(root, move, request)
    assert pauses > 1
    assert (contents(resumed), request.work) == (contents(*whole.children), whole.work)


def halfway():
    search = Search(kept_roots("wide")[0].probe(plain_split(kept_roots("wide")[0])).children[:1])
    advance([search], SLOW_TIGHTENING)
    assert (search.moves, search.request.progress > 0) == (0, True)
    return search


def after_a_move(search, strategy):
    search.pause_at_moves = 1
    search.run(strategy, lambda: not search.moves)
    return left_by(search)


def test_a_search_that_is_halfway_through_a_move_may_go_on_or_be_stepped():
    assert after_a_move(halfway(), SLOW_TIGHTENING) == after_a_move(halfway(), Stepped(SLOW_TIGHTENING))


def test_a_subproblem_that_is_adopted_halfway_does_not_get_the_child_of_another():
    search, (root,) = halfway(), kept_roots("wide")
    search.adopt(other := root.probe(plain_split(root)).children[1])
    assert after_a_move(search, Upb())["open"][1:] == after_a_move(Search([other]), Upb())["open"]


class Allocated(ctypes.Structure):
    _fields_ = (("before", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t), ("unused", ctypes.c_size_t * 2),
                ("used", ctypes.c_size_t), ("after", ctypes.c_size_t * 2))  # fmt: skip


def allocated():
    gc.collect()
    GLIBC.mallinfo2.restype = Allocated
    found = GLIBC.mallinfo2()
    return found.mapped + found.used


def search_and_drop(roots, strategy):
    """It is cut short, probed and shared on the way."""
    search = Search(roots, Budget(max_subproblems=14))
    with suppress(OutOfTime):
        search.run(strategy)
    search.current.probe(Tighten())
    Search([search.give_away()]).step(strategy)


@pytest.mark.skipif(not hasattr(GLIBC, "mallinfo2"), reason="needs glibc's statistics")
@pytest.mark.parametrize(
    ("name", "instance"),
    [("eager", "wide"), ("strong", "wide"), ("moves", "sigmoids"), ("strong", "box"), ("fsb", "leaves")],
)
def test_no_memory_is_lost(name, instance):
    roots, readings, rounds = kept_roots(instance), [], 10
    references = roots[0].problem._frame.references
    for _ in range(4):
        for _ in range(rounds):
            search_and_drop(roots, STRATEGIES[name])
        readings.append(allocated())
    assert roots[0].problem._frame.references == references
    assert np.diff(readings).min() < rounds * ctypes.sizeof(engine.Frame) / 2  # the smallest thing that could be


def test_a_move_that_is_cut_short_leaves_no_node_behind():
    frame = kept_roots("wide")[0].problem._frame
    gc.collect()
    references = frame.references
    halfway()
    assert frame.references == references


@pytest.mark.parametrize("instance", ["wide", "box"])
def test_the_arrays_of_a_subproblem_outlive_its_search_and_its_problem(instance):
    def problems():
        gc.collect()
        return sum(issubclass(type(one), Problem) for one in gc.get_objects())  # isinstance fails on a dead proxy

    before, search = problems(), Search(new_roots(instance), Budget(max_subproblems=12))
    with suppress(OutOfTime):
        search.run(EAGER)
    subproblem = search.current
    if instance == "wide":
        for move in Cut(), Split(0):
            subproblem = min(subproblem.probe(move).children, key=lambda child: child.bound)
    folded = subproblem.folded
    assert folded.error.ctypes.data != subproblem.problem.folded.error.ctypes.data
    arrays = subproblem.state, folded.box, folded.error, folded.kind, *folded.rows, *folded.columns
    copies = list(map(bytes, arrays))
    del search, subproblem, folded
    assert problems() == before
    assert list(map(bytes, arrays)) == copies
