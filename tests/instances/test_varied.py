from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from rsb import InputError
from rsb.formats import cases_of
from rsb.instances import Architecture, Convolution, load_suite, to_onnx
from rsb.instances.families import write_member
from rsb.instances.families.designs import Design
from rsb.instances.families.networks import fitted
from rsb.instances.families.tasks import advisories
from rsb.instances.families.variety import design_of
from rsb.instances.fitting import _enclosure, build
from rsb.instances.varied import VARIED_FAMILIES, _members
from rsb.search import roots_of


def test_a_suite_is_made_once_and_its_instances_are_left_open(monkeypatch, capsys):
    monkeypatch.setattr("rsb.instances.varied._make", lambda folder, pool, members: [
        folder.mkdir(exist_ok=True) or write_member(folder, family, pool, number) for family, number in members
    ])  # fmt: skip
    instances = load_suite(name := "varied-train:networks=10,only=wide+formulas")
    assert "fitting 2 networks" in capsys.readouterr().err
    assert [one.name.partition("/")[0] for one in instances] == ["wide-train2", "formulas-train9"] * 6
    assert all(isinstance(roots := roots_of(*cases_of(*one.load())), list) and roots for one in instances)
    assert [len(goal.limits) for goal in instances[1].region.goals] == [2]
    assert [one.name for one in load_suite(name)] == [one.name for one in instances]
    assert not capsys.readouterr().err


def test_a_family_can_be_left_out_and_the_others_stay_the_same():
    whole, part = (set(_members(f"varied-train{options}")[1]) for options in ("", ":without=CNN+wide"))
    assert len(whole) == 300 and {family for family, _ in whole - part} == {"cnn", "wide"} and part < whole


@pytest.mark.parametrize("options", ["networks=0", "only=trees", "size=3", "only=cnn,without=cnn"])
def test_bad_options_are_refused_before_any_fitting(options):
    with pytest.raises(InputError, match="varied-train"):
        load_suite(f"varied-train:{options}")


def test_the_designs_vary():
    families = [family for family in VARIED_FAMILIES if family not in ("formulas", "cnn", "residual")]
    designs = [
        design_of(family, "train", np.random.default_rng([seed, len(family)]))
        for family in families
        for seed in range(12)
    ]
    assert {design.method for design in designs} >= {"plain", "pgd", "interval", "pruned", "distilled"}
    assert {len(design.architecture.widths) for design in designs} >= {1, 2, 4, 6}
    assert len({design.task.shape for design in designs}) > 12


def test_skips_are_exported_and_enclosed():
    torch.manual_seed(0)
    model = build(Architecture((6, 6), (Convolution(2, 4, 2), Convolution(2, 3, 1)), "leaky", skips=True), (1, 6, 6), 3)
    exported, centre = to_onnx(model, "skips", (1, 6, 6), 3), torch.rand(1, 1, 6, 6)
    assert [node.op_type for node in exported.graph.node].count("Add") == 2
    (outputs,) = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"image": centre.numpy()})
    assert outputs == pytest.approx(model(centre).detach().numpy(), abs=1e-5)
    middle, radius = _enclosure(model, centre, torch.full_like(centre, 0.1))
    assert ((model(centre + 0.1 * torch.randn(200, 1, 6, 6).sign()) - middle).abs() <= radius).all()


def test_each_way_of_training_leaves_its_mark():
    task = advisories(np.random.default_rng(0))
    inputs, labels = (torch.tensor(array) for array in task.for_instances(np.random.default_rng(1), 300))
    task, inputs = task.__class__(**vars(task) | {"threat": task.threat._replace(radius=0.2)}), inputs.float()
    models = {
        method: fitted(Design(task, Architecture((24, 24)), method, 200), np.random.default_rng(0), 500, 32)
        for method in ("plain", "interval", "pruned", "distilled")
    }
    assert all((model(inputs).argmax(1) == labels).float().mean() > 1.3 / task.outputs for model in models.values())
    widths = {name: _enclosure(model, inputs, torch.full_like(inputs, 0.1))[1].mean() for name, model in models.items()}
    assert widths["interval"] < 0.7 * widths["plain"]
    assert [(models[name][3].weight == 0).float().mean() > 0.75 for name in ("pruned", "plain")] == [True, False]


def test_a_suite_file_of_format_2_keeps_the_rows_of_each_goal():
    (instance,) = load_suite(Path(__file__).parents[1] / "samples/suite-2.npz")
    goals = [(goal.outputs.tolist(), goal.limits.tolist()) for goal in instance.region.goals]
    assert goals == [([[1, 0], [0, 1]], [1, 2]), ([[1, 1]], [3])]
