import re
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import pytest
from llvmlite import binding

import rsb_agents
from rsb import VERIFIER_VERSION, InputError, Upb
from rsb.instances import digest, instance_digests, load_suite
from rsb.search import Verification
from rsb.support import Deadline
from rsb_agents.commands import evaluate_main
from rsb_agents.evaluation import PROTOCOLS, read_rows, write_rows
from rsb_agents.evaluation.benchmark import leaderboard_of
from rsb_agents.evaluation.summary import contradictions

V1 = PROTOCOLS["v1"]
ROOT = Path(__file__).parents[2]
SHIPPED_WORK = 2, "1799409eb127309b"  # the verifier's version, and a digest of the rows that it made


def test_v1_is_frozen():
    assert (V1.suite, V1.max_work, V1.baseline, V1.arithmetic) == ("hard", 4e10, "schedule", "exact")
    assert digest(repr(instance_digests(load_suite("hard"))).encode()) == "1d71f1fc2e3f617f"


def test_the_baselines_work_changes_only_with_the_verifiers_version():
    cells = sorted((row.method, row.instance, row.found, row.root_work, row.work) for row in V1.shipped_rows())
    assert (VERIFIER_VERSION, digest(repr(cells).encode())) == SHIPPED_WORK


def test_the_baselines_still_do_their_shipped_work():
    """On the cheapest search of each family. If this fails, scores are no longer comparable with published ones."""
    methods = {name: name for name in ("schedule", "fsb", "upb", "rsb")} | {"learned#0": "learned"}
    shipped = {(row.method, row.instance): row for row in V1.shipped_rows()}

    def cost(instance):
        rows = [shipped[method, instance.name] for method in methods]
        return sum(row.root_work + row.work for row in rows) if all(row.subproblems > 4 for row in rows) else np.inf

    cheapest = {instance.name.partition("-")[0]: instance for instance in sorted(load_suite("hard"), key=cost)[::-1]}
    suites = {"hard": list(cheapest.values())}
    rows = rsb_agents.evaluate(methods, suites=suites, baselines=(), max_work=V1.max_work, workers=1).rows
    ours, theirs = (
        [(row.root_work, row.work) for row in some]
        for some in (rows, [shipped[row.method, row.instance] for row in rows])
    )
    assert len(rows) == 25
    if binding.get_host_cpu_features().get("avx512f"):
        assert ours == theirs
    else:  # narrower vectors sum in another order, and so grow slightly different trees
        assert np.log(np.divide(ours, theirs)).mean(axis=0) == pytest.approx([0, 0], abs=0.15)


def test_every_baseline_has_a_row_for_every_instance_and_none_contradicts_another():
    rows, names = V1.shipped_rows(), [instance.name for instance in load_suite("hard")]
    methods = {row.method for row in rows}
    assert {method.partition("#")[0] for method in methods} >= {"schedule", "fsb", "rsb", "tree-dqn", "stock-sac"}
    assert all([row.instance for row in rows if row.method == method] == names for method in methods)
    assert {row.verifier_version for row in rows} == {VERIFIER_VERSION}
    assert not contradictions(rows) and not any(row.error for row in rows)
    assert not any(row.found == "unsat" for row in rows if "/sat/" in row.instance)
    assert all((row.verdict in ("sat", "unsat")) == (V1.score(row) > 0) for row in rows)


def test_a_verdict_after_the_budget_is_a_timeout_in_every_file(tmp_path, monkeypatch, no_plots):
    def run(max_work):
        monkeypatch.setitem(PROTOCOLS, "v1", replace(V1, max_work=max_work))
        result = rsb_agents.evaluate({"upb": "upb"}, benchmark="v1", limit=1, out=tmp_path)
        (entry,) = (entry for entry in result.leaderboards[0].entries if not entry.shipped)
        assert read_rows(tmp_path) == result.rows
        assert (entry.solved, result.lines[0].solved) == (0, 0)
        assert "| 0/1 |" in (tmp_path / "table.md").read_text()
        return result.rows

    whole = Verification(*load_suite("hard")[0].load()).run(Upb(), Deadline())
    cap = whole.work + whole.root_work / 2  # enough for the search, but not with the root
    (row,) = run(cap)
    assert (row.verdict, row.late_verdict) == ("timeout", "unsat")
    assert contradictions([row, row._replace(verdict="sat", late_verdict="")]) == [row.instance]
    write_rows(tmp_path, [row._replace(verdict="unsat", late_verdict="")])  # as format 2 held it
    assert run(cap) == [row]


def test_the_tiers_are_far_apart_and_the_schedule_solves_three_quarters():
    rows = [row for row in V1.shipped_rows() if row.method == "schedule"]
    work = [median(row.work for row in rows if f"/{tier}/" in row.instance) for tier in "123"]
    assert 4 < work[1] / work[0] < 25 and 3 < work[2] / work[1] < 25
    assert np.mean([V1.score(row) > 0 for row in rows]) >= 0.75


def test_the_page_shows_the_shipped_results():
    page = (ROOT / "docs/reference/benchmark.md").read_text().replace("\\", "")
    for method, _, *figures in leaderboard_of(V1, "", [], V1.shipped_rows()).cells()[1:]:
        assert f"| {' | '.join([method, *figures])} |" in page


def test_with_no_method_the_command_prints_the_leaderboard_and_writes_nothing(tmp_path, capsys):
    assert evaluate_main(["--benchmark", "V1", "--out", str(tmp_path / "out")]) == 0
    assert re.search(r"^Benchmark v1\n.*\nlearned +shipped(.*\n)+schedule +shipped", capsys.readouterr().out)
    assert not (tmp_path / "out").exists()


def test_an_agent_gets_a_row_beside_the_shipped_ones(tmp_path):
    agents = {"=mine": lambda observation: observation["omega"].argmax(), "schedule": "schedule"}
    result = rsb_agents.evaluate(agents, benchmark="v1", limit=1, out=tmp_path)
    (board,) = result.leaderboards
    assert "no score of v1" in repr(result)
    entries = {(entry.method, entry.shipped): entry for entry in board.entries}
    assert entries["=mine", False].solved == 1
    assert entries["schedule", False].solved == entries["schedule", True].solved
    assert all((tmp_path / name).stat().st_size for name in ("leaderboard.md", "leaderboard.tex", "profiles.pdf"))


def test_other_suites_make_a_second_table(tmp_path, capsys, jobs_in_this_process, no_plots):
    command = ["--benchmark", "v1", "--methods", "upb", "--suites", "validation", "--limit", "1", "--workers", "1"]
    assert evaluate_main([*command, "--arithmetic", "rounded", "--out", str(tmp_path)]) == 0
    first, second = capsys.readouterr().out.split("Other suites")
    assert "in exact arithmetic" in first and "in rounded arithmetic" in second
    assert re.search(r"upb +this run", first) and re.search(r"schedule +this run", second)
    assert {(row.suite, row.method) for row in read_rows(tmp_path / "public")} == {
        ("validation", "schedule"),
        ("validation", "upb"),
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"benchmark": "v9"}, "one of v1"),
        ({"timeout": 1}, "fixes the budget"),
        ({"suites": "hard"}, "by itself"),
        ({"arithmetic": "rounded"}, "fixes the arithmetic"),
    ],
)
def test_the_protocol_cannot_be_bent(tmp_path, arguments, cause):
    with pytest.raises(InputError, match=cause):
        rsb_agents.evaluate("upb", **{"benchmark": "v1", "out": tmp_path} | arguments)


def test_one_seed_is_refused_as_the_baseline_before_anything_runs(tmp_path, capsys):
    command = ["--benchmark", "v1", "--methods", "mine#1=upb", "--baseline", "mine#1", "--limit", "1", "--workers", "1"]
    assert evaluate_main([*command, "--out", str(tmp_path / "out")]) == 1
    assert "none of the methods mine" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_other_suites_alone_leave_an_earlier_leaderboard(tmp_path, jobs_in_this_process, no_plots):
    (tmp_path / "leaderboard.md").write_text("mine")
    command = ["--benchmark", "v1", "--suites", "validation", "--limit", "1", "--workers", "1"]
    assert evaluate_main([*command, "--out", str(tmp_path)]) == 0
    assert (tmp_path / "leaderboard.md").read_text() == "mine" and (tmp_path / "public/leaderboard.md").exists()
