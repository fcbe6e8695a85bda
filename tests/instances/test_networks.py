import numpy as np
import onnxruntime
import pytest
import torch

from rsb.instances.catalogue import DATA_DIRECTORY, NETWORKS, POOL_SIZES, load_pool, networks_with_role
from rsb.instances.export import to_onnx
from rsb.instances.fitting import fit


def accuracy(model_bytes, pool):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model_bytes, options)
    images, labels = load_pool(pool)
    logits = [session.run(None, {"image": image[None] / np.float32(255)})[0][0] for image in images]
    return np.mean(np.argmax(logits, axis=1) == labels)


def fit_briefly(network, epochs):
    images, labels = load_pool("train")
    model = fit(network, torch.from_numpy(images) / 255, torch.from_numpy(labels), epochs)
    return to_onnx(model, network.name).SerializeToString()


@pytest.mark.parametrize("network", NETWORKS, ids=lambda network: network.name)
def test_network_classifies_held_out_images(network):
    assert accuracy(network.path.read_bytes(), "test") > (0.84 if network.role == "train-sigmoid" else 0.87)


def test_stored_networks_are_exactly_the_catalogued_ones():
    assert sorted((DATA_DIRECTORY / "networks").iterdir()) == sorted(network.path for network in NETWORKS)


def test_no_two_networks_share_an_architecture():
    assert len({network.architecture for network in NETWORKS}) == len(NETWORKS)


@pytest.mark.parametrize("pool", POOL_SIZES)
def test_pool_has_its_size_and_every_class(pool):
    images, labels = load_pool(pool)
    assert images.dtype == np.uint8
    assert images.shape == (POOL_SIZES[pool], 1, 28, 28)
    assert set(labels) == set(range(10))


def test_pools_share_no_image():
    distinct = {image.tobytes() for pool in POOL_SIZES for image in load_pool(pool)[0]}
    assert len(distinct) == sum(POOL_SIZES.values())


def test_the_data_leave_the_wheel_under_forty_megabytes():
    assert sum(path.stat().st_size for path in DATA_DIRECTORY.rglob("*")) < 30_000_000


@pytest.mark.parametrize(
    "name",
    [
        "train-3x48-noise",
        "train-3x64-pgd",
        "train-3x128-decay",
        "train-4x96-l1",
        "cnn-c4c8d64-plain",
        "sigmoid-2x32-plain",
    ],
)
def test_a_tiny_run_learns(name):
    (network,) = (network for network in NETWORKS if network.name == name)
    assert accuracy(fit_briefly(network, epochs=6), "validation") > 0.6


def test_fitting_is_repeatable():
    network = networks_with_role("train")[0]
    assert fit_briefly(network, epochs=1) == fit_briefly(network, epochs=1)
