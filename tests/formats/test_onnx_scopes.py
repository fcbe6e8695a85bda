"""Local functions and the branches of If."""

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from onnx_graphs import Graph, read_and_compare
from rsb.formats.onnx import read_network
from rsb.support import InputError

OPSETS = [helper.make_opsetid("", 19), helper.make_opsetid("local", 1)]


def branch(*nodes, weights=()):
    output = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)
    return helper.make_graph(nodes, "branch", [], [output], weights)


@pytest.mark.parametrize(("length", "expected"), [(2, [0, 6]), (3, [1, -2, 0])])
def test_if_takes_the_branch_that_a_shape_decides(tmp_path, length, expected):
    g = Graph((length,))
    relu, is_short = g.Relu("x"), g.Equal(g.Size("x"), np.array(2))
    three = numpy_helper.from_array(np.array(3, np.float32), "three")
    tripled = branch(helper.make_node("Mul", [relu, "three"], ["tripled"]), weights=[three])
    never = branch(helper.make_node("Hardmax", ["x"], ["never"]))
    nested = branch(helper.make_node("If", [is_short], ["nested"], then_branch=tripled, else_branch=never))
    g.If(is_short, then_branch=nested, else_branch=branch(helper.make_node("Neg", ["x"], ["negated"])))
    assert read_and_compare(g.save(tmp_path)).evaluate(np.array([[-1, 2, 0][:length]]))[0].tolist() == expected


def test_a_computed_condition_is_refused():
    g = Graph((1,), dtype=bool)
    constant = branch(helper.make_node("Constant", [], ["one"], value_float=1.0))
    with pytest.raises(InputError, match=r"\(If\): input 0 must be a constant"):
        read_network(g.model(g.If("x", then_branch=constant, else_branch=constant)))


def with_functions(graph, *functions):
    model = graph.model()
    model.functions.extend(functions)
    del model.opset_import[:]
    model.opset_import.extend(OPSETS)
    return model


def calling(name, *callees):
    nodes = [helper.make_node(callee, [f"v{at}"], [f"v{at + 1}"], domain="local") for at, callee in enumerate(callees)]
    return helper.make_function("local", name, ["v0"], nodes[-1].output, nodes, OPSETS)


def leaky(default):
    node = helper.make_node("LeakyRelu", ["a"], ["b"])
    node.attribute.append(AttributeProto(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT))
    defaults = [helper.make_attribute("slope", default)]
    return helper.make_function("local", "Leaky", ["a"], ["b"], [node], OPSETS, attribute_protos=defaults)


def test_local_functions_with_given_and_default_attributes(tmp_path):
    g = Graph((1,))
    g.Twice(g.Leaky("x", slope=3.0, domain="local"), domain="local")
    onnx.save(with_functions(g, leaky(0.5), calling("Twice", "Leaky", "Leaky")), tmp_path / "functions.onnx")
    assert read_and_compare(tmp_path / "functions.onnx").evaluate(np.array([[-4.0]])).item() == -3


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        ([calling("F0", "F1"), calling("F1", "F0")], "calls itself"),
        ([calling(f"F{at}", *[f"F{at + 1}"] * 2) for at in range(40)], "limit of 20,000 nodes"),
    ],
)
def test_functions_without_end_are_refused(functions, cause):
    g = Graph((1,))
    g.F0("x", domain="local")
    with pytest.raises(InputError, match=cause):
        read_network(with_functions(g, *functions))
