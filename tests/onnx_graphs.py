"""Small ONNX graphs for the importer's tests."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from scipy.special import log_softmax, softmax

import rsb
from rsb.formats import spans
from rsb.formats.onnx.reader import read_network

ML = "ai.onnx.ml"
HEADS = {None: lambda scores: scores, "Softmax": softmax, "LogSoftmax": log_softmax}


def ints(*values):
    return np.array(values, np.int64)


class Graph:
    """`graph.Relu("x")` adds a node and returns the name of its output. A tuple stands for random weights."""

    def __init__(self, shape, opset=19, dtype=np.float32, seed=0):
        self.shape, self.opset, self.dtype = (
            shape,
            opset,
            np.dtype(dtype if np.dtype(dtype).kind == "f" else np.float32),
        )
        self.nodes, self.weights, self.sources = [], [], []
        self.random = np.random.default_rng(seed)
        self.input("x", shape, dtype)

    def input(self, name, shape, dtype=np.float32):
        self.sources.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        )
        return name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [f"t{len(self.nodes)}_{index}" for index in range(outputs)]
            self.nodes.append(helper.make_node(operator, [self.tensor(value) for value in inputs], names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def tensor(self, value):
        if isinstance(value, str):
            return value
        if isinstance(value, tuple):
            value = self.random.standard_normal(value).astype(self.dtype)
        if isinstance(value, float | list):
            value = np.array(value, self.dtype)
        self.weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def model(self, outputs=None):
        outputs = outputs or self.nodes[-1].output[0]
        results = [onnx.ValueInfoProto(name=name) for name in ([outputs] if isinstance(outputs, str) else outputs)]
        graph = helper.make_graph(self.nodes, "test", self.sources, results, self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(ML, 2)] * any(node.domain == ML for node in self.nodes)
        return helper.make_model(graph, ir_version=9, opset_imports=opsets)

    def save(self, folder, outputs=None):
        path = folder / "network.onnx"
        onnx.save(self.model(outputs), path)
        return path


def assert_canonical(network):
    columns = network.input_size
    for affine in (*network.layers, network.output):
        weight = affine.weight.tocsr()
        assert weight.shape == (len(affine.bias), columns)
        assert weight.dtype == affine.bias.dtype == np.float64
        assert weight.data.all()
        rows = np.repeat(np.arange(weight.shape[0]), np.diff(weight.indptr))
        assert (np.diff(rows * columns + weight.indices) > 0).all()
        columns += len(affine.bias)


def read_and_compare(path, head=None, arithmetic="rounded"):
    """Import a file, and compare it with an onnxruntime session that the importer had no part in."""
    network = read_network(path, arithmetic=arithmetic)
    assert_canonical(network)
    assert network.softmax == (head is not None)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    samples = network.rounded(np.random.default_rng(1).normal(0, 2, (4, network.input_size)))
    for sample, scores in zip(samples, network.evaluate(samples), strict=True):
        feeds = {port.name: sample[span].reshape(port.shape).astype(port.dtype) for port, span in spans(network.inputs)}
        expected = np.concatenate([np.ravel(y) for y in session.run(None, feeds)], dtype=float)
        np.testing.assert_allclose(HEADS[head](scores), expected, atol=3e-5 * (1 + np.abs(expected).max()))
        np.testing.assert_array_equal(network.replay(sample.ravel()), expected)
    return network


def assert_verified_near(source, point, column, value, room):
    """The output stays within `room` of the value close to the point, and takes that value there."""
    row = np.eye(read_network(source).output_size)[column]
    box = point - 1e-5, point + 1e-5
    assert rsb.verify_box(source, *box, [(row, value - room), (-row, -value - room)], timeout=20).verdict == "unsat"
    assert rsb.verify_box(source, *box, [([row, -row], [value + room, room - value])], timeout=20).verdict == "sat"
