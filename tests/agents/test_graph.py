"""The graph observation, and the fast forms of the GCN against torch-geometric's own pass."""

import numpy as np
import pytest
import torch

from rsb.instances import load_suite
from rsb.strategies.features.graph import adjacency_of
from rsb.strategies.policies.describer import Describer
from rsb.strategies.policies.graph_encoder import GraphSettings
from rsb_agents.networks.gcn import Gcn
from rsb_env.environment import BranchingEnv, Graph, RootCache
from rsb_env.observations import Rows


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


@pytest.mark.parametrize(("mask", "edges"), [("unstable", "magnitude"), ("branched", "equal")])
def test_the_fast_passes_match_the_library(cache, mask, edges):
    torch.manual_seed(0)
    gcn = Gcn(GraphSettings(mask, edges, width=10)).requires_grad_(False)
    for bias in gcn.first.bias, gcn.second.bias:
        bias.normal_(0, 0.1)
    env, observation, split = after_a_split(cache, Rows(Describer(rows=20, encoder=gcn.freeze())))
    graph = env.graph(mask)
    expected = np.hstack([graph.nodes, gcn.embed(graph.to_data())])
    assert expected[graph.candidates, 4:].any()
    np.testing.assert_allclose(observation["features"].reshape(20, -1), expected[graph.candidates], atol=1e-4)
    np.testing.assert_allclose(observation["previous"], expected[split], atol=1e-4)
    adjacency = adjacency_of(cache.instances[0].load()[0], edges)
    rows = gcn.embed_rows(torch.tensor(adjacency @ graph.nodes), torch.tensor(adjacency[graph.candidates].toarray()))
    np.testing.assert_allclose(rows, expected[graph.candidates, 4:], atol=1e-4)
