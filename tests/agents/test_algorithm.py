import math

import numpy as np
import pytest
import torch
from gymnasium.wrappers import TransformReward
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv

from rsb import InputError
from rsb.strategies.features.families import Description
from rsb.strategies.policies.describer import Describer
from rsb.strategies.policies.graph_encoder import GraphEncoder, GraphSettings
from rsb.strategies.policies.policy import load_policy
from rsb_agents import AgentSettings, DualSuccessorSAC, ValidationSettings
from rsb_agents.algorithms.replay import Batch
from rsb_agents.networks import SetCritics
from rsb_agents.networks.batch import Packed, collate
from rsb_agents.networks.gcn import Gcn
from rsb_agents.training.validation import Validation
from rsb_env import REWARDS, BranchingEnv
from rsb_env.observations import Rows


def graph_rows(**changes):
    settings = GraphSettings(width=8, **changes)
    return Rows(Describer(rows=16, encoder=Gcn(settings).freeze() if settings.gcn else GraphEncoder(settings, {})))


def make_agent(cache, observation="shortlist", reward="subproblems", seed=0, **changes):
    torch.set_num_threads(1)
    settings = AgentSettings(**{"warm_up": 16, "batch_size": 16, "width": 8} | changes)
    return DualSuccessorSAC(BranchingEnv(cache, observation, reward, 16, dive=True), settings, seed)


def random_states(random, counts, width):
    def draw(*shape):
        return random.standard_normal(shape, np.float32)

    return [Packed(draw(count, width), np.exp(draw(count)), draw(width) * (count % 2)) for count in counts]


def shuffled(agent):
    with torch.no_grad():
        for parameter in agent.policy.parameters():
            parameter.normal_(0, 0.3)
    return agent


SOFT = {"backup": "expected", "entropy": 2}


def log_size(cost):
    return -math.log1p(cost)


@pytest.mark.parametrize(
    ("changes", "q", "expected"),
    [
        # The root's children cost 4 and 2 more subproblems; the first has one child that costs 2; a last split costs 2.
        ({}, [log_size(4), log_size(2), log_size(2)], [log_size(8), log_size(4), log_size(2)]),
        ({"target": "linear", "return_scale": 1, "discount": 0.5}, [-4, -2, -2], [-5, -3, -2]),
        ({"target": "linear", "return_scale": 2, "successors": "sampled"}, [-4, -2, -2], [-13, -5, -1]),
        ({"target": "linear", "return_scale": 1, "successor_masks": "termination"}, [-4, -2, -2], [-2, -2, -2]),
        # The actor's odds are 3 to 1, and its second action is worse by 1.
        ({"target": "linear", "return_scale": 1, "backup": "expected"}, [-4, -2, -2], [-8.5, -4.25, -2]),
        # Those odds have an entropy of 0.562335.
        ({"target": "linear", "return_scale": 1, **SOFT}, [-4, -2, -2], [-6.25066, -3.12533, -2]),
        (SOFT, [log_size(one) + 0.25 for one in (4, 2, 2)], [log_size(5.75066), log_size(2.87533), log_size(2)]),
    ],
)
def test_the_bellman_target_on_a_tree_worked_by_hand(small_trees, monkeypatch, changes, q, expected):
    agent = make_agent(small_trees, **changes)
    pessimist = torch.tensor(q, dtype=torch.float32)[:, None] - torch.tensor([0, 1])
    monkeypatch.setattr(agent.policy.slow_critics, "forward", lambda *_: torch.stack([pessimist + 0.5, pessimist]))
    children = collate([Packed(np.zeros((2, 24), np.float32), np.array([3, 1], np.float32), None)] * 3, "cpu")
    masks = torch.tensor([[[True, True]], [[False, True]], [[False, False]]])
    batch = Batch({}, None, torch.full((3, 1), -2.0), masks, children, None)
    np.testing.assert_allclose(agent._bellman_targets(batch)[:, 0], expected, rtol=1e-5)


@pytest.mark.parametrize("changes", [{"actor_loss": "expected_q"}, {"temperature": 1e-9}])
def test_with_entropy_the_best_actor_is_the_softmax_of_q_over_alpha(small_trees, monkeypatch, changes):
    agent = make_agent(small_trees, target="linear", return_scale=4, siblings=1, **SOFT, **changes)
    q, logits = torch.tensor([[[-1.0, -1.5, -0.75]]]), torch.tensor([[-2.0, -3, -1.5]], requires_grad=True)
    monkeypatch.setattr(agent.policy, "q", lambda *_, **__: q)
    monkeypatch.setattr(agent.policy, "logits", lambda _: logits)
    monkeypatch.setattr(agent, "_logged_actor_loss", lambda loss, *_: loss)
    agent.set_logger(Logger(None, []))
    ends = torch.zeros(1, 1, 2, dtype=bool)
    agent._loss(
        Batch({"mask": torch.ones(1, 3)}, torch.zeros(1, 1, dtype=int), q[0, :, :1], ends, {}, None), True
    ).backward()
    np.testing.assert_allclose(logits.grad, 0, atol=1e-6)


def test_the_buffer_keeps_both_successors_of_each_action_tried(small_trees):
    agent = make_agent(small_trees, warm_up=100).learn(8)
    env = BranchingEnv(small_trees, max_steps=16, dive=True)
    observation, _ = env.reset(seed=0)
    batch = agent.replay_buffer._get_samples(np.array([0]))
    assert batch.actions[0, 0] == observation["omega"].argmax()
    probes = [env.probe(action) for action in batch.actions[0].tolist()]
    assert batch.successor_masks[0].tolist() == [list(probe.successor_masks) for probe in probes]
    open_children = [child for probe in probes for child in probe.successors if child["mask"].any()]
    for stored, child in zip(batch.successors["omega"], open_children, strict=True):
        np.testing.assert_array_equal(stored, child["omega"][: len(stored)])


@pytest.mark.parametrize("counts", [[5, 1, 3, 4], [0, 5, 2, 2]])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_the_critics_give_the_same_values_with_and_without_gradients(counts, is_reversed):
    torch.manual_seed(0)
    critics, mask = SetCritics(2, 7, 32), (torch.arange(5) < torch.tensor(counts)[:, None]).float()
    torch.nn.init.normal_(critics.score.weight)
    states = {"features": torch.randn(4, 5, 7), "mask": (mask := mask.flip(1) if is_reversed else mask)}
    with torch.no_grad():
        compiled = critics(states)
    torch.testing.assert_close(compiled * mask, critics(states).detach() * mask)


def test_one_sampled_child_is_all_that_is_kept(small_trees):
    both, one = (make_agent(small_trees, successors=kept, warm_up=100).learn(64) for kept in ("both", "sampled"))
    assert both.replay_buffer._masks.sum(-1).max() == 2
    assert one.replay_buffer._masks.sum(-1).max() == 1


@pytest.mark.parametrize(
    ("graph", "changes"),
    [
        (None, {}),
        (None, {"multiply": False}),
        ({}, {}),
        ({}, {"network": "pointer", "glimpses": 2}),
        ({"gcn": False}, {"network": "pointer", "glimpses": 0}),
        ({"raw": False}, {"network": "pointer", "multiply": False}),
    ],
)
def test_the_frozen_policy_chooses_as_the_actor_does(small_trees, tmp_path, graph, changes):
    agent = shuffled(make_agent(small_trees, "shortlist" if graph is None else graph_rows(**graph), **changes))
    agent.freeze().save(tmp_path / "policy.safetensors")
    policy = load_policy(tmp_path)
    states = random_states(np.random.default_rng(0), list(range(1, 13)) * 3, policy.describer.width)
    expected = agent.policy.logits(collate(states, "cpu")).argmax(-1).tolist()
    described = [Description(len(s.omega), None, s.omega, s.features, s.previous) for s in states]
    assert [policy.logits(description).argmax() for description in described] == expected
    assert expected != [state.omega.argmax() for state in states]
    env = agent.env.envs[0]
    assert agent.predict(env.reset(seed=0)[0], deterministic=True)[0] == env.unwrapped.action_of(policy)


@pytest.mark.parametrize("output", ["per_candidate", "scalar"])
def test_pointer_critics_ignore_padding_and_start_from_the_actors_state(small_trees, output):
    networks = shuffled(
        make_agent(small_trees, graph_rows(), network="pointer", critic_output=output, critics=2)
    ).policy
    states = random_states(np.random.default_rng(0), [3, 9], 12)
    q = networks.q(collate(states, "cpu"))
    torch.testing.assert_close(q[:, :1, :3], networks.q(collate(states[:1], "cpu")))
    assert q.shape == (2, 2, 9)
    assert q[0, 0, 0] != q[0, 0, 1] != q[1, 0, 1]
    q.sum().backward()
    assert all(parameter.grad is None for parameter in networks.actor.parameters())
    networks.actor.fusion.joined.bias.data += 1
    assert not torch.allclose(networks.q(collate(states, "cpu"))[:, 0], q[:, 0])


@pytest.mark.parametrize("network", ["set", "pointer"])
def test_an_untrained_actor_follows_the_heuristic(small_trees, network):
    networks = make_agent(small_trees, graph_rows(), network=network).policy
    observations = collate(random_states(np.random.default_rng(0), [7, 7], 12), "cpu")
    torch.testing.assert_close(networks.logits(observations), observations["omega"].log())


def test_the_actor_waits_for_its_share_of_critic_updates(small_trees):
    agent = make_agent(small_trees, critic_updates=2, minibatches=4, warm_up=100).learn(32)
    for expected in False, True:
        agent.train(1, 16)
        assert agent.policy.critics.score.weight.any()
        assert agent.policy.actor.score.weight.any() == expected


def test_each_reward_changes_what_is_learned_or_is_refused_by_name(small_trees):
    learned = set()
    for name in REWARDS:
        if positive := name.startswith(("resolved", "bound")):
            with pytest.raises(InputError, match=f"cannot take the reward '{name}'"):
                make_agent(small_trees, reward=name)
        agent = make_agent(small_trees, reward=name, target="linear" if positive else "log_size").learn(64)
        learned.add(agent.policy.critics.value[2].bias.sum().item())
    assert len(learned) == len(REWARDS)

    def generous(split):
        return 1.0

    with pytest.raises(InputError, match="cannot take the reward 'generous'"):
        make_agent(small_trees, reward=generous).learn(8)


@pytest.mark.parametrize("changes", [{}, {"actor_loss": "imitation", "siblings": 1}], ids=["default", "imitation"])
def test_a_short_seeded_run_learns(small_trees, changes):
    """Without ω and from a random start, the actor has everything to learn."""
    agent = make_agent(small_trees, multiply=False, width=16, batch_size=32, warm_up=100, **changes)
    validation = Validation(small_trees, ValidationSettings())
    weights = agent.policy.actor.score.weight.data.normal_(0, 0.3)
    before = validation.score(agent.freeze()).ratio
    weights *= 0.1
    after = validation.score(agent.learn(3000).freeze()).ratio
    assert after < 1 < 1.5 < before


def test_weights_reload(small_trees, tmp_path):
    agent, other = make_agent(small_trees).learn(64), make_agent(small_trees, seed=1)
    agent.save_weights(tmp_path / "agent.safetensors")
    other.load_weights(tmp_path / "agent.safetensors")
    torch.testing.assert_close(other.policy.state_dict(), agent.policy.state_dict())


def test_a_wrapper_that_probes_would_bypass_is_refused(small_trees):
    with pytest.raises(InputError, match="bypass wrappers"):
        DualSuccessorSAC(TransformReward(BranchingEnv(small_trees), lambda reward: reward / 10))


def test_neighbouring_seeds_share_no_episodes(small_trees):
    def random_states(seed):
        agent = DualSuccessorSAC(DummyVecEnv([lambda: BranchingEnv(small_trees)] * 3), seed=seed)
        agent.env.reset()
        return {random.random() for random in agent.env.get_attr("np_random")}

    assert random_states(0).isdisjoint(random_states(1))
