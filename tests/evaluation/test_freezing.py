import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.wrappers import FlattenObservation
from torch import nn

from rsb import InputError
from rsb.compiled import work_done
from rsb.strategies.policies import load_policy, made_up_description
from rsb_agents import collate, evaluate, freeze_module, pack
from rsb_env import BranchingEnv, GraphWithEdges

ROOT = Path(__file__).parents[2]
GRAPH_INPUTS = ("features", "nodes", "edge_index", "edge_weight", "candidates")


@pytest.fixture(scope="module")
def graph_network(small_trees, tmp_path_factory):
    """The example's network after a few updates, its observation and its policy file."""
    example, path = runpy.run_path(str(ROOT / "examples/graph_network.py")), tmp_path_factory.mktemp("graph") / "policy"
    network = example["train"](small_trees, 8)
    freeze_module(network, example["OBSERVATION"], path=path)
    return network, example["OBSERVATION"], path


def scores_of(network, observations):
    batch = collate([pack(observation) for observation in observations])
    return network(*(batch[name] for name in GRAPH_INPUTS)).masked_fill(batch["mask"] == 0, -np.inf)


def test_a_plain_module_becomes_a_policy_file_in_one_call(small_trees, tmp_path):
    torch.manual_seed(0)
    module, env = nn.Sequential(nn.Linear(24, 8), nn.Tanh(), nn.Dropout(), nn.Linear(8, 1)), BranchingEnv(small_trees)
    freeze_module(module, env, path=tmp_path / "policy.safetensors")
    assert module.training
    policy, (observation, _) = pickle.loads(pickle.dumps(load_policy(tmp_path))), env.reset(seed=0)  # as for a worker
    for _ in range(8):
        best = module.eval()(torch.tensor(pack(observation).features)).argmax().item()
        assert env.action_of(policy) == best
        observation, *_ = env.step(best)


def test_the_edges_are_the_networks_weights_and_the_candidates_its_ids(small_trees):
    env = BranchingEnv(small_trees, "edges")
    observation, _ = env.reset(seed=0)
    whole, (nodes, weights, links) = env.graph(), observation["graph"]
    assert len(links) == whole.connections.nnz
    np.testing.assert_array_equal(whole.connections[links[:, 1], links[:, 0]], weights[:, 0])
    np.testing.assert_array_equal(nodes, whole.nodes)
    np.testing.assert_array_equal(observation["candidates"][observation["mask"] > 0], whole.candidates)
    fewer = BranchingEnv(small_trees, GraphWithEdges(edges="unstable")).reset(seed=0)[0]["graph"].edge_links
    assert set(whole.candidates) <= set(fewer.ravel())
    assert set(map(tuple, fewer.tolist())) < set(map(tuple, links.tolist()))


def test_a_batch_of_graphs_scores_as_each_alone_and_shares_equal_edges(small_trees, graph_network):
    network, observer, _ = graph_network
    env = BranchingEnv(small_trees, observer)
    observations = [env.reset(options={"instance": index})[0] for index in range(3)] + [env.step(0)[0]]
    alone = torch.cat([scores_of(network, [observation]) for observation in observations])
    torch.testing.assert_close(scores_of(network, observations), alone)
    first, _, root, child = (pack(observation).graph for observation in observations)
    assert root.links is child.links is not first.links


def test_a_frozen_graph_network_searches_as_torch_does_and_pays_for_its_edges(
    small_trees, graph_network, tmp_path, monkeypatch
):
    monkeypatch.setattr("rsb_agents.evaluation.report.write_report", lambda *arguments: None)
    network, observer, path = graph_network
    agents = {"file": path, "torch": lambda observation: scores_of(network, [observation]).argmax()}
    budget = {"suites": small_trees.instances[:1], "max_subproblems": 20}
    file, in_torch, fsb = evaluate(agents, observation=observer, out=tmp_path, **budget).rows
    assert (file.error, fsb.method) == ("", "fsb")
    assert (file.subproblems, file.lookaheads) == (in_torch.subproblems, in_torch.lookaheads)
    env, policy = BranchingEnv(small_trees, observer), load_policy(path)
    for index in range(3):
        scores = scores_of(network, [env.reset(options={"instance": index})[0]])[0].detach()
        description, before = policy.describer(env.current), work_done()
        np.testing.assert_allclose(policy.logits(description), scores, atol=1e-4)
        assert work_done() - before > 8 * len(description.graph.links)  # each message has 8 numbers


def test_a_policy_of_format_2_still_gives_its_scores():
    policy = load_policy(ROOT / "tests/samples/policy-2-edges.safetensors")
    env = BranchingEnv("validation", GraphWithEdges(edges="unstable"))
    assert policy.describer.edges == env.observer.describer.edges
    scores = policy.logits(made_up_description(12, 24, True, seed=5))
    np.testing.assert_allclose(scores, json.loads((ROOT / "tests/samples/policy-2-scores.json").read_text()), atol=1e-5)


class WantsEdges(nn.Module):
    def forward(self, x, edge_index):
        return x


class Branches(nn.Module):
    def forward(self, features):
        return features[..., 0] if features.sum() > 0 else features[..., 1]


@pytest.mark.parametrize(
    ("module", "observation", "cause"),
    [
        (len, "shortlist", "only a torch module"),
        (nn.Linear(24, 2), "shortlist", "must give the shape"),
        (nn.Linear(7, 1), "shortlist", "Linear: RuntimeError"),
        (nn.Linear(24, 1), "graph", "a row for each candidate"),
        (nn.Linear(24, 1), FlattenObservation(BranchingEnv([])), "FlattenObservation"),
        (WantsEdges(), "shortlist", "only the observation edges"),
        (WantsEdges(), "edges", "but not x"),
        (Branches(), "shortlist", "torch cannot export"),
    ],
)
def test_what_cannot_be_frozen_gets_one_line_and_no_file(tmp_path, module, observation, cause):
    with pytest.raises(InputError, match=cause) as caught:
        freeze_module(module, observation, path=tmp_path / "policy")
    assert "\n" not in str(caught.value)
    assert not list(tmp_path.iterdir())
