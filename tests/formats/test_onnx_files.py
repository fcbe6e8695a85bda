"""Ways to store a network, damaged files, and the public benchmarks."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from onnx_graphs import Graph, assert_canonical, ints, read_and_compare
from rsb.formats.onnx import limits
from rsb.formats.onnx.reader import read_network
from rsb.support.deadline import Deadline, OutOfTime
from rsb.support.errors import InputError

SHARED = Path(__file__).resolve().parents[3] / "shared"


def convnet(opset=13, dtype=np.float32):
    g = Graph((1, 1, 5, 5), opset, dtype)
    features = g.MaxPool(g.Relu(g.Conv("x", (2, 1, 2, 2), (2,), strides=[1, 1])), kernel_shape=[2, 2], strides=[2, 2])
    g.Sigmoid(g.Gemm(g.Reshape(features, ints(1, -1)), (3, 8), (3,), transB=1))
    return g


def assert_same_function(network, other):
    sample = np.linspace(-1, 1, network.input_size)
    np.testing.assert_array_equal(network.evaluate(sample[None]), other.evaluate(sample[None]))
    np.testing.assert_array_equal(network.replay(sample), other.replay(sample))


def save_with_external_data(folder):
    path = folder / "external.onnx"
    onnx.save(convnet().model(), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def test_gzip(tmp_path):
    path, zipped = convnet().save(tmp_path), tmp_path / "network.onnx.gz"
    zipped.write_bytes(gzip.compress(path.read_bytes()))
    assert_same_function(read_network(str(zipped)), read_network(path))


def test_external_data(tmp_path):
    assert_same_function(read_network(save_with_external_data(tmp_path)), read_network(convnet().save(tmp_path)))


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:50])])
def test_external_data_that_is_missing_or_short(tmp_path, damage):
    path = save_with_external_data(tmp_path)
    damage(tmp_path / "weights.bin")
    with pytest.raises(InputError, match=r"weights\.bin"):
        read_network(path)


def test_external_data_outside_the_folder(tmp_path):
    model = onnx.load(save_with_external_data(tmp_path), load_external_data=False)
    for tensor in model.graph.initializer:
        next(entry for entry in tensor.external_data if entry.key == "location").value = "../weights.bin"
    path = tmp_path / "inner" / "network.onnx"
    path.parent.mkdir()
    path.write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="external data"):
        read_network(path)


def test_initializers_listed_as_inputs(tmp_path):
    model = convnet(opset=8).model()
    model.ir_version = 3
    model.graph.input.extend(
        helper.make_tensor_value_info(w.name, w.data_type, w.dims) for w in model.graph.initializer
    )
    onnx.save(model, tmp_path / "old.onnx")
    assert read_and_compare(tmp_path / "old.onnx").input_shape == (1, 1, 5, 5)


def test_opset_too_old_for_onnxruntime(tmp_path):
    graph = Graph((2, 2), opset=6)
    shifted = graph.Add("x", [10.0, 20.0], broadcast=1, axis=0)
    graph.Relu(graph.Gemm(graph.Flatten(shifted, axis=0), np.eye(4, dtype=np.float32), [1.0] * 4, broadcast=1))
    model = graph.model()
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    onnx.save(model, tmp_path / "old.onnx")
    network = read_network(tmp_path / "old.onnx")
    assert network.evaluate(np.zeros((1, 4)))[0].tolist() == network.replay(np.zeros(4)).tolist() == [11, 11, 21, 21]


def test_float64_dense(tmp_path):
    graph = Graph((3,), dtype=np.float64)
    graph.Relu(graph.Add(graph.MatMul((4, 3), "x"), (4,)))
    assert read_and_compare(graph.save(tmp_path)).inputs[0].dtype == np.float64


def test_float64_convolution_replays_in_float64(tmp_path):
    network, sample = read_network(convnet(dtype=np.float64).save(tmp_path)), np.linspace(-1, 1, 25)
    np.testing.assert_allclose(network.replay(sample), network.evaluate(sample[None])[0], atol=1e-13, rtol=0)


def test_replay_rounds_inputs_to_the_type_of_the_file(tmp_path):
    graph = Graph((1, 1))
    graph.Identity("x")
    outputs = read_network(graph.save(tmp_path)).replay(np.array([0.1]))
    assert outputs.dtype == np.float64
    assert outputs.tolist() == [float(np.float32(0.1))]


def test_network_can_be_pickled(tmp_path):
    network = read_network(convnet().save(tmp_path))
    assert_same_function(pickle.loads(pickle.dumps(network)), network)


def test_deadline(tmp_path):
    class PassesLater(Deadline):
        checks = 0

        def check(self):
            self.checks += 1
            if self.checks > 50:
                raise OutOfTime

    graph, tensor = Graph((2,)), "x"
    for _ in range(60):
        tensor = graph.Neg(tensor)
    for deadline in (Deadline(-1), PassesLater()):
        with pytest.raises(OutOfTime):
            read_network(graph.save(tmp_path), deadline)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"(declare-const X_0 Real)\n", "not an ONNX"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (gzip.compress(b"x" * 1000)[:-9], "gzip"),
        (b"\x1f\x8b junk that follows", "gzip"),
    ],
    ids=["empty", "text", "lfs", "short-gzip", "bad-gzip"],
)
def test_not_a_network(tmp_path, content, cause):
    (tmp_path / "bad.onnx").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.onnx: .*{cause}"):
        read_network(tmp_path / "bad.onnx")


@pytest.mark.parametrize("name", ["missing.onnx", "."])
def test_not_a_file(tmp_path, name):
    with pytest.raises(InputError, match="cannot read the file"):
        read_network(tmp_path / name)


def test_size_limit_counts_unzipped_and_external_bytes(tmp_path, monkeypatch):
    (tmp_path / "plain.onnx").write_bytes(bytes(10_000))
    (tmp_path / "zipped.onnx.gz").write_bytes(gzip.compress(bytes(10_000)))
    external = save_with_external_data(tmp_path)
    monkeypatch.setattr(limits.FILE_BYTES, "most", external.stat().st_size + 1)
    for path in (tmp_path / "plain.onnx", tmp_path / "zipped.onnx.gz", external):
        with pytest.raises(InputError, match=r"over the limit of .* bytes"):
            read_network(path)


def test_every_truncation_is_refused(tmp_path):
    path = convnet().save(tmp_path)
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(InputError):
            read_network(path)


def test_damaged_files_load_or_are_refused_in_one_line(tmp_path, capfd):
    path, random = convnet().save(tmp_path), np.random.default_rng(0)
    content, refused = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(800):
        damaged, count = content.copy(), random.integers(1, 4)
        damaged[random.integers(len(content), size=count)] = random.integers(random.choice([12, 256]), size=count)
        path.write_bytes(damaged.tobytes())
        try:
            assert_canonical(read_network(path))
        except InputError as error:
            assert str(error).startswith(f"{path}: ") and str(error).isprintable()
            refused += 1
    assert 0 < refused < 800
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the benchmarks in ../shared")
@pytest.mark.parametrize("path", sorted(SHARED.glob("vnncomp/*/onnx/*.onnx")), ids=lambda path: path.stem)
def test_public_benchmark(path):
    assert read_and_compare(path).layers
