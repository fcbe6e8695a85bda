"""Real exports of smooth activations, norms, attention and recurrent layers. Exports are slow, so each holds many."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import rsb
from onnx_graphs import read_and_compare
from rsb.formats.layers import Products
from rsb.formats.onnx import read_network

pytestmark = pytest.mark.filterwarnings("ignore")  # the exporters warn about their own internals
both_exporters = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])


class Activations(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(2, 3)
        self.functions = nn.ModuleList([
            nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Hardswish(), nn.Hardsigmoid(), nn.Hardtanh(), nn.ELU(),
            nn.SELU(), nn.CELU(0.5), nn.LogSigmoid(), nn.Tanhshrink(),
        ])  # fmt: skip
        self.last = nn.Linear(3 * (len(self.functions) + 3), 1)

    def forward(self, x):
        z = self.first(x)
        others = [z * torch.sigmoid(1.702 * z), torch.clamp(z, -0.5, 0.25), z.abs()]
        return self.last(torch.cat([function(z) for function in self.functions] + others, 1))


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.state, self.action, self.last = nn.Linear(1, 4), nn.Linear(1, 4), nn.Linear(26, 1)
        self.norm, self.groups = nn.LayerNorm(4), nn.GroupNorm(2, 4)
        self.spread = nn.ConvTranspose2d(1, 1, 2)

    def forward(self, state, action):
        a, b = self.state(state), self.action(action)
        gated = functional.silu(a) * b
        parts = [self.norm(gated + a), functional.glu(a + b), functional.softplus(b), functional.softsign(a)]
        parts += [self.spread(gated.reshape(1, 1, 2, 2)).flatten(1), functional.normalize(a)[:, :3]]
        return self.last(torch.cat(parts, 1))


class Norms(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(3), nn.GroupNorm(2, 4), nn.InstanceNorm1d(4, affine=True)])

    def forward(self, x):
        centred = x - x.mean(-1, keepdim=True)
        by_hand = centred / torch.sqrt(centred.pow(2).mean(-1, keepdim=True) + 1e-5)
        root_mean_square = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        return torch.cat([*(norm(x) for norm in self.norms), by_hand, root_mean_square], 1)


class Sequences(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.TransformerEncoderLayer(4, 2, 4, activation="gelu", batch_first=True)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.layers = nn.ModuleList([
            nn.RNN(4, 2, nonlinearity="relu", batch_first=True), nn.GRU(4, 2, 2, batch_first=True),
            nn.LSTM(4, 2, batch_first=True, bidirectional=True),
        ])  # fmt: skip

    def forward(self, x):
        future, heads = torch.ones(3, 3, dtype=torch.bool).triu(1), x[:, None]
        parts = [self.encoder(x, nn.Transformer.generate_square_subsequent_mask(3))]
        parts.append(self.attention(x, x, x, attn_mask=future)[0])
        parts.append(functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)[:, 0])
        parts.append(functional.scaled_dot_product_attention(heads, heads, heads, ~future)[:, 0])
        return torch.cat(parts + [layer(x)[0] for layer in self.layers], 2)


def export(folder, kind, shapes, dynamo, **options):
    torch.manual_seed(0)
    path = folder / "export.onnx"
    torch.onnx.export(kind().eval(), tuple(torch.ones(shape) for shape in shapes), path, dynamo=dynamo, **options)
    return path, read_and_compare(path)


def count_products(network):
    return sum(len(layer.bias) // 2 for layer in network.layers if isinstance(layer, Products))


def count_normalised(network):
    return sum(len(layer.bias) for layer in network.layers if layer.activation == "identity" and layer.limits)


def assert_finds_the_greatest_output(path, network):
    """Of two inputs from -1 to 1."""
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 101)] * 2), -1).reshape(-1, 2)
    outputs = network.evaluate(grid)[:, 0]
    for side, verdict in (-1, "sat"), (1, "unsat"):
        unsafe = [([[-1]], [-outputs.max() - side * 0.02 * np.ptp(outputs)])]
        assert rsb.verify_box(path, -1, 1, unsafe, max_subproblems=5000, timeout=60).verdict == verdict


@both_exporters
@pytest.mark.parametrize("opset", [18, 20])
def test_activations_cost_no_products(tmp_path, dynamo, opset):
    path, network = export(tmp_path, Activations, [(1, 2)], dynamo, opset_version=opset)
    assert {"gelu", "silu", "mish", "hardswish", "elu"} < {layer.activation for layer in network.layers}
    assert count_products(network) == 0
    assert_finds_the_greatest_output(path, network)


@both_exporters
def test_gated_units_of_two_inputs(tmp_path, dynamo):
    assert_finds_the_greatest_output(*export(tmp_path, Gated, [(1, 1), (1, 1)], dynamo))


@pytest.mark.parametrize(("dynamo", "opset"), [(False, 16), (False, 20), (True, 23)])
def test_norms_have_their_limits(tmp_path, dynamo, opset):
    path, _ = export(tmp_path, Norms, [(1, 4, 3)], dynamo, opset_version=opset)
    network = read_network(path, arithmetic="exact")
    assert count_normalised(network) == count_products(network) == network.output_size


@pytest.mark.parametrize(("dynamo", "opset"), [(False, 20), (True, 20), (True, 23)])
def test_attention_and_recurrent_layers(tmp_path, dynamo, opset):
    export(tmp_path, Sequences, [(1, 3, 4)], dynamo, opset_version=opset)


def test_keras(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    layers, x = keras.layers, keras.Input((3, 4), batch_size=1)
    parts = [layers.Activation(name)(x) for name in ("elu", "selu", "gelu", "silu", "hard_silu", "mish", "softplus")]
    parts += [layers.BatchNormalization()(x), layers.MultiHeadAttention(2, 2)(x, x, use_causal_mask=True)]
    parts += [kind(2, return_sequences=True)(x) for kind in (layers.SimpleRNN, layers.GRU, layers.LSTM)]
    model, path = keras.Model(x, layers.Concatenate()(parts)), tmp_path / "keras.onnx"
    model(np.zeros((1, 3, 4), np.float32))
    model.export(str(path), format="onnx", verbose=False)
    network = read_and_compare(path)
    assert {"gelu", "silu", "mish", "elu"} < {layer.activation for layer in network.layers}
