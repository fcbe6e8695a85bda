import itertools
from pathlib import Path

import pytest

from rsb.support.errors import InputError
from rsb_agents.evaluation.results import Row, append_rows, open_folder, read_rows, write_rows

OLD = Row("suite", "instance", "fsb", "sat")


@pytest.mark.parametrize("case", ["new", "changed", "overwritten"])
def test_a_kill_between_any_two_files_goes_on_with_no_stale_row(tmp_path, monkeypatch, case):
    plan, contents = {"timeout": 2 if case == "overwritten" else 1}, {"suite": {"instance": "new"}}

    def killing_after(moves, move):
        def moved(*arguments, **keywords):
            move(*arguments, **keywords)
            if not moves.pop():
                raise KeyboardInterrupt

        return moved

    for count in itertools.count():
        folder, moves = tmp_path / str(count), [False] + [True] * count
        if case != "new":
            open_folder(folder, {"timeout": 1}, False, False, {"suite": {"instance": "old"}})
            append_rows(folder, [OLD])
        with monkeypatch.context() as patched:
            for name in "replace", "unlink":
                patched.setattr(Path, name, killing_after(moves, getattr(Path, name)))
            try:
                open_folder(folder, plan, case == "overwritten", False, contents)
                break
            except KeyboardInterrupt:
                pass
        assert open_folder(folder, plan, False, False, contents) == read_rows(folder) == []
    assert count >= 2


def test_a_header_with_no_plan_goes_on(tmp_path):
    write_rows(tmp_path, [])
    assert open_folder(tmp_path, {}, False, False) == []


@pytest.mark.parametrize("name", ["results.csv", "evaluation.json"])
def test_a_users_own_file_is_not_taken_for_a_killed_run(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        open_folder(tmp_path, {}, False, False)
    assert (tmp_path / name).read_text() == "mine"


def test_a_header_of_format_1_with_no_plan_goes_on(tmp_path):
    sample = Path(__file__).parents[1] / "samples/evaluation-1/results.csv"
    (tmp_path / "results.csv").write_bytes(sample.read_bytes().splitlines(keepends=True)[0])
    assert open_folder(tmp_path, {}, False, False) == []
    append_rows(tmp_path, [row := OLD._replace(work=5, root_work=7)])
    assert read_rows(tmp_path) == [row]
