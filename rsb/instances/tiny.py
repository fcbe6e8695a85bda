"""The tabular suites: tiny random networks, each of which follows from its seed."""

import json
from functools import cache
from itertools import pairwise

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from .box import BoxInstance
from .catalogue import DATA_DIRECTORY
from .instance import Instance

TABULAR_SUITES = ("tabular-train", "tabular-validation", "tabular", "tabular-sample")
TABULAR_DIRECTORY = DATA_DIRECTORY / "tabular"
_INPUTS = 12
_WIDTHS = ((16, 16), (12, 12, 12))


def tiny_instance(seed: int, radius: float, limit: float) -> BoxInstance:
    """Its output is to stay above the limit on a box around zero."""
    unsafe = [([[1.0]], [limit])]
    return BoxInstance(_network(seed), -radius, radius, unsafe, name=f"tiny-{seed}", timeout=3.0, arithmetic="exact")


def read_tabular_suite(name: str) -> list[Instance]:
    return [tiny_instance(*row) for row in json.loads((TABULAR_DIRECTORY / f"{name}.json").read_bytes())]


@cache
def _network(seed: int) -> ModelProto:
    random = np.random.RandomState(seed)  # numpy promises never to change this generator's numbers
    nodes, weights, value = [], [], "x"
    for layer, (inputs, outputs) in enumerate(pairwise((_INPUTS, *_WIDTHS[seed % len(_WIDTHS)], 1))):
        if layer:
            nodes.append(helper.make_node("Relu", [value], [value := f"h{layer}"]))
        own = {f"w{layer}": random.randn(inputs, outputs) / inputs**0.5, f"b{layer}": random.randn(outputs) / 2}
        weights += [numpy_helper.from_array(array.astype(np.float32), name) for name, array in own.items()]
        nodes.append(helper.make_node("Gemm", [value, *own], [value := f"z{layer}"]))
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, size]) for name, size in (("x", _INPUTS), (value, 1))
    )
    graph = helper.make_graph(nodes, "tiny", [x], [y], weights)
    return helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
