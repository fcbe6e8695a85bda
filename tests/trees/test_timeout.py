"""The clock here advances by one at each reading, so a timeout of n strikes at the n-th check."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from rsb.support import Deadline, OutOfTime, deadline
from rsb_trees.checking.exploration import Exploration
from rsb_trees.checking.graphs import Graph
from rsb_trees.checking.verdicts import verify_model
from rsb_trees.networks import Encoding, LeafNetwork
from tiny import ABSOLUTE
from tree_files import model_of, statement, tree_text, variable

CLAIMS = """
    INVARSPEC {(lt, v, 2)} INVARSPEC {(lt, (mult, v, v), 10)}
    CTLSPEC {(always_finally, (eq, v, 3))} CTLSPEC {(exists_finally, (eq, v, 3))}
    LTLSPEC {(finally, (globally, (eq, v, 3)))} LTLSPEC {(globally, (implies, (eq, v, 3), (once, (eq, v, 2))))}
"""


@pytest.fixture
def clock(monkeypatch):
    readings = count()
    monkeypatch.setattr(deadline, "time", SimpleNamespace(perf_counter=readings.__next__))
    return readings


@pytest.fixture
def model(tmp_path):
    return model_of(
        tmp_path, tree_text(variable("v", "[0, 3]", "0"), CLAIMS, statement("v", "v, (min, 3, (add, v, 1))"))
    )


@pytest.mark.parametrize(("method", "decided"), [("auto", 6), ("states", 6), ("contracts", 2)])
def test_any_stage_stops_at_once_and_keeps_what_is_decided(model, clock, method, decided):
    first, whole = next(clock), verify_model(model, method)
    checks, counts = next(clock) - first, set()
    for timeout in range(1, checks + 20, 7):
        start, verdicts = next(clock), verify_model(model, method, timeout)
        assert next(clock) - start < timeout + 15
        for one, known in zip(verdicts, whole, strict=True):
            assert one.get("reason") == "the time ran out" or one["verdict"] == known["verdict"]
            assert ("trace" in one) == (one["verdict"] == "violated")
        counts.add(sum(one["verdict"] != "unknown" for one in verdicts))
    assert counts >= {0, 1, decided}


def test_the_states_are_explored_once(model, monkeypatch):
    runs, run = [], Exploration.run
    monkeypatch.setattr(Exploration, "run", lambda *arguments: runs.append(run(*arguments)))
    assert [one["verdict"] for one in verify_model(model)] == ["violated", "holds"] * 3
    assert len(runs) == 1


@pytest.mark.usefixtures("clock")
def test_a_network_stops_between_rows(tmp_path):
    network = LeafNetwork(ABSOLUTE.save(tmp_path / "n.onnx"), Encoding("table"))
    with pytest.raises(OutOfTime):
        network.evaluate(np.arange(100.0)[:, None], 0, False, Deadline(50))


@pytest.mark.usefixtures("clock")
def test_a_graph_search_that_would_end_late_is_not_begun():
    loops = np.broadcast_to(np.int32(0), 10**8)
    with pytest.raises(OutOfTime):
        Graph(1, loops, loops, Deadline(10)).components(np.broadcast_to(False, len(loops)))
