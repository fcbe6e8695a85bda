"""The graph observation, and the fast forms of the GCN against torch-geometric's own pass."""

import numpy as np
import pytest
import torch
from stable_baselines3.common.logger import Logger

from rsb.compiled import work_done
from rsb.instances import load_suite
from rsb.search import Cut, Split
from rsb.strategies.features import OBJECTIVE_FEATURES, FeatureSettings, features_of, graph_of, objective_features
from rsb.strategies.features.graph import adjacency_of
from rsb.strategies.policies import load_policy
from rsb.strategies.policies.describer import Describer
from rsb.strategies.policies.graph_encoder import GraphEncoder, GraphSettings
from rsb.support import InputError
from rsb_agents.networks import Actor, Packed, collate
from rsb_agents.networks.gcn import Gcn
from rsb_agents.settings import PretrainingSettings, preset_settings
from rsb_agents.training.pretraining import pretrain
from rsb_env import BranchingEnv, Graph, RootCache
from rsb_env.observations import Rows

TUNED = preset_settings("paper-tuned")


@pytest.fixture(scope="module", params=["validation", "validation-cnn", "validation-sigmoid"])
def cache(request):
    return RootCache(load_suite(request.param)[:1])


def after_a_split(cache, observation):
    env = BranchingEnv(cache, observation)
    env.reset()
    for action in np.flatnonzero(env.action_masks()):
        if any(env.probe(action).successor_masks):
            split = env.graph().candidates[action]
            return env, env.step(action)[0], split


def test_the_graph_is_the_network(cache):
    env, observation, split = after_a_split(cache, Graph(mask="branched"))
    network, graph, data = cache.instances[0].load()[0], env.graph("branched"), env.graph().to_data()
    affines = *network.layers, network.output
    assert data.num_nodes == observation["node_count"] == network.input_size + sum(len(a.bias) for a in affines)
    assert data.num_edges == 2 * sum(affine.weight.nnz for affine in affines)
    assert data.validate()
    np.testing.assert_array_equal(observation["nodes"].reshape(-1, 4)[: data.num_nodes], graph.nodes)
    assert np.flatnonzero(graph.nodes[:, 3]).tolist() == [split]
    assert sorted(data.candidate_index.tolist()) == np.flatnonzero(data.x[:, 3]).tolist()

    lower, upper, bias, _ = graph.nodes.T
    values = np.where(np.arange(len(bias)) < network.input_size, (lower + upper) / 2, 0)
    centre, first = values[: network.input_size].copy(), network.input_size
    for layer in network.layers:
        own = slice(first, first := first + len(layer.bias))
        z = (graph.connections @ values + bias)[own]
        values[own] = z.clip(0) if layer.activation == "relu" else 1 / (1 + np.exp(-z))
    outputs = (graph.connections @ values + bias)[first:]
    np.testing.assert_allclose(outputs, network.evaluate(centre[None])[0], atol=1e-3)
    assert ((lower[first:] <= outputs) & (outputs <= upper[first:])).all()


@pytest.mark.parametrize(("mask", "edges"), [("unstable", "magnitude"), ("branched", "equal"), ("unstable", "signed")])
def test_the_fast_passes_match_the_library(cache, mask, edges):
    torch.manual_seed(0)
    gcn = Gcn(settings := GraphSettings(mask, edges, width=10)).requires_grad_(False)
    for bias in gcn.first.bias, gcn.second.bias:
        bias.normal_(0, 0.1)
    env, observation, split = after_a_split(cache, Rows(Describer(rows=20, encoder=gcn.freeze())))
    graph = env.graph(mask)
    expected = np.hstack([graph.nodes, gcn.embed(graph.to_data())])
    assert expected[graph.candidates, 4:].any()
    np.testing.assert_allclose(observation["features"].reshape(20, -1), expected[graph.candidates], atol=1e-4)
    np.testing.assert_allclose(observation["previous"], expected[split], atol=1e-4)
    adjacency = adjacency_of(cache.instances[0].load()[0], edges)
    read = adjacency[settings.rows_of(graph.candidates)].toarray()
    rows = gcn.embed_rows(torch.tensor(adjacency @ graph.nodes), torch.tensor(read))
    np.testing.assert_allclose(rows, expected[graph.candidates, 4:], atol=1e-4)


def a_child(cache):
    root = cache.roots(0)[0]
    children = (child for neuron in root.candidates.id for child in root.probe(Split(neuron)).children)
    return next(child for child in children if child.needs_a_move)


def test_the_objectives_features_are_the_shortlists_for_every_candidate(cache):
    child = a_child(cache)
    features, is_candidate = objective_features(child), child.problem.candidates(child).astype(bool)
    assert features[is_candidate].any(axis=1).all()
    assert not features[~is_candidate].any()
    shortlist = features_of(child, FeatureSettings())
    neurons = [child.problem.ids.tolist().index(one) for one in shortlist["id"]]
    columns = dict(zip(OBJECTIVE_FEATURES, features.T / 3, strict=True))
    for name in columns.keys() - {"intercept_to_best", "error_to_best", "coefficient", "near_side"}:
        np.testing.assert_allclose(columns[name][neurons], shortlist[name], atol=1e-4, err_msg=name)
    assert columns["intercept_to_best"][neurons[0]] == columns["error_to_best"].max() == pytest.approx(1)
    agreement = columns["coefficient"][is_candidate] * child.candidates.coefficient
    assert agreement.min() >= 0
    assert agreement.max() > 0


@pytest.mark.parametrize("edges", ["magnitude", "signed"])
def test_the_objective_reaches_the_gcn_as_in_the_library(cache, edges):
    torch.manual_seed(0)
    gcn = Gcn(GraphSettings(edge_weights=edges, width=20, objective=True)).requires_grad_(False)
    child = a_child(cache)
    neurons, graph = np.flatnonzero(child.problem.candidates(child)), graph_of(child)
    data = graph.to_data()
    data.x = torch.nn.functional.pad(data.x, (0, len(OBJECTIVE_FEATURES)))
    data.x[graph.candidates, 4:] = torch.tensor(objective_features(child)[neurons])
    expected = np.hstack([data.x, gcn.embed(data)])[graph.candidates]
    assert expected[:, 16:].any()
    np.testing.assert_allclose(gcn.freeze()(child, neurons), expected, atol=1e-3)


def test_a_subproblem_with_cuts_is_encoded(small_trees):
    root = small_trees.roots(0)[0]
    (cut,) = root.probe(Cut()).children
    assert cut.folded.neurons > root.folded.neurons
    assert objective_features(cut).shape == objective_features(root).shape
    found = Describer(rows=16, encoder=Gcn(TUNED.env.graph).freeze())(cut)
    assert np.isfinite(found.features).all()
    assert found.features[: found.count, 4:16].any(axis=1).all()


@pytest.mark.parametrize("parts", [{}, {"raw": False}, {"gcn": False}])
def test_normalising_scales_the_bounds_and_the_embedding_alone(small_trees, parts):
    torch.manual_seed(0)
    root, plain = small_trees.roots(0)[0], GraphSettings(width=8, objective=True, **parts)
    weights = Gcn(plain).freeze().weights if plain.gcn else {}
    neurons = np.flatnonzero(root.problem.candidates(root))
    expected = GraphEncoder(plain, weights)(root, neurons)
    for part in filter(np.size, (expected[:, : 3 * plain.raw], expected[:, plain.raw_width :])):
        part /= np.sqrt(np.square(part).mean(axis=1, keepdims=True))
    scaled = GraphSettings(width=8, objective=True, normalise=True, **parts)
    np.testing.assert_allclose(GraphEncoder(scaled, weights)(root, neurons), expected, atol=1e-5)


def test_each_change_to_the_encoders_kernels_is_charged(small_trees):
    root, changes, works = small_trees.roots(0)[0], {}, []
    for change in {}, {"objective": True}, {"edge_weights": "signed"}:
        changes |= change
        encoder, before = Gcn(GraphSettings(width=8, **changes)).freeze(), work_done()
        encoder(root, np.arange(4))
        works.append(work_done() - before)
    assert works == sorted(set(works))


def test_a_tuned_policy_from_its_file_scores_as_torch_does(cache, tmp_path):
    torch.manual_seed(0)
    describer = Describer(TUNED.env.features, 16, Gcn(TUNED.env.graph).freeze())
    actor, child = Actor(describer, TUNED.agent).requires_grad_(False), a_child(cache)
    for parameter in actor.parameters():
        parameter.normal_(0, 0.1)
    actor.freeze().save(tmp_path / "policy.safetensors")
    policy, found = load_policy(tmp_path), describer(child)
    expected = actor(collate([Packed(found.features[: found.count], found.omega[: found.count], found.previous)]))
    assert policy.describer.encoder.settings == TUNED.env.graph
    np.testing.assert_allclose(policy.logits(policy.describer(child)), expected[0], atol=1e-4)


def test_the_tuned_gcn_beats_a_constant(small_trees):
    torch.set_num_threads(1)
    settings = PretrainingSettings(64, 3, 2, 0.003, "ranking")
    _, fit = pretrain(TUNED.env.graph, settings, small_trees, small_trees, 0, Logger(None, []), lambda: None)
    assert fit.error < fit.error_of_the_mean
    assert fit.rank_correlation > 0.6


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (GraphSettings, "objective"),
        (GraphSettings, "normalise"),
        (GraphSettings, "edge_weights"),
        (PretrainingSettings, "loss"),
    ],
)
def test_an_unknown_value_is_refused(kind, name):
    with pytest.raises(InputError, match=name):
        kind(**{name: "other"})
