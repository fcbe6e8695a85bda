"""Strategies as a user writes them, and the work that they are charged."""

import json
from copy import deepcopy
from dataclasses import FrozenInstanceError

import numpy as np
import pytest

import rsb
from rsb.cli import main
from rsb.instances import BoxInstance
from rsb.search import plain_split
from rsb.search.engine import MOST_IDLE_MOVES
from rsb_env import BranchingEnv
from tiny import Tiny, case_of, dual_root, specification

each_splitting = pytest.mark.parametrize("splitting", ["neurons", "inputs"])
NETWORK = Tiny.random(3, (4, 16, 16, 1))
MODEL = NETWORK.model()


def least_sampled(tiny, activation, count=100_000):
    values = np.random.default_rng(0).uniform(-1.2, 1.2, (count, tiny.inputs)).clip(-1, 1)
    for index, (weight, bias) in enumerate(tiny.layers):
        values = (activation(values) if index else values) @ weight.T + bias
    return values.min()


LIMIT = least_sampled(NETWORK, lambda z: z.clip(0)) - 0.05  # it holds, and takes a search to prove


def verify(splitting="neurons", **options):
    return rsb.verify_box(MODEL, -1, 1, [([1], LIMIT)], splitting=splitting, **{"max_subproblems": 20_000} | options)


def counts(result):
    return result.verdict, result.subproblems, result.lookaheads, result.work, result.root_work


def best(subproblem):
    candidates = subproblem.candidates
    return candidates.id[candidates.intercept.argmax()]


def split_best(subproblem):
    return rsb.Split(best(subproblem))


@pytest.fixture(scope="module", params=["neurons", "inputs"])
def root(request):
    seen = []
    verify(request.param, strategy=lambda node: seen.append(node) or split_best(node), max_subproblems=2)
    return seen[0]


@pytest.fixture
def command(tmp_path):
    (tmp_path / "p.vnnlib").write_text(specification(4, 1, f"(<= Y_0 {LIMIT})"))
    return ["verify", str(NETWORK.save(tmp_path / "n.onnx")), str(tmp_path / "p.vnnlib"), "--splitting", "neurons"]


@each_splitting
def test_a_function_is_a_strategy_or_a_branching_rule(splitting):
    """Only a branching rule gets an opening."""
    by_id, by_split, built_in = (verify(splitting, branching=rule) for rule in (best, split_best, "upb"))
    assert (by_id.verdict, by_id.subproblems >= 10) == ("unsat", True)
    assert counts(by_id) == counts(by_split)
    assert (by_id.subproblems, by_id.root_work) == (built_in.subproblems, built_in.root_work)
    free, plain = (verify(splitting, strategy=strategy) for strategy in (split_best, plain_split))
    assert (free.verdict, free.subproblems, free.root_work) == ("unsat", plain.subproblems, plain.root_work)
    assert free.root_work < by_id.root_work


@each_splitting
@pytest.mark.parametrize("name", ["fsb", "rsb"])
def test_a_rule_gives_one_tree_as_a_strategy_and_as_a_branching_rule(splitting, name):
    assert counts(verify(splitting, branching=name)) == counts(verify(splitting, strategy=name))


@each_splitting
def test_a_branching_rule_may_probe_any_move(splitting):
    def rule(node):
        for move in rsb.Tighten(), rsb.Cut(), rsb.Propagate(), rsb.Optimise():
            node.probe(move)
        return best(node)

    probing, plain = (verify(splitting, branching=one, max_subproblems=6) for one in (rule, best))
    assert (probing.subproblems, probing.lookaheads, plain.lookaheads) == (6, 3 * 4, 0)


def test_a_strategy_and_a_branching_rule_are_refused_together(command, capsys):
    with pytest.raises(rsb.InputError, match="not both"):
        verify(strategy=split_best, branching="fsb")
    with pytest.raises(SystemExit, match="2"):
        main([*command, "--strategy", "fsb", "--branching", "fsb"])
    (line,) = capsys.readouterr().err.splitlines()
    assert "not allowed with" in line


ILLEGAL = {
    "nothing": lambda node: None,
    "a verdict": lambda node: "unsat",
    "a bare id": best,
    "a class": lambda node: rsb.Split,
    "a negative id": lambda node: rsb.Split(-1),
    "a huge id": lambda node: rsb.Split(10**30),
    "a float": lambda node: rsb.Split(float(best(node))),
    "a boolean": lambda node: rsb.Split(True),
    "a list": lambda node: rsb.Split([best(node)]),
    "the other kind": lambda node: rsb.Split(0 if best(node) >= 4 else 4),
    "no iterations": lambda node: rsb.Optimise(0),
    "endless iterations": lambda node: rsb.Optimise(10**9),
    "a probe of no move": lambda node: node.probe(3),
}


@each_splitting
@pytest.mark.parametrize("kind", ILLEGAL)
def test_an_illegal_move_is_an_error(splitting, kind):
    with pytest.raises(rsb.IllegalMove, match=r"^.+$"):
        verify(splitting, strategy=ILLEGAL[kind])


@pytest.mark.parametrize("threads", [1, 2])
def test_a_relu_is_not_split_twice(threads):
    chosen = {}
    with pytest.raises(rsb.IllegalMove, match="no candidate"):
        verify(branching=lambda node: chosen.setdefault("first", best(node)), threads=threads)


def test_a_branching_rule_may_only_split():
    with pytest.raises(rsb.IllegalMove, match="a branching rule must return"):
        verify(branching=lambda node: rsb.Optimise())


def test_an_illegal_move_in_the_command_is_one_line_and_no_verdict(command, tmp_path, capsys):
    (tmp_path / "mine.py").write_text("def bad(node):\n    return 'unsat'\n")
    assert main([*command, "--strategy", f"{tmp_path}/mine.py:bad", "--result", str(tmp_path / "result")]) == 1
    out, error = capsys.readouterr()
    assert (out, error.count("\n"), (tmp_path / "result").read_text().strip()) == ("", 1, "error")
    assert "must return a move" in error


def test_a_subproblem_cannot_be_changed(root):
    state, lower = root.state.copy(), root.candidates.lower.copy()
    outcomes = [root.probe(move) for move in (split_best(root), rsb.Optimise())]
    for node in root, *outcomes[0].children, *outcomes[1].children:
        with pytest.raises(FrozenInstanceError):
            node.bound = 1.0
        with pytest.raises(ValueError, match="read-only"):
            node.state[0] = 0
    for array in *vars(root.candidates).values(), *rsb.features_of(root).values(), rsb.graph_of(root).nodes:
        if isinstance(array, np.ndarray):
            array[:] = 7
    assert deepcopy(outcomes[0]).children == outcomes[0].children
    assert root.state.tobytes() == state.tobytes()
    assert (root.candidates.lower == lower).all()
    assert len(set(root.candidates.id)) == len(lower) > 1


def test_named_arrays_features_and_the_graph_agree(root):
    candidates, features, graph = root.candidates, rsb.features_of(root), rsb.graph_of(root)
    assert {array.shape for array in vars(candidates).values() if np.ndim(array)} == {candidates.id.shape}
    assert (candidates.layer_index == (candidates.id - 4) // 16).all()
    assert ((candidates.id < 4) == (root.problem.splits == "inputs")).all()
    assert (candidates.gap, candidates.depth) == (-root.bound, 0)
    assert (graph.candidates == candidates.id).all()
    assert graph.connections.shape == (37, 37)
    ends = np.column_stack([candidates.lower, candidates.upper])
    np.testing.assert_allclose(graph.nodes[candidates.id, :2], ends, rtol=1e-5)
    assert set() < set(features["id"]) <= set(candidates.id)
    assert {array.shape for array in features.values()} == {features["id"].shape}
    assert np.isfinite(list(features.values())).all()
    assert ("blame" if root.problem.splits == "inputs" else "omega") in features


def test_the_first_child_has_the_upper_part(root):
    chosen = best(root)
    above, below = (rsb.graph_of(child).nodes[chosen] for child in root.probe(rsb.Split(chosen)).children)
    assert (above[0], below[1]) == pytest.approx((0, 0), abs=1e-5)


@pytest.mark.parametrize("activation", ["Relu", "Sigmoid"])
def test_a_rebound_on_named_neurons_narrows_those_alone(activation):
    def widths(subproblem):
        return np.diff(np.vstack(subproblem.problem.relaxation.intervals))[:, 0]

    root = dual_root(case_of(Tiny.random(3, (4, 16, 16, 16, 1), activation).network(), [1], 10, -2, 2))
    named = root.neurons.id[root.neurons.layer_index == 2][::2]
    whole, some, none = (root.probe(rsb.Rebound(2, 10, ids)) for ids in (None, named, []))
    for outcome, narrowed in (some, named), (none, []):
        assert set(4 + np.flatnonzero(widths(*outcome.children) < (1 - 1e-6) * widths(root))) == set(narrowed)
    assert (widths(*whole.children) < (1 - 1e-6) * widths(root)).sum() > 2 * len(named)
    assert none.work < some.work < whole.work


@each_splitting
def test_a_strategy_that_only_optimises_ends(splitting):
    idle = []
    result = verify(splitting, strategy=lambda node: idle.append(node.idle) or rsb.Optimise(1), max_subproblems=4)
    assert (result.verdict, result.subproblems, max(idle)) == ("timeout", 4, MOST_IDLE_MOVES - 1)


@each_splitting
def test_a_probe_is_charged(splitting):
    probes = []
    plain = verify(splitting, strategy=split_best)
    probing = verify(splitting, strategy=lambda node: probes.append(node.probe(split_best(node))) or probes[-1].move)
    assert probing.lookaheads == probing.subproblems == plain.subproblems
    assert probing.work - plain.work == sum(outcome.work for outcome in probes) > 0


@each_splitting
@pytest.mark.parametrize("rule", ["fsb", "strong", "rsb"])
def test_work_repeats_exactly_on_any_number_of_threads(splitting, rule):
    first, again, shared = (verify(splitting, branching=rule, threads=threads) for threads in (1, 1, 2))
    assert (first.verdict, first.work > 0, first.root_work > 0) == ("unsat", True, True)
    assert counts(first) == counts(again) == counts(shared)


@each_splitting
def test_a_cap_on_work(splitting):
    whole = verify(splitting, branching="fsb")
    half = verify(splitting, branching="fsb", max_work=whole.work / 2)
    assert (half.verdict, half.root_work) == ("timeout", whole.root_work)
    assert whole.work / 2 <= half.work < whole.work
    assert counts(verify(splitting, branching="fsb", max_work=whole.work)) == counts(whole)


@pytest.mark.parametrize("cap", [-1, float("nan"), "1e9"])
def test_a_bad_cap_on_work(cap):
    with pytest.raises(rsb.InputError, match="max_work"):
        verify(max_work=cap)


def test_nested_searches_count_towards_both_caps():
    """With so few neurons a part of the box is not halved, but handed to a search of its own."""
    tiny = Tiny.of(([[1, 1], [2, 2]], [0, 0]), ([[2, -1]], [0]))  # zero everywhere
    unsafe = [([1], -0.01 * goal) for goal in range(1, 13)]

    def never_asked(subproblem):
        raise AssertionError("the outer search made a move")

    def run(**caps):
        options = {"splitting": "inputs", "branching": never_asked, "timeout": 20}
        return rsb.verify_box(tiny.model(), -1, 1, unsafe, **options, **caps)

    few = run(max_subproblems=20)
    cheap = run(max_work=few.work / 2)
    assert (few.verdict, few.subproblems, cheap.verdict) == ("timeout", 20, "timeout")
    assert 0 < few.work / 2 <= cheap.work < few.work


def test_work_in_the_command(command, capsys):
    assert main([*command, "--strategy", "fsb", "--max-work", "1e6", "--json"]) == 0
    printed, result = json.loads(capsys.readouterr().out), verify(strategy="fsb", max_work=1e6)
    assert (printed["verdict"], printed["work"], printed["root_work"]) == ("timeout", result.work, result.root_work)


def episode(reward):
    env, steps = BranchingEnv([BoxInstance(MODEL, -1, 1, [([1], LIMIT)])], reward=reward), []
    env.reset(seed=0)
    while not (steps and steps[-1][2]):
        steps.append(env.step(0))
    return [step[1] for step in steps], [step[4] for step in steps]


def test_work_in_the_environment():
    rewards, infos = episode(lambda split: -split.work)
    assert max(rewards) < 0
    assert [info["work"] for info in infos] == (-np.cumsum(rewards)).tolist()
    rewards, again = episode(lambda split: split.root_work)
    assert {*rewards, *(info["root_work"] for info in infos + again)} == {rewards[0]} != {0}
