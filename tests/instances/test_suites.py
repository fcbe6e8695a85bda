from pathlib import Path

import pytest

from rsb import InputError
from rsb.formats.cases import cases_of
from rsb.instances import load_suite
from rsb.instances.builtin import pool_of
from rsb.instances.suites import RECIPES, Recipe, make_suite
from rsb.search import before_splits, roots_of


@pytest.mark.parametrize("name", RECIPES)
def test_a_suite_has_its_size_its_own_networks_and_needs_branching(name):
    suite = load_suite(name)
    assert len({instance.name for instance in suite}) == RECIPES[name].size
    assert {instance.network.role for instance in suite} == {name}
    roots = (roots_of(cases_of(*instance.load())[0], before_splits) for instance in suite[:3])
    assert any(isinstance(found, list) and found for found in roots)


def test_training_sees_only_dense_relu_networks_and_its_own_images():
    for instance in load_suite("train"):
        architecture = instance.network.architecture
        assert (architecture.convolutions, architecture.activation, pool_of(instance.network)) == ((), "relu", "train")
    for name in "fnn", "cnn", "sigmoid":
        assert {pool_of(instance.network) for instance in load_suite(name)} == {"test"}
        assert len({instance.network for instance in load_suite(name)}) >= 2


def test_generation_is_seeded_and_a_small_suite_starts_a_larger_one(tmp_path):
    def names(size, seed):
        make_suite("validation-sigmoid", Recipe(size, 0.5), seed, tmp_path / "suite.json")
        return [instance.name for instance in load_suite(tmp_path / "suite.json")]

    assert names(2, 1)[:1] == names(1, 1) != names(1, 2)


def test_a_suite_file_of_format_1_opens():
    (instance,) = load_suite(Path(__file__).parents[1] / "samples/suite-1.json")
    assert (instance.name, instance.timeout, instance.load()[0].input_size) == ("fnn-2x128-plain/7/0.02", 3, 784)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not a suite file"),
        ('{"format": 2}', "format is 2"),
        ('{"format": 1, "timeout": 1, "instances": [1]}', "1 is not"),
    ],
)
def test_a_damaged_suite_file_is_refused(tmp_path, text, cause):
    (tmp_path / "suite.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_suite(tmp_path / "suite.json")
