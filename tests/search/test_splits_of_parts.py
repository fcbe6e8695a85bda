"""Splits of a part of the input box at chosen points, and of its neurons."""

import numpy as np
import pytest

from rsb.bounds import Effort, Relaxation
from rsb.search import IllegalMove, InputProblem, Optimise, Rules, Search, Split
from tiny import Tiny, box_property, case_of, run

TINY = Tiny.random(0, (2, 10, 10, 1))


def root_of(splitting="auto", goals=1, **keywords):
    case = case_of(TINY.network(), [1], 100, -4, 4, **keywords)
    relaxation = Relaxation(case.network, case.region, Effort(0))
    return InputProblem(case, relaxation, case.region.goals * goals, Rules(splitting, 1)).root()


@pytest.mark.parametrize(("integer", "ends"), [(False, [1.25, 1.25]), (True, [2, 1])])
def test_an_input_is_split_at_a_chosen_point(integer, ends):
    above, below = root_of(integer=integer).probe(Split(1, 1.25)).children
    assert [above.inputs.lower[1], below.inputs.upper[1]] == pytest.approx(ends)
    assert above.depth == below.depth == 1


@pytest.mark.parametrize(("goals", "children"), [(1, 2), (2, 1)])
def test_a_split_of_a_neuron_changes_the_form_and_counts_what_it_makes(goals, children):
    part = root_of(goals=goals).probe(Split(0)).children[0]
    outcome = Search([part]).probe(move := Split(part.neurons.id.item(0)))
    assert (len(outcome.children), outcome.subproblems) == (children, 2 * (children - 1))
    for child in outcome.children:
        assert (child.problem.splits, child.depth, child.goals) == ("neurons", children, goals)
        assert (child.last.move, child.last.earlier) == (move, part.last)
        assert child.inputs.lower == pytest.approx([0, -4], abs=1e-9)


def test_illegal_splits_are_refused():
    root = root_of("inputs")
    for move in Split(root.neurons.id.item(0)), Split(0, 5.0), Split(0, "a"), Split(-1), Split(0.5):
        with pytest.raises(IllegalMove):
            Search([root]).probe(move)
    for move in Split(10_000), Split(root.neurons.id.item(0), 1e9):
        with pytest.raises(IllegalMove):
            Search([root_of()]).probe(move)


@pytest.mark.parametrize("seed", range(4))
def test_random_splits_of_both_kinds_give_the_true_verdict(seed, no_attacks, monkeypatch):
    monkeypatch.setattr("rsb.search.root._suits_input_splitting", lambda _: True)
    tiny, random = Tiny.random(seed, (2, 5, 4, 1)), np.random.default_rng(seed)

    def strategy(subproblem):
        among = subproblem.inputs if subproblem.depth < 4 and random.random() < 0.6 else subproblem.neurons
        if not len(among.id) or random.random() < 0.1:
            return Optimise(1000)
        one = random.integers(len(among.id))
        at = among.lower[one] + random.uniform(0.2, 0.8) * (among.upper[one] - among.lower[one])
        return Split(among.id.item(one), float(at) if random.random() < 0.3 else None)

    network, least = tiny.network(), tiny.least([1])
    for margin, verdict in (1e-5, "unsat"), (-1e-5, "sat"):
        assert run(network, box_property(network, [1], least - margin), strategy).verdict == verdict
