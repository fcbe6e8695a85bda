"""Real exports from PyTorch and Stable-Baselines3."""

import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO, SAC
from torch import nn

from onnx_graphs import read_and_compare
from rsb.formats.onnx.reader import read_network
from rsb.support.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore")  # the exporters warn about their own internals
both_exporters = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])


class Wrapped(nn.Module):
    def __init__(self, inner, function):
        super().__init__()
        self.inner, self.function = inner, function

    def forward(self, x):
        return self.function(self.inner, x)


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
def test_discrete_policy_scores(tmp_path, dynamo):
    policy = PPO("MlpPolicy", "CartPole-v1", device="cpu").policy
    scores = Wrapped(policy, lambda p, x: p.action_net(p.mlp_extractor.forward_actor(p.extract_features(x))))
    assert_matches(read_and_compare(export(tmp_path, scores, (4,), dynamo)), scores)


@both_exporters
def test_continuous_policy_with_value_and_log_probability(tmp_path, dynamo):
    policy = PPO("MlpPolicy", "Pendulum-v1", device="cpu").policy
    network = read_and_compare(export(tmp_path, Wrapped(policy, lambda p, x: p(x, deterministic=True)), (3,), dynamo))
    assert network.output_size == 3
    assert_matches(network, policy.predict_values, slice(1, 2))


@both_exporters
def test_squashed_actor(tmp_path, dynamo):
    policy = SAC("MlpPolicy", "Pendulum-v1", buffer_size=1, device="cpu").policy
    actor = Wrapped(policy.actor, lambda actor, x: actor(x, deterministic=True))
    network = read_and_compare(export(tmp_path, actor, (3,), dynamo))
    assert [layer.activation for layer in network.layers] == ["relu", "relu", "sigmoid"]
    assert_matches(network, actor)


def test_q_network(tmp_path):
    q_net = DQN("MlpPolicy", "CartPole-v1", buffer_size=1, device="cpu").policy.q_net
    assert_matches(read_and_compare(export(tmp_path, q_net, (4,), dynamo=False)), q_net)


def test_argmax_head_gets_advice(tmp_path):
    policy = Wrapped(PPO("MlpPolicy", "CartPole-v1", device="cpu").policy, lambda p, x: p(x, deterministic=True))
    with pytest.raises(InputError, match=r"ArgMax.*action_net"):
        read_network(export(tmp_path, policy, (4,), dynamo=False))
