import json
import runpy
import sys

import numpy as np
import pytest

from rsb.cli import main
from rsb_trees.batches import Plan
from rsb_trees.checking.verdicts import verify_model
from rsb_trees.export.python import program_of
from rsb_trees.export.smv import smv_text
from rsb_trees.machine import Machine, choices_in, outputs_of
from rsb_trees.model import STATUSES
from rsb_trees.runtime import play
from tree_files import RandomTree, by_logic, model_of, nusmv


def trace_of(machine, ticks, random):
    """The verifier's model, under random choices."""
    states, records = {}, []
    for tick in range(ticks + 1):
        step, nodes = (machine.tick, machine.nodes) if tick else (machine.start, {})
        given = states | {c.gate: random.integers(c.gate.ends[0], c.gate.ends[1] + 1, 1) * 1.0 for c in step.choices}
        ((_, values),) = Plan([*outputs_of(step), *(g for pair in nodes.values() for g in pair)], [*given]).run(
            given, 1
        )
        assert not values[step.fault][0]
        states = {state: values[gate] for state, gate in zip(machine.states, step.following, strict=True)}
        pairs = zip(machine.slots, states.values(), strict=False)
        records.append(
            {
                "tick": tick,
                "nodes": {
                    name: STATUSES[int(values[its][0])] for name, (active, its) in nodes.items() if values[active][0]
                },
                "variables": {slot.name: machine.circuit.decoded(value[0], slot.kind) for slot, value in pairs},
                "choices": choices_in(machine, step, values, 0),
            }
        )
    return records


@pytest.mark.parametrize("seed", range(60))
def test_the_model_the_runner_and_the_export_give_one_trace(seed, tmp_path, capsys, monkeypatch):
    model = model_of(tmp_path, RandomTree(seed, tmp_path).text())
    expected = trace_of(Machine(model, lazy_networks=True), 16, np.random.default_rng(seed))
    assert list(play(program_of(model), 0, 0, [record["choices"] for record in expected])) == expected

    assert main(["tree", "export", str(model.path), "--to", "python", "--out", str(tmp_path / "out/p.py")]) == 0
    flags = ["--seed", str(seed), "--json"]
    assert main(["tree", "run", str(model.path), *flags]) == 0
    monkeypatch.setattr(sys, "argv", ["p.py", *flags])
    runpy.run_path(str(tmp_path / "out/p.py"), run_name="__main__")
    ran, exported = map(json.loads, capsys.readouterr().out.splitlines())
    assert ran == exported
    assert len(ran["ticks"]) == 11


@pytest.mark.parametrize("seed", range(12))
def test_nusmv_agrees_on_every_specification(seed, tmp_path):
    model = model_of(tmp_path, RandomTree(seed, tmp_path).text(depth=2))
    assert nusmv(smv_text(model)[0], tmp_path) == by_logic(verify_model(model))


@pytest.mark.parametrize("seed", range(6))
def test_contracts_never_contradict_the_list_of_states(seed, tmp_path):
    model = model_of(tmp_path, RandomTree(seed, tmp_path).text(depth=0))
    listed, proven = (verify_model(model, method)[:4] for method in ("states", "contracts"))
    assert {(a["verdict"], b["verdict"]) for a, b in zip(listed, proven, strict=True)} <= {
        ("holds", "holds"),
        ("violated", "violated"),
    }
