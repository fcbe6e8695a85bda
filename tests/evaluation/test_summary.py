import numpy as np
import pytest

from rsb_agents.evaluation.ratios import paired_ratio
from rsb_agents.evaluation.results import Row
from rsb_agents.evaluation.summary import contradictions, summarise
from rsb_agents.evaluation.table import cells


def rows_of(**methods):
    return [
        Row("s", f"i{index}", method, verdict, seconds=seconds, subproblems=subproblems)
        for method, runs in methods.items()
        for index, (verdict, seconds, subproblems) in enumerate(runs)
    ]


ROWS = rows_of(
    fsb=[("unsat", 1, 40), ("unsat", 2, 50), ("timeout", 9, 100)],
    slow=[("unsat", 4, 10), ("timeout", 8, 2), ("timeout", 9, 2)],
)


def test_an_unsolved_run_is_charged_the_cap():
    _, slow = summarise(ROWS, 100)
    assert (slow.solved, slow.instances, slow.seconds, slow.subproblems) == (1, 3, 12, 110)
    assert (slow.subproblem_ratio.mean, slow.time_ratio.mean) == pytest.approx((0.5**0.5, 4))


def test_with_no_cap_a_count_that_was_cut_short_is_not_compared():
    assert summarise(ROWS, None)[1].subproblem_ratio.mean == pytest.approx(0.25)


def test_an_error_is_no_gain():
    _, broken = summarise(rows_of(fsb=[("unsat", 3, 40)], broken=[("error", 0, 0)]), None)
    assert (broken.solved, broken.seconds, broken.time_ratio.mean) == (0, 3, 1)


def test_nothing_solved_gives_no_ratio():
    assert str(summarise(rows_of(upb=[("timeout", 1, 4)]), None)[0].time_ratio) == "-"


def test_contradictions_are_found():
    assert contradictions(rows_of(a=[("sat", 1, 0), ("sat", 1, 0)], b=[("timeout", 1, 0), ("unsat", 1, 0)])) == ["i1"]


def test_intervals_are_paired_and_widen_with_the_spread_of_seeds():
    baseline = np.logspace(0, 5, 50)
    assert paired_ratio(baseline / 2, baseline) == pytest.approx((0.5, 0.5, 0.5))
    spread = paired_ratio(np.outer([0.25, 0.5, 1], baseline), baseline)
    assert spread.low < 0.35 < spread.mean == pytest.approx(0.5)
    assert spread.high > 0.7


def test_seeds_are_pooled_against_a_named_baseline():
    rows = rows_of(
        **{"fsb": [("unsat", 1, 80)], "upb": [("unsat", 1, 40)], "a#1": [("unsat", 1, 10)], "a#2": [("timeout", 1, 9)]}
    )
    *_, pooled = summarise(rows, 40, baseline="upb")
    assert (pooled.method, pooled.solved, pooled.subproblem_ratio.mean) == ("a", 0.5, pytest.approx(0.5))


def test_under_a_cap_a_time_that_was_cut_short_is_not_compared():
    rows = rows_of(fsb=[("unsat", 1, 40), ("unsat", 8, 50)], hasty=[("unsat", 2, 40), ("timeout", 1, 100)])
    assert summarise(rows, 100)[1].time_ratio.mean == pytest.approx(2)


def test_the_seeds_of_a_baseline_widen_the_interval():
    assert paired_ratio(np.full(9, 2), np.repeat([[1], [4]], 9, axis=1)) == pytest.approx((1, 0.5, 2))


WORKED = [row._replace(work=10 * row.subproblems, root_work=200) for row in ROWS]


def test_an_unsolved_run_is_charged_the_cap_on_work():
    _, slow = summarise(WORKED, None, max_work=1200)
    assert slow.work == 100 + 1200
    assert slow.work_ratio.mean == pytest.approx((100 / 400 * 1200 / 500) ** 0.5)
    assert slow.whole_work_ratio.mean == pytest.approx((300 / 600 * 1400 / 700) ** 0.5)
    assert (slow.subproblem_ratio.mean, slow.time_ratio.mean) == pytest.approx((0.25, 4))


@pytest.mark.parametrize("cap", [None, 100])
def test_work_that_another_limit_cut_short_is_not_compared(cap):
    _, slow = summarise(WORKED, cap)
    assert (slow.work_ratio.mean, slow.whole_work_ratio.mean) == pytest.approx((0.25, 0.5))


def test_work_that_was_not_counted_is_missing_and_not_zero():
    assert [row[-4:-1] for row in cells(summarise(ROWS, 100), "fsb")[1:]] == [["-"] * 3] * 2
    assert cells(summarise(ROWS[:3] + WORKED[3:], 100), "fsb")[2][-4:-1] == ["120", "-", "-"]


def test_an_error_is_charged_the_most_work():
    rows = [WORKED[0], Row("s", "i0", "broken", "error")]
    assert summarise(rows, None)[1].work == 400
