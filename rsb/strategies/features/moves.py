"""The family `moves`: a row for each move on offer. The splits come first, and ω follows the schedule's forecasts."""

from typing import cast

import numpy as np

from rsb.bounds.kernel import input_scores
from rsb.compiled import CALL, METER, spend
from rsb.search import InputProblem, Subproblem, has_curves, has_rectifiers, trails
from rsb.strategies.heuristics import (
    MOST_NARROWINGS,
    is_lost,
    pass_work,
)

from .first_look import first_look
from .linear import describe_linearly
from .menu import SPECIAL, code_of
from .move_rows import GOALS, KIND, RELAXED, SHARED, write_inputs, write_rows
from .opening import describe_goals, describe_opening
from .parts import FEATURE_LIMIT

_NO_SHARES = np.zeros(1)
_PASSES_FOR_A_BOX = 40


def describe_moves(
    subproblem: Subproblem, counts: tuple[int, int, int], codes: np.ndarray, omega: np.ndarray, features: np.ndarray
) -> int:
    """`counts` are those of the shortlist of neurons. Returns the number of rows written."""
    problem, (special, is_plain, outlook) = subproblem.problem, first_look(subproblem)
    relaxation, folded, is_box = problem.relaxation, problem.folded, outlook is None
    if special or is_plain or subproblem.others:  # any split parts the goals
        counts = 1, 0, 0
    if outlook is None:
        count, forecast = _describe_box(cast(InputProblem, problem), subproblem, sum(counts), codes, omega, features)
        shares = _NO_SHARES
    else:
        count = describe_linearly(problem, subproblem, *counts, False, codes, omega, features)
        forecast, shares = tuple(outlook[0]), outlook[2]
    may_narrow = subproblem.idle < MOST_NARROWINGS and not (special or is_plain or is_box or subproblem.others)
    curves = has_curves(relaxation)
    facts = (
        subproblem.gap, float(relaxation.folded.neurons), float(len(relaxation.free_inputs)),
        float(len(folded.cut_owner)), len(relaxation.layer_start) - 1.0, float(curves),
        float(not is_box and has_rectifiers(relaxation)), float(is_box), float(subproblem.idle), float(may_narrow),
        float(curves and is_lost(subproblem)),
    )  # fmt: skip
    if subproblem.others:
        describe_goals(subproblem, features[0, GOALS:])
    count = write_rows.call(subproblem.trail, forecast, shares, facts, count, codes, omega, features, METER.counts)
    if special:
        codes[0], features[0, KIND], features[0, KIND + SPECIAL] = code_of(SPECIAL, 0, 0), 0, 1
    elif subproblem.is_opening and not (is_plain or is_box):
        count = describe_opening(subproblem, count, codes, omega, features)
    return count


def _describe_box(
    problem: InputProblem, part: Subproblem, most: int, codes: np.ndarray, omega: np.ndarray, features: np.ndarray
) -> tuple[int, tuple[float, ...]]:
    """The number of splits, and what stands for a forecast."""
    box, relaxed = problem.box(part), problem.relaxed(part)
    scores, candidates = input_scores(box), np.flatnonzero(problem.candidates(part))
    chosen = candidates[np.argsort(-scores[candidates], kind="stable")[:most]]
    codes[: len(chosen)], omega[: len(chosen)] = chosen, np.fmin(scores[chosen] / part.gap, 1e6) + 1e-6
    write_inputs.call(box.least, box.most, box.slope, box.blame, part.gap, chosen, features)
    open_goals = np.count_nonzero(box.bounds[: len(problem.goals)] <= 0)
    features[0, GOALS], features[0, RELAXED] = np.log1p(open_goals), np.log1p(relaxed) - 3
    features[0, SHARED + 4] = max(np.log(part.gap / max(-problem.root_bound, 1e-30)) / 3 + 1, -FEATURE_LIMIT)
    spend(CALL, 26)
    split_work = part.trail[trails.SPLIT + trails.MOVE_WORK] or _PASSES_FOR_A_BOX * float(pass_work(problem.folded) + 1)
    left = min(part.gap / (float(scores[chosen[0]]) + 1e-30), 1e3)
    return len(chosen), (left, split_work, 100 * split_work, relaxed + 1.0, *[0.0] * 8)
