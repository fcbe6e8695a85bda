"""An instance source. In a config: `env.suite: examples/my_instances.py:random_networks`; also in `--suites`."""

from collections.abc import Iterator

import numpy as np
import onnx

from rsb.instances import BoxInstance

GRAPH = """<ir_version: 8, opset_import: ["": 17]> net (float[1, 12] x) => (float[1, 1] y) {
    a = MatMul(x, A)  b = Relu(a)  c = MatMul(b, B)  d = Relu(c)  y = MatMul(d, C) }"""


def random_networks() -> Iterator[BoxInstance]:
    """Can the output of a random network reach 6 anywhere on the box [-1, 1]?"""
    for seed in range(12):
        random, model = np.random.default_rng(seed), onnx.parser.parse_model(GRAPH)
        for name, shape in ("A", (12, 32)), ("B", (32, 32)), ("C", (32, 1)):
            weight = random.normal(0, (2 / shape[0]) ** 0.5, shape).astype(np.float32)
            model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
        yield BoxInstance(model, lower=-1, upper=1, unsafe=[([[-1]], [-6])], name=f"random-{seed}")
