"""The check against onnxruntime, on functions with domains and jumps."""

import numpy as np
import pytest

from onnx_graphs import Graph
from rsb.formats.onnx import read_network
from rsb.formats.onnx.graph import OPERATORS
from rsb.support import InputError

NETWORKS = {
    "half of the samples": lambda g, x: g.Log(x),
    "a distant domain": lambda g, x: g.ReduceSum(g.Sqrt(g.Sub(x, 200.0))),
    "beside an overflow": lambda g, x: [g.Exp(g.Mul(x, 20.0)), g.Reciprocal(x)],
    "signs": lambda g, x: g.MatMul(
        g.Sign(g.MatMul(g.Sign(g.Sub(x, 0.5)), np.sign(g.random.normal(size=(16, 16)), dtype="f4"))), (16, 2)
    ),
    "floors that rounding decides": lambda g, x: g.Floor(g.Sub(g.Relu(g.Add(g.Mul(x, 100.0), 3e4)), 3e4)),
    "a label": lambda g, x: g.ArgMax(g.Add(g.MatMul(x, (16, 50)), (50,)), axis=1),
}


def built(name):
    graph = Graph((1, 16))
    return graph.model(NETWORKS[name](graph, graph.Neg("x")))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_right_import_passes_and_a_wrong_one_does_not(monkeypatch, name):
    read_network(built(name))
    monkeypatch.setitem(OPERATORS, "Neg", lambda node: node.input(0) * np.linspace(-1.5, -0.7, 16))
    with pytest.raises(InputError, match="differs from onnxruntime"):
        read_network(built(name))


def test_a_sample_may_differ_at_a_jump_but_not_many():
    def rounded_away(size):
        g = Graph((size,))
        return g.model(g.Floor(g.Sub(g.Relu(g.Add("x", 5e4)), 5e4)))

    read_network(rounded_away(4), arithmetic="exact")
    read_network(rounded_away(5000))  # its allowance explains the difference
    with pytest.raises(InputError, match="rounding may decide a jump"):
        read_network(rounded_away(5000), arithmetic="exact")


def test_an_output_that_is_never_defined_is_refused():
    g = Graph((1,))
    with pytest.raises(InputError, match="output 1 is not finite on any sample"):
        read_network(g.model([g.Relu("x"), g.Log(g.Sub(g.Sigmoid("x"), 2.0))]))
