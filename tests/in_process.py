"""Workers without processes."""

import pickle

import pytest

from rsb.jobs.base import Workers


class InThisProcess(Workers):
    def run(self, function, jobs):
        for job in jobs:
            try:
                outcome = _sent(_sent(function)(_sent(job)))
            except Exception as error:
                outcome = error
            yield job, outcome

    def close(self):
        pass


def _sent(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture
def jobs_in_this_process(monkeypatch):
    """A new worker spends longer on its imports than on tiny jobs. test_workers.py runs them in real workers."""
    monkeypatch.setattr("rsb.jobs.local.Processes", lambda count: InThisProcess())
