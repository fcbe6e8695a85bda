import numpy as np
import pytest

from rsb import verify
from rsb.cli import main
from rsb.formats.vnncomp import read_instance_list
from rsb.formats.vnnlib.reader import read_property
from rsb.instances.catalogue import load_pool, networks_with_role

NETWORK = networks_with_role("validation")[0].path


def make(tmp_path, out, *flags, **arrays):
    images, labels = load_pool("validation")
    np.savez(tmp_path / "images.npz", **(arrays or {"images": images[:20], "labels": labels[:20]}))
    return main(["instances", str(NETWORK), str(tmp_path / "images.npz"), "--out", str(tmp_path / out), *flags])


def test_instances_need_branching_and_repeat_from_the_seed(tmp_path):
    for out, workers in ("a", "2"), ("b", "1"):
        assert make(tmp_path, out, "--count", "3", "--seed", "1", "--workers", workers) == 0
    assert (tmp_path / "a/instances.csv").read_text() == (tmp_path / "b/instances.csv").read_text()
    listed = read_instance_list((tmp_path / "a").rename(tmp_path / "moved") / "instances.csv")
    assert [verify(row.network, row.specification, max_subproblems=0).verdict for row in listed] == ["timeout"] * 3
    assert make(tmp_path, "b") == 1


def test_mean_and_deviation(tmp_path, jobs_in_this_process):
    assert make(tmp_path, "a", "--count", "1", "--mean", "0.1", "--deviation", "0.8") == 0
    (region,) = read_property(read_instance_list(tmp_path / "a/instances.csv")[0].specification).regions
    assert (region.lower.min(), region.upper.max()) == pytest.approx((-0.125, 1.125))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"a": [1], "b": [1]}, "say which to use"),
        ({"images": np.full((1, 784), 256), "labels": [0]}, "whole numbers from 0 to 255"),
        ({"images": np.zeros((1, 3, 32, 32), np.uint8), "labels": [0]}, "784 inputs"),
        ({"images": np.zeros((2, 28, 28), np.uint8), "labels": [0]}, "each of the 2 images"),
        ({"images": np.zeros((1, 28, 28), np.uint8), "labels": [10]}, "10 outputs"),
        ({"images": np.array([{}]), "labels": [0]}, "plain arrays"),
        ({"images": load_pool("validation")[0][:1], "labels": (load_pool("validation")[1][:1] + 1) % 10}, "only 0 of"),
    ],
)
def test_bad_images_are_refused(tmp_path, capsys, jobs_in_this_process, arrays, cause):
    assert make(tmp_path, "a", **arrays) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "a/instances.csv").exists()
