"""Confirming a verdict without trusting the search that gave it."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import rsb
import rsb_check
from rsb.formats import Witness
from rsb.instances import Instance
from rsb.search import Result, Strategy
from rsb.support import InputError, describe

from .results import FAILED, PASSED

_MORE_WORK, _LEAST_WORK = 10, 1e10  # the search for a certificate can take another course


def certified(instance: Instance, strategy: Strategy, result: Result) -> str:
    """The column `certified`. The proof of an `unsat` is made again, so that writing it takes no part in a time."""
    try:
        if result.witness:
            return PASSED if _replays(instance, result.witness) else f"{FAILED}: the witness is no counterexample"
        return _checked(instance, strategy, result) if result.verdict == "unsat" else ""
    except rsb_check.Rejected as rejection:
        return f"{FAILED}: {rejection}"
    except (InputError, OSError) as error:
        return f"not covered: {describe(error)}"


def _checked(instance: Instance, strategy: Strategy, result: Result) -> str:
    with TemporaryDirectory() as folder:
        (network, specification), file = instance.files(Path(folder)), Path(folder, "certificate")
        most = _MORE_WORK * (result.work + result.root_work) + _LEAST_WORK
        again = rsb.verify(
            network, specification, strategy=strategy, max_work=most, arithmetic=result.arithmetic, certificate=file
        )
        if again.verdict != "unsat":
            return f"{FAILED if again.witness else 'not covered'}: with a certificate the verdict is {again.verdict}"
        assert not isinstance(network, Mapping)
        rsb_check.check(network, specification, file)
    return PASSED


def _replays(instance: Instance, witness: Witness) -> bool:
    """In onnxruntime, on the property as it was read. An end of a box counts as it is written, or rounded."""
    (network, prop), inputs = instance.load(), witness.inputs
    outputs = network.replay(inputs)
    for region in prop.regions:
        with np.errstate(over="ignore"):
            least, most = network.rounded(np.stack([region.lower, region.upper]))
        is_inside = (np.minimum(least, region.lower) <= inputs) & (inputs <= np.maximum(most, region.upper))
        is_inside &= region.ball is None or region.ball.holds(inputs)
        if is_inside.all() and any(goal.is_met(inputs, outputs) for goal in region.goals):
            return bool((network.rounded(inputs) == inputs).all() and not (inputs[prop.integer] % 1).any())
    return False
