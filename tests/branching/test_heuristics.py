import numpy as np
import pytest

from rsb_env import InputError
from rsb_env.branching._heuristics import HEURISTICS, Babsr, Fsb, Polarity, Strong, Upb
from rsb_env.branching._names import branching_named
from rsb_env.verifier._neuron_problem import NeuronProblem
from rsb_env.verifier._relaxation import Effort, Relaxation
from tiny import Tiny, case_of


@pytest.fixture(params=range(4))
def root(request):
    case = case_of(Tiny.random(request.param, (5, 12, 12, 1)).network(), [1], 5)
    return NeuronProblem(case, Relaxation(case.network, case.region, Effort(0)), case.region.goals[0]).root()


def textbook(root):
    """The interval, the coefficient and the bias of each candidate, and their indices."""
    problem, dual = root.problem, root.problem.dual(root)
    index = np.flatnonzero(problem.candidates(root))
    parts = dual.lower, dual.upper, dual.coefficient[problem.folded.inputs :], problem.relaxation.own_bias
    return *(part[index].astype(float) for part in parts), index


def test_polarity_and_upb_follow_their_formulas(root):
    lower, upper, a, _, index = textbook(root)
    intercept = -lower * upper / (upper - lower)
    assert Polarity()(root) == index[intercept.argmax()]
    assert Upb()(root) == index[(-a.clip(max=0) * intercept).argmax()]


@pytest.mark.parametrize("reduce", ["min", "max"])
def test_babsr_follows_its_formula(root, reduce):
    lower, upper, a, bias, index = textbook(root)
    slope = upper / (upper - lower)
    sides = getattr(np, reduce)([bias * a * (slope - 1), bias * a * slope], axis=0)
    assert Babsr(reduce)(root) == index[np.abs(a.clip(max=0) * -lower * slope + sides).argmax()]


@pytest.mark.parametrize("reduce", ["min", "mean", "max"])
def test_fsb_takes_the_best_estimate_of_its_shortlist(root, reduce):
    shortlist = root.problem.shortlist(root, 4, 3).tolist()
    values = [getattr(np, reduce)([child.bound for child in root.problem.split(root, j, 0)]) for j in shortlist]
    assert values[shortlist.index(Fsb(4, 3, reduce)(root))] == pytest.approx(max(values))
    assert root.lookaheads == 2 * len(shortlist)


def test_strong_takes_the_best_product_of_gains(root):
    shortlist = root.problem.shortlist(root, 6).tolist()
    gains = [
        [max(min(child.bound, 0) - root.bound, -1e-3 * root.bound) for child in root.problem.split(root, j)]
        for j in shortlist
    ]
    assert Strong(6)(root) == shortlist[np.prod(gains, axis=1).argmax()]


@pytest.mark.parametrize("name", HEURISTICS)
def test_a_rule_repeats_and_leaves_the_subproblem_alone(root, name):
    state, rule = root.state.copy(), branching_named(name.upper())
    assert root.problem.candidates(root)[rule(root)]
    assert rule(root) == rule(root)
    np.testing.assert_array_equal(root.state, state)


def test_settings_in_a_name():
    assert branching_named("fsb:by_intercept=3, reduce=min") == Fsb(by_intercept=3, reduce="min")
    for text, cause in ("fbs", "neither a policy"), ("fsb:k=3", "no setting 'k'"), ("fsb:by_intercept=0", "from 1 to"):
        with pytest.raises(InputError, match=cause):
            branching_named(text)
