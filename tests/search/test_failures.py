"""The ways in which verifiers have failed their users."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from onnx_graphs import Graph
from rsb import IllegalMove, InputError, Split, verify_box
from rsb.attack.levels import attack
from rsb.bounds.kernel import view
from rsb.bounds.relaxation import Effort, Relaxation
from rsb.compiled import workspace
from rsb.formats.onnx.reader import read_network
from rsb.instances import load_suite
from rsb.search import engine, plain_split
from rsb.search.budget import Budget
from rsb.search.driver import Search
from rsb.search.exact import contradictory
from rsb.search.run import Verification
from rsb.strategies.heuristics.rules import Fsb, Upb
from rsb.support.deadline import NEVER, Deadline, OutOfTime
from tiny import ABSOLUTE, Tiny, box_property, case_of, dual_root, run

IDENTITY = Tiny.of(([[1]], [0]))


@pytest.fixture(scope="module")
def hard():
    """A true property that needs some hundreds of subproblems."""
    for instance in load_suite("validation"):
        loaded = instance.load()
        result = run(*loaded, Fsb(), 1000)
        if result.verdict == "unsat" and result.subproblems > 200:
            return loaded


def open_root():
    return dual_root(case_of(Tiny.random(0, (3, 12, 12, 1)).network(), [1], 10), splitting="neurons")


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
@pytest.mark.parametrize("field", ["beta", "low_slope", "high_shift", "multiplier", "coefficient", "weight", "z"])
def test_a_corrupt_float32_state_never_closes_a_false_subproblem(field, value):
    root = open_root()
    node = root.problem.copy_of(root)
    getattr(view(root.folded, node.state), field)[:] = value
    children = root.problem.subproblem(node).probe(plain_split(root)).children
    assert all(np.isfinite(child.bound) for child in children)
    assert not all(child.closed for child in children)


@pytest.mark.parametrize("splitting", ["neurons", "inputs"])
@pytest.mark.parametrize("reach", [1e20, 1e38, 1e300])
def test_overflow_is_never_unsat(reach, splitting, no_attacks):
    network = Tiny.random(0, (2, 8, 8, 1)).network()
    prop = box_property(network, [1], network.evaluate(np.zeros((1, 2)))[0, 0] + 1, -reach, reach)
    assert run(network, prop, Fsb(), 200, splitting=splitting).verdict != "unsat"


def test_weights_that_are_not_finite_are_refused():
    with pytest.raises(InputError, match="finite"):
        verify_box(Tiny.of(([[np.nan]], [0])).model(), 0, 1, [([1], 0)])


@pytest.mark.parametrize("threads", [1, 2])
def test_an_exception_in_a_rule_is_not_swallowed(hard, threads):
    def broken(subproblem):
        if subproblem.depth == 3:
            raise ZeroDivisionError
        return Upb()(subproblem)

    with pytest.raises(ZeroDivisionError):
        run(*hard, broken, threads=threads)


@pytest.mark.parametrize("choice", [-1, 10**6, 15])
def test_compiled_code_cannot_split_what_is_no_candidate(choice):
    root = open_root()
    request = engine.Request(kind=engine.SPLIT, variable=root.folded.inputs + choice, at=np.nan)
    assert (engine.make(root.node, request, engine.SLICE, workspace()), request.count) == (engine.ILLEGAL, 0)


def test_a_strategy_cannot_split_what_is_no_candidate():
    root = open_root()
    for candidate in {-1, 10**6, *range(3, 3 + 12 + 12 + 1)} - set(root.candidates.id.tolist()):
        with pytest.raises(IllegalMove, match="no candidate"):
            Search([root]).step(lambda _, candidate=candidate: Split(candidate))
    with pytest.raises(IllegalMove, match="only neurons"):
        Search([root]).step(lambda _: Split(0))


def test_threads_build_the_same_tree(hard):
    assert run(*hard, Fsb(), threads=3).subproblems == run(*hard, Fsb()).subproblems


def test_the_cap_on_subproblems_is_exact(hard):
    needed = run(*hard, Fsb()).subproblems
    assert run(*hard, Fsb(), needed).verdict == "unsat"
    short = run(*hard, Fsb(), needed - 1)
    assert (short.verdict, short.subproblems) == ("timeout", needed - 2)


def test_a_shared_root_is_charged_to_each_run(hard, monkeypatch):
    verification = Verification(*hard, share_roots=True)
    first = verification.run(Fsb(), Deadline())
    ((case, root),) = verification._roots.items()
    verification._roots[case] = root._replace(seconds=1000.0)
    monkeypatch.delattr("rsb.search.run.roots_of")
    second = verification.run(Fsb(), Deadline())
    assert (second.verdict, second.subproblems, second.lookaheads) == ("unsat", first.subproblems, first.lookaheads)
    assert (second.work, second.root_work) == (first.work, first.root_work)
    assert second.seconds > 1000
    assert verification.run(Fsb(), Deadline(999)).verdict == "timeout"


def test_each_phase_heeds_a_deadline_that_has_passed():
    root, passed = open_root(), Deadline(-1)
    case = root.problem.case
    for phase in (
        lambda: read_network(ABSOLUTE.model(), passed),
        lambda: attack(case, case.region.goals, 1, passed),
        lambda: Relaxation(case.network, case.region, Effort(0), deadline=passed),
        lambda: root.problem.decide(root, Budget(passed)),
    ):
        with pytest.raises(OutOfTime):
            phase()


def test_a_full_queue_gives_unknown():
    root = open_root()
    search = Search([root], queue_bytes=2 * root.state.nbytes)
    for _ in range(5):
        search.step(Upb())
        assert search.waiting <= 3
        search.witness = None
    assert search.undecided
    while search.waiting:
        search.give_away()
    assert search.verdict == "unknown"


def test_a_witness_is_rounded_into_the_box():
    network = IDENTITY.network()
    assert float(np.float32(0.1)) > 0.1
    assert run(network, box_property(network, [-1], -0.09999999, 0, 0.1), Fsb()).verdict == "sat"
    # Only 0.1 itself would do, which float32 cannot hold.
    assert run(network, box_property(network, [-1], -0.1, 0, 0.1), Fsb()).verdict == "unknown"


def test_an_interval_with_no_float32_takes_the_nearest():
    assert verify_box(IDENTITY.model(), 0.1, 0.1, [([1], 1)]).witness.inputs == np.float32(0.1)


def test_a_point_that_does_not_replay_is_no_witness():
    network = replace(IDENTITY.network(), replay=lambda inputs: inputs + 10)
    assert run(network, box_property(network, [1], 0), Fsb()).verdict == "unknown"


def test_a_softmax_head_is_compared_with_a_constant_after_the_softmax():
    graph = Graph((1, 2))
    graph.Softmax(graph.Gemm("x", np.eye(2, dtype=np.float32)))
    assert verify_box(graph.model(), [0, 2], [1, 3], [([-1, 1], 0)]).verdict == "unsat"
    assert verify_box(graph.model(), 0, 1, [([1, 0], 0.26)]).verdict == "unsat"  # the least is sigmoid(-1) = 0.269
    assert verify_box(graph.model(), 0, 1, [([1, 0], 0.28)]).witness.outputs[0] <= 0.28


@pytest.mark.parametrize(
    ("rows", "strict", "expected"),
    [
        ([[1, -1], [-1, 1]], [False, False], False),
        ([[1, -1], [-1, 1]], [False, True], True),
        ([[3, -1], [-3, 1 + Fraction(1, 10**40)]], [False, False], True),
        ([[1, 1, 0], [-1, 0, 0], [0, -1, 0]], [True, False, False], True),
        ([[1, 1, 0], [-1, 0, 0], [0, 1, 0]], [True, True, True], False),
    ],
)
def test_exact_contradictions(rows, strict, expected):
    assert contradictory(np.frompyfunc(Fraction, 1, 1)(rows), np.array(strict), NEVER) is expected


def test_rounding_does_not_make_a_witness():
    assert verify_box(Tiny.of((np.eye(2), [0, 0])).model(), [1, 2.0**-70], [2, 1], [([1, 1], 1)]).verdict == "unsat"


def test_a_witness_is_finite():
    graph = Graph((1, 1))
    graph.Sigmoid("x")
    assert verify_box(graph.model(), 1e39, 2e39, [([-1], -0.5)]).verdict == "unknown"


def test_underflow_does_not_make_a_neuron_dead():
    graph = Graph((1, 1), dtype=np.float64)
    graph.Relu(graph.Mul("x", [1e-200]))
    network = read_network(graph.model())
    assert run(network, box_property(network, [-1], 0, 0, 1e-200, strict=True), Fsb()).verdict != "unsat"
