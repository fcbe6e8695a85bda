"""`unknown` says why."""

import json
from argparse import Namespace

import pytest

import stalls
from rsb.cli.verify import _report
from rsb.search import reasons
from rsb.strategies.heuristics.schedule import Schedule
from tiny import ABSOLUTE, Tiny, box_property, run


def verdict_and_reason(network, prop, **options):
    result = run(network, prop, Schedule(), **options)
    return result.verdict, result.reason


def a_third():
    network = ABSOLUTE.network("exact")
    return network, stalls.constrained_property(network, -1, 1, [1], 1, equal=[([3], 1)])


@pytest.mark.parametrize("splitting", ["neurons", "inputs"])
def test_a_counterexample_that_float32_cannot_hold(splitting):
    assert verdict_and_reason(*a_third(), splitting=splitting) == ("unknown", reasons.UNCONFIRMED)


def test_a_margin_of_zero_on_a_network_too_large_for_fractions(monkeypatch):
    network = Tiny.of(([[1], [-1]], [0, 0]), ([[-1, -1]], [0])).network("exact")
    prop = box_property(network, [1], -1, strict=True)
    assert verdict_and_reason(network, prop) == ("unsat", None)
    monkeypatch.setattr("rsb.search.exact.MAX_FREE_INPUTS", 0)
    assert verdict_and_reason(network, prop) == ("unknown", reasons.ROUNDING)


def test_a_margin_of_zero_on_a_curve():
    tiny = Tiny.of(([[1]], [0]), ([[1]], [0]))
    tiny.activation = "Sigmoid"
    prop = box_property(tiny.network(), [1], 0.5, 0, 1, strict=True)
    assert verdict_and_reason(tiny.network("exact"), prop) == ("unknown", reasons.CURVES)


def test_values_beyond_float32():
    network = Tiny.of(([[1e30], [-1e30]], [0, 0]), ([[1, 1]], [0])).network("exact")
    assert verdict_and_reason(network, box_property(network, [1], -1, -1e30, 1e30)) == ("unknown", reasons.OVERFLOW)


def test_a_full_queue(monkeypatch):
    for module in "team", "attempts":
        monkeypatch.setattr(f"rsb.search.{module}.QUEUE_BYTES", 0)
    assert verdict_and_reason(*stalls.curved(2, 2, 6, 1e-3)) == ("unknown", reasons.QUEUE)


def test_the_command_prints_it(capsys):
    result = run(*a_third(), Schedule())
    _report(result, Namespace(json=False, result=None))
    _report(result, Namespace(json=True, result=None))
    verdict, _, reason, record = capsys.readouterr().out.splitlines()
    assert (verdict, reason, json.loads(record)["reason"]) == ("unknown", reasons.UNCONFIRMED, reasons.UNCONFIRMED)
