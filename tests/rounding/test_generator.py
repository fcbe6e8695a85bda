"""The trials reach what they claim to, and notice a verifier that leaves rounding out."""

import numpy as np
import pytest

from rounding.networks import TYPE_SHARES, draw
from rounding.trials import LEAST_PROVED, question_for, run_trial, share_proved
from rsb.formats.onnx import quantisers
from rsb.formats.onnx.graph import OPERATORS


@pytest.fixture(scope="module")
def draws():
    return [draw(seed) for seed in range(600)]


def live_operators(graph):
    """Those that the outputs depend on, since the importer drops the rest."""
    needed = {output.name for output in graph.output}
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            yield f"{node.domain}.{node.op_type}".lstrip(".")


def test_every_operator_is_drawn(draws):
    expected = {"If", "Loop", *OPERATORS} - set(quantisers.OPERATORS)  # test_quantised.py has those
    assert {name for drawn in draws for name in live_operators(drawn.model.graph)} == expected


def test_every_type_is_drawn(draws):
    questions = [question_for(drawn, np.random.default_rng(0)) for drawn in draws[:200]]
    assert {question.type for question in questions} == {"bfloat16", *TYPE_SHARES}
    assert 0 < sum(question.margin is None for question in questions) < 12


def test_a_box_holds_no_number_that_is_not_listed(draws):
    for values in (values for drawn in draws for values in drawn.values):
        following = np.nextafter(values[:-1], np.inf) if values.dtype.kind == "f" else values[:-1] + 1
        assert (following == values[1:]).all()


def test_a_seed_gives_the_same_network_whatever_was_drawn_before(draws):
    assert all(draw(seed).model == draws[seed].model for seed in range(599, 550, -1))


def test_exact_arithmetic_proves_what_a_run_contradicts():
    trials = [run_trial(seed, "exact") for seed in range(40)]
    assert sum(trial.at_extreme == "unsat" for trial in trials) >= 5
    assert share_proved(trials) >= LEAST_PROVED - 0.05  # so few vary more
