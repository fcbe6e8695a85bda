import resource
from contextlib import contextmanager

import numpy as np
import pytest

from rsb.formats.vnncomp import ListedInstance, write_instance_list, write_result
from rsb.formats.vnnlib.writer import write_property
from rsb.instances import around_image
from rsb.instances.builtin import write_suite_file
from rsb.support.files import replace_file
from rsb.support.flags import describe
from rsb_agents.evaluation.results import Row, append_rows, write_rows
from rsb_agents.settings.schema import Settings
from rsb_agents.studies import board
from rsb_agents.training.logs import open_log
from rsb_agents.training.stored import write_arrays

ROWS = [Row("suite", "instance", "fsb", "unsat", seconds=1.0, subproblems=3)]
WRITES = {
    "rows": ("results.csv", lambda path: write_rows(path.parent, ROWS)),
    "more rows": ("results.csv", lambda path: append_rows(path.parent, ROWS)),
    "checkpoint": ("state.safetensors", lambda path: write_arrays(path, {"a": np.zeros(3)})),
    "board": ("events.out.tfevents.0.study", lambda path: board._write(path, [])),
    "log": ("events.out.tfevents", lambda path: open_log(path.parent, Settings(), 0)),
    "verdict": ("result.txt", lambda path: write_result(path, "unsat")),
    "list": ("instances.csv", lambda path: write_instance_list(path, [ListedInstance(path, path, 1)])),
    "property": ("p.vnnlib", lambda path: write_property(around_image(np.zeros(2), 0, 2).within(0.1), path)),
    "suite": ("suite.json", lambda path: write_suite_file(path, {}, [])),
}


@contextmanager
def full_disk():
    """As on a full disk, files open and then take no more than a few bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(("name", "write"), WRITES.values(), ids=WRITES)
def test_a_failed_write_names_its_file(tmp_path, name, write):
    with pytest.raises(OSError) as failure, full_disk():
        write(tmp_path / name)
    assert describe(failure.value).startswith(str(tmp_path / name))
    assert not list(tmp_path.glob("*.partial"))


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    replace_file(tmp_path / "file", "earlier")
    with pytest.raises(OSError), full_disk():
        replace_file(tmp_path / "file", "later")
    assert (tmp_path / "file").read_text() == "earlier"
