import runpy
from pathlib import Path

import pytest

from rsb_agents import evaluate


@pytest.mark.parametrize("script", ["maskable_ppo.py", "stock_sac.py"])
def test_a_stock_model_trains_and_is_evaluated_on_another_kind_of_network(script, small_trees, tmp_path, monkeypatch):
    monkeypatch.setattr("rsb_agents.evaluation.report.write_report", lambda *arguments: None)
    train = runpy.run_path(str(Path(__file__).parents[2] / "examples" / script))["train"]
    model = train(small_trees.instances[:1], 120, 0)
    assert model._n_updates > 0
    rows = evaluate(model, suites="sigmoid", limit=2, baselines=(), max_subproblems=10, out=tmp_path).rows
    assert not any(row.error for row in rows)
    assert any(row.subproblems for row in rows)


def test_maskable_ppo_trains_on_whole_proofs_and_runs_as_a_strategy(small_proofs, tmp_path, monkeypatch):
    monkeypatch.setattr("rsb_agents.evaluation.report.write_report", lambda *arguments: None)
    train = runpy.run_path(str(Path(__file__).parents[2] / "examples/maskable_ppo.py"))["train"]
    model = train(small_proofs.instances, 120, 0, proof=True)
    assert model._n_updates > 0
    of_v0 = str(Path(__file__).parents[1] / "samples/policy-4-moves.safetensors")
    rows = evaluate(model, suites=small_proofs.instances[:2], baselines=of_v0, max_work=3e8, out=tmp_path).rows
    assert not any(row.error for row in rows)
    assert len({(row.instance, row.root_work) for row in rows}) == 2  # both have the fixed opening of Proof-v0
