import numpy as np
import pytest

from rsb import InputError, Split
from rsb.compiled import lookaheads_done
from rsb.strategies.features.families import FeatureSettings, describe
from rsb.strategies.heuristics.rules import HEURISTICS, Babsr, Fsb, Polarity, Strong, Upb
from rsb.strategies.names import branching_named
from rsb.strategies.policies.describer import Describer
from rsb.strategies.policies.policy import ActorShape, Policy
from rsb.strategies.policies.set_network import weight_shapes
from tiny import Tiny, box_property, case_of, dual_root, rough_children, run


@pytest.fixture(params=range(4))
def root(request):
    return dual_root(case_of(Tiny.random(request.param, (5, 12, 12, 1)).network(), [1], 5))


def textbook(root):
    """The interval, the coefficient and the bias of each candidate, and their indices."""
    problem, dual = root.problem, root.problem.dual(root)
    index = np.flatnonzero(problem.candidates(root))
    parts = dual.lower, dual.upper, dual.coefficient[problem.folded.inputs :], problem.relaxation.own_bias
    return *(part[index].astype(float) for part in parts), index


def test_polarity_and_upb_follow_their_formulas(root):
    lower, upper, a, _, index = textbook(root)
    intercept = -lower * upper / (upper - lower)
    assert Polarity().choose(root) == index[intercept.argmax()]
    assert Upb().choose(root) == index[(-a.clip(max=0) * intercept).argmax()]


def babsr_scores(root, reduce):
    lower, upper, a, bias, _ = textbook(root)
    slope = upper / (upper - lower)
    sides = getattr(np, reduce)([bias * a * (slope - 1), bias * a * slope], axis=0)
    return np.abs(a.clip(max=0) * -lower * slope + sides)


def shortlist_of(root, by_intercept, by_babsr=0):
    """A candidate with less than a tenth of the largest intercept gets no place by that."""
    intercepts, index = root.candidates.intercept, textbook(root)[-1]
    first = [one for one in np.argsort(-intercepts)[:by_intercept] if intercepts[one] >= 0.1 * intercepts.max()]
    return index[list(dict.fromkeys([*first, *np.argsort(-babsr_scores(root, "max"))[:by_babsr]]))].tolist()


@pytest.mark.parametrize("reduce", ["min", "max"])
def test_babsr_follows_its_formula(root, reduce):
    assert Babsr(reduce).choose(root) == textbook(root)[-1][babsr_scores(root, reduce).argmax()]


@pytest.mark.parametrize("reduce", ["min", "mean", "max"])
def test_fsb_takes_the_best_estimate_of_its_shortlist(root, reduce):
    shortlist = shortlist_of(root, 4, 3)
    bounds = [[child.bound for child in rough_children(root, root.problem.move_of(j))] for j in shortlist]
    values, before = getattr(np, reduce)(bounds, axis=1), lookaheads_done()
    assert values[shortlist.index(Fsb(4, 3, reduce).choose(root))] == pytest.approx(max(values))
    assert lookaheads_done() - before == 2 * len(shortlist)


def test_strong_takes_the_best_product_of_gains(root):
    shortlist = shortlist_of(root, 6)
    bounds = np.array([[child.bound for child in root.probe(root.problem.move_of(j)).children] for j in shortlist])
    gains = np.maximum(bounds.clip(max=0) - root.bound, 1e-3 * root.gap)
    assert Strong(6).choose(root) == shortlist[gains.prod(axis=1).argmax()]


@pytest.mark.parametrize("name", HEURISTICS)
def test_a_rule_repeats_and_leaves_the_subproblem_alone(root, name):
    state, rule = root.state.copy(), branching_named(name.upper())
    assert root.problem.candidates(root)[rule.choose(root)]
    assert rule(root) == Split(root.problem.relaxation.origin[rule.choose(root)])
    assert rule(root) == rule(root)
    np.testing.assert_array_equal(root.state, state)


def test_settings_in_a_name():
    assert branching_named("fsb:by_intercept=3, reduce=min") == Fsb(by_intercept=3, reduce="min")
    for text, cause in ("fbs", "neither a policy"), ("fsb:k=3", "no setting 'k'"), ("fsb:by_intercept=0", "from 1 to"):
        with pytest.raises(InputError, match=cause):
            branching_named(text)


def test_linear_features_do_not_depend_on_the_networks_scale_or_on_kept_rows(monkeypatch):
    monkeypatch.setattr("rsb.search.neuron_problem._ITERATIONS", 1)  # further steps would part the two by rounding

    def described(scale):
        tiny = Tiny.random(1, (5, 12, 12, 1))
        tiny.layers[-1] = tuple(part * np.float32(scale) for part in tiny.layers[-1])
        root = dual_root(case_of(tiny.network(), [1], 5 * scale))
        made, kept = (describe(root, FeatureSettings(family="linear")).features for _ in range(2))
        np.testing.assert_array_equal(made, kept)
        return made

    assert described(1)[:2].std(0).any()
    np.testing.assert_allclose(described(64), described(1), atol=1e-3)


@pytest.fixture(scope="module")
def enumerated():
    tiny = Tiny.random(3, (3, 6, 6, 1))
    return tiny.network(), tiny.least([1])


def test_a_policy_for_inputs_splits_inputs_and_leaves_neurons_to_upb(root, enumerated):
    settings, random = FeatureSettings(family="inputs"), np.random.default_rng(0)
    weights = {name: random.standard_normal(s, np.float32) for name, s in weight_shapes(len(settings.names), 4).items()}
    policy = Policy(weights, ActorShape(width=4, multiply=False), Describer(settings))
    assert policy(root) == Upb()(root)
    network, least = enumerated
    for margin, verdict in (-1e-3, "unsat"), (1e-3, "sat"):
        assert run(network, box_property(network, [1], least + margin), policy, splitting="inputs").verdict == verdict
