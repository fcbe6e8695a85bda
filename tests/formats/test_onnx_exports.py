"""Real exports from PyTorch and Stable-Baselines3."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.policies import ActorCriticPolicy, MultiInputActorCriticPolicy
from torch import nn

from onnx_graphs import assert_verified_near, read_and_compare
from rsb.formats import box_property, cases_of
from rsb.formats.onnx.reader import read_network

pytestmark = pytest.mark.filterwarnings("ignore")  # the exporters warn about their own internals
both_exporters = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
OBSERVATIONS = Box(-1, 1, (3,))


class Wrapped(nn.Module):
    def __init__(self, inner, function):
        super().__init__()
        self.inner, self.function = inner, function

    def forward(self, x, *others):
        return self.function(self.inner, x, *others)


class Convnet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.ZeroPad2d((1, 0, 0, 1)),
            nn.Conv2d(2, 4, 3, padding="same"),
            nn.ReLU(),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.BatchNorm2d(4),
        )
        self.block = nn.Sequential(nn.Conv2d(4, 4, 3, padding=1, groups=2), nn.PReLU(4), nn.AvgPool2d(3, 1, 1))
        self.average = nn.AdaptiveAvgPool2d(1)
        self.head = nn.Sequential(
            nn.Linear(68, 8), nn.LeakyReLU(), nn.Dropout(), nn.Linear(8, 8), nn.ReLU6(), nn.Linear(8, 3), nn.Softmax(1)
        )
        self.stem[-1].running_mean.normal_()

    def forward(self, x):
        x = self.stem((x.permute(0, 3, 1, 2) - 0.5) / 0.25)
        x = x + self.block(x)
        return self.head(torch.cat([x.reshape(x.size(0), -1), self.average(x).squeeze(3).squeeze(2)], 1))


@pytest.fixture(autouse=True)
def exportable(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(torch.distributions.Distribution, "_validate_args", False)  # dynamo cannot trace the checks


def export(folder, module, shape, dynamo):
    path = folder / "export.onnx"
    batch = {"dynamic_shapes": ({0: "batch"},)} if dynamo else {"dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(module.eval(), (torch.zeros(2, *shape),), path, input_names=["x"], dynamo=dynamo, **batch)
    return path


def assert_matches(network, module, outputs=slice(None)):
    sample = torch.randn(network.input_shape)
    actual = network.evaluate(sample.reshape(1, -1).numpy())[0, outputs]
    np.testing.assert_allclose(actual, module(sample).detach().numpy().ravel(), atol=1e-5)


@both_exporters
def test_convnet(tmp_path, dynamo):
    assert read_and_compare(export(tmp_path, Convnet(), (6, 6, 2), dynamo), "Softmax").input_shape == (1, 6, 6, 2)


@both_exporters
def test_continuous_policy_with_value_and_log_probability(tmp_path, dynamo):
    policy = PPO("MlpPolicy", "Pendulum-v1", device="cpu").policy
    path = export(tmp_path, Wrapped(policy, lambda p, x: p(x, deterministic=True)), (3,), dynamo)
    network = read_and_compare(path)
    assert network.output_size == 3
    assert_matches(network, policy.predict_values, slice(1, 2))
    assert_verified_near(path, np.ones(3), 1, policy.predict_values(torch.ones(1, 3)).item(), 0.001)


@both_exporters
def test_squashed_actor(tmp_path, dynamo):
    policy = SAC("MlpPolicy", "Pendulum-v1", buffer_size=1, device="cpu").policy
    actor = Wrapped(policy.actor, lambda actor, x: actor(x, deterministic=True))
    network = read_and_compare(export(tmp_path, actor, (3,), dynamo))
    assert [layer.activation for layer in network.layers] == ["relu", "relu", "sigmoid"]
    assert_matches(network, actor)


def test_greedy_q_policy(tmp_path):
    policy = DQN("MlpPolicy", "CartPole-v1", buffer_size=1, device="cpu").policy
    assert_matches(read_and_compare(export(tmp_path, policy, (4,), dynamo=False)), policy)


@both_exporters
@pytest.mark.parametrize("actions", [Discrete(3), MultiDiscrete([2, 3])], ids=["discrete", "multi"])
def test_whole_discrete_policy(tmp_path, actions, dynamo):
    policy = ActorCriticPolicy(OBSERVATIONS, actions, lambda _: 1e-3, net_arch=[8], ortho_init=False)
    path = export(tmp_path, Wrapped(policy, lambda p, x: p(x, deterministic=True)), (3,), dynamo)
    network, point = read_and_compare(path), np.array([0.3, -0.6, 0.1])
    expected = torch.cat([part.ravel() for part in policy(torch.tensor(point)[None], deterministic=True)]).tolist()
    for column, value in enumerate(expected):
        assert_verified_near(path, point, column, value, 0.01)
    last_action = np.eye(len(expected))[-3]
    (case,) = cases_of(network, box_property(network, -1, 1, [(last_action, 1)], False))
    assert [(layer.activation, len(layer.bias)) for layer in case.network.layers] == [("sigmoid", 8)]


@both_exporters
def test_dict_observations(tmp_path, dynamo):
    space = Dict(place=OBSERVATIONS, room=Discrete(4), switches=MultiBinary(2))
    policy = MultiInputActorCriticPolicy(space, OBSERVATIONS, lambda _: 1e-3, net_arch=[8], ortho_init=False)
    module = Wrapped(policy, lambda p, *parts: p(dict(zip(space, parts, strict=True)), deterministic=True)).eval()
    parts = torch.tensor([[0.3, -0.6, 0.1]]), torch.tensor([2]), torch.tensor([[1, 0]], dtype=torch.int8)
    torch.onnx.export(module, parts, path := tmp_path / "policy.onnx", dynamo=dynamo)
    assert [port.dtype for port in read_network(path).inputs] == [np.float32, np.int64, np.int8]
    point = torch.cat([part.ravel() for part in parts]).double().numpy()
    assert_verified_near(path, point, 1, module(*parts)[0][0, 1].item(), 0.001)
