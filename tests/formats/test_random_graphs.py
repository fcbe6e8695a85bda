"""Random graphs of all operators agree with onnxruntime, and their verdicts with dense sampling."""

import itertools

import numpy as np
import pytest

import rsb
from onnx_graphs import read_and_compare
from random_graphs import RECIPES, random_graph, sampled_outputs
from rsb.formats.onnx.graph import OPERATORS

METHODS = {"strategy": "schedule"}, {}, {"branching": "fsb"}
SETTINGS = [{**method, "splitting": kind} for method, kind in itertools.product(METHODS, ("auto", "neurons", "inputs"))]
ON_CONSTANTS_ONLY = {"Constant", "ConstantOfShape", "IsInf", "IsNaN", "Mod", "NonZero", "Range", "Shape", "Size"}


def verdict(path, outputs, sign, margin, **settings):
    """On whether sign times the output passes its greatest sample by that share of the samples' range."""
    threshold = (sign * outputs).max() + margin * max(np.ptp(outputs), 0.01)
    return rsb.verify_box(path, -1, 1, [([[-sign]], [-threshold])], timeout=60, **settings).verdict


def test_the_recipes_use_every_operator():
    used = {node.op_type for seed in range(len(RECIPES)) for node in random_graph(seed, depth=1)[0].nodes}
    left_out = {name for name in OPERATORS.keys() - used - ON_CONSTANTS_ONLY if not name.startswith("ai.onnx.ml")}
    # Later opsets call Upsample Resize, and quantisers have tests of their own.
    assert left_out == {"Upsample", "QuantizeLinear", "DequantizeLinear"}


@pytest.mark.usefixtures("no_attacks")
@pytest.mark.parametrize("seed", range(len(RECIPES)), ids=RECIPES)
def test_a_sampled_output_is_never_ruled_out(tmp_path, seed):
    path = random_graph(seed, depth=2)[0].save(tmp_path)
    outputs, settings = sampled_outputs(read_and_compare(path)), SETTINGS[seed % len(SETTINGS)]
    assert verdict(path, outputs, (-1) ** seed, -1e-3, max_subproblems=40, **settings) != "unsat"


@pytest.mark.parametrize("seed", range(len(RECIPES)), ids=RECIPES)
def test_an_output_beyond_the_samples_is_ruled_out(tmp_path, seed):
    path = random_graph(seed, depth=1)[0].save(tmp_path)
    network, settings = read_and_compare(path), SETTINGS[seed % len(SETTINGS)]
    # Splitting inputs alone never gets clear of a jump, and splitting neurons alone is slow on products.
    may_stall = settings["splitting"] != "auto" and any(layer.operator.is_linked for layer in network.layers)
    found = verdict(path, sampled_outputs(network), (-1) ** seed, 0.05, max_subproblems=2000, **settings)
    assert found == "unsat" or (found == "timeout" and may_stall)
