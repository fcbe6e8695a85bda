import pytest

from in_process import jobs_in_this_process

__all__ = ["jobs_in_this_process"]


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing a report's plots takes longer than a tiny evaluation."""
    for module in "benchmark.scoring", "report":
        monkeypatch.setattr(f"rsb_agents.evaluation.{module}.drawn", lambda draw, *kinds: [b""] * len(kinds))
