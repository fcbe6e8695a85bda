"""Norms and normalisation against onnxruntime, and the limits that proofs take from them."""

import numpy as np
import pytest

import rsb
from onnx_graphs import Graph, ints, read_and_compare
from rsb.formats.onnx.reader import read_network
from rsb.support.errors import InputError

IMAGE = (2, 4, 3, 2)
REDUCTIONS = ("ReduceL2", "ReduceSumSquare", "ReduceProd")
CASES = [
    ("LayerNormalization", 17, [(2,), (2,)], {}),
    ("LayerNormalization", 17, [(3, 2)], {"axis": 2, "epsilon": 0.5}),
    ("LayerNormalization", 17, [(4, 3, 2), (4, 3, 2)], {"axis": -3, "epsilon": 0.0}),
    ("LayerNormalization", 17, ["x", "x"], {"axis": 0}),
    ("RMSNormalization", 23, [(2,)], {}),
    ("RMSNormalization", 23, [(3, 2)], {"axis": 2, "epsilon": 0.5}),
    ("InstanceNormalization", 17, [(4,), (4,)], {}),
    ("InstanceNormalization", 22, [(4,), (4,)], {"epsilon": 0.5}),
    ("GroupNormalization", 21, [(4,), (4,)], {"num_groups": 2, "epsilon": 0.5}),
    ("GroupNormalization", 18, [(2,), (2,)], {"num_groups": 2}),
    ("LpNormalization", 17, [], {}),
    ("LpNormalization", 17, [], {"axis": 1, "p": 1}),
    *((name, 18, [ints(-2)], {}) for name in REDUCTIONS),
    *((name, 17, [], {"axes": [1, 3], "keepdims": 0}) for name in REDUCTIONS),
]


@pytest.mark.parametrize(("operator", "opset", "inputs", "attributes"), CASES)
def test_agrees_with_onnxruntime(tmp_path, operator, opset, inputs, attributes):
    graph = Graph(IMAGE, opset)
    getattr(graph, operator)("x", *inputs, **attributes)
    read_and_compare(graph.save(tmp_path))


def test_normalised_weights_are_constants(tmp_path):
    graph = Graph((1, 4))
    graph.MatMul("x", graph.LayerNormalization(graph.LpNormalization((4, 3), axis=0), (3,)))
    assert read_and_compare(graph.save(tmp_path)).layers == ()


def test_refuses_groups_that_do_not_divide_the_channels():
    graph = Graph(IMAGE, 21)
    graph.GroupNormalization("x", (4,), (4,), num_groups=3)
    with pytest.raises(InputError, match="num_groups=3 does not divide 4 channels"):
        read_network(graph.model())


@pytest.mark.parametrize(("operator", "reach"), [("LayerNormalization", 3**0.5), ("RMSNormalization", 2.0)])
@pytest.mark.parametrize(("share", "verdict"), [(0.99, "sat"), (1.001, "unsat")])
def test_an_element_reaches_its_limit_and_no_further(operator, reach, share, verdict):
    graph = Graph((1, 4), 23)
    getattr(graph, operator)("x", np.ones(4, np.float32))
    unsafe = [([[-1, 0, 0, 0]], [-share * reach])]
    result = rsb.verify_box(graph.model(), -1, 1, unsafe, max_subproblems=100, timeout=20, arithmetic="exact")
    assert result.verdict == verdict


@pytest.mark.parametrize("root", [lambda g, z: g.Sqrt(z), lambda g, z: g.Pow(g.Add(z, 1e-12), 0.5)])
def test_a_magnitude_keeps_to_the_domain_of_a_root(root):
    graph = Graph((1, 3))
    root(graph, graph.Abs(graph.MatMul("x", [[1.0], [2.0], [1.0]])))
    for limit, verdict in (1.99, "sat"), (2.01, "unsat"):
        assert rsb.verify_box(graph.model(), -1, 1, [([-1], -limit)], timeout=20).verdict == verdict
