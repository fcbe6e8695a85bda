"""The family `moves`: a row for each move on offer. The splits come first, and ω follows the menu's forecasts."""

import math

import numpy as np

from rsb.bounds.kernel import input_score, take_best, unpack_box
from rsb.compiled import STREAM, Workspace, borrow, charge, clear, kernel, linked, on_stack, pointer
from rsb.search.engine import SPLIT, Node, Request, gap_of
from rsb.strategies.heuristics import MOST_NARROWINGS, Forecast, compiled_pass_work, foresee, weigh

from .codes import SPECIAL, Look, compiled_code_of, take_a_look
from .linear import describe_splits
from .menu import CompiledMenu
from .move_names import BLAME, COLUMNS, GOALS, KIND, RELAXED, SHARED
from .move_rows import write_rows
from .parts import FEATURE_LIMIT, magnitude
from .shortlist import Shortlisting

_PASSES_FOR_A_BOX = 40


@linked
def _describe_box(
    part: Node, most: int, forecast: Forecast, codes: np.ndarray, omega: np.ndarray, features: np.ndarray
) -> int:
    """Write the rows of its splits and what stands for a forecast. Returns the number of rows."""
    folded, gap, first = part.frame.folded, gap_of(part), features[0]
    box, count = (
        unpack_box(folded, part.part),
        take_best(pointer(part.shares, 0), folded.inputs, most, pointer(codes, 0)),
    )
    blames = slopes = open_goals = 0.0
    for i in range(folded.inputs):
        blames, slopes = blames + abs(box.blame[i]), slopes + abs(box.slope[i])
    for goal in range(len(part.question.goal_start) - 1):
        open_goals += box.bounds[goal] <= 0
    first[SHARED], first[SHARED + 1] = magnitude(blames / gap), magnitude(slopes / gap)
    first[SHARED + 4] = max(math.log(gap / max(-part.question.root_bound, 1e-30)) / 3 + 1, -FEATURE_LIMIT)
    first[GOALS], first[RELAXED] = math.log(1 + open_goals), math.log(1 + part.relaxed) - 3
    for k in range(count):
        i, row = codes[k], features[k]
        omega[k] = np.fmin(input_score(box.blame[i], box.slope[i]) / gap, 1e6) + 1e-6
        row[BLAME], row[BLAME + 1] = magnitude(abs(box.blame[i]) / gap), magnitude(abs(box.slope[i]) / gap)
        row[BLAME + 2] = magnitude(box.most[i] - box.least[i])
    for column in range(BLAME, BLAME + 3):
        best = first[column]
        for k in range(count):
            best = max(best, features[k, column])
        for k in range(count):
            features[k, column + 3] = 2 * math.exp(3 * (features[k, column] - best)) - 1
    forecast.split_work = part.history.work[SPLIT] or _PASSES_FOR_A_BOX * (compiled_pass_work(folded) + 1.0)
    forecast.left = min(gap / (input_score(box.blame[codes[0]], box.slope[codes[0]]) + 1e-30), 1e3)
    forecast.ahead, forecast.candidates = 100 * forecast.split_work, part.relaxed + 1
    return count


@linked
def describe_offers(
    settings: Shortlisting, menu: CompiledMenu, node: Node, look: Look, codes: np.ndarray, omega: np.ndarray,
    shown: np.ndarray, space: Workspace,
) -> int:  # fmt: skip
    """After a first look. Returns the number of rows written."""
    has_choice = not (look.is_special or look.is_plain or settings.is_together)  # any split parts the goals
    short = settings if has_choice else on_stack(Shortlisting)
    if not has_choice:
        short.by_intercept = 1
    features = borrow(space, (len(codes) if has_choice else 1, COLUMNS), np.float32)
    clear(pointer(features, 0), features.size)
    if node.question.is_box:
        count = _describe_box(
            node, short.by_intercept + short.by_babsr + short.by_error, look.forecast, codes, omega, features
        )
    else:
        if look.is_special:
            foresee(node, look.forecast, space)
        weigh(node, menu.forecasts, look.forecast, space)
        count = describe_splits(short, node, menu.estimates, codes, omega, features, space)
    may_narrow = has_choice and node.idle < MOST_NARROWINGS and not node.question.is_box
    count = write_rows(node, menu, look.forecast, may_narrow, count, codes, omega, features)
    if look.is_special:
        codes[0], features[0, KIND], features[0, KIND + SPECIAL] = compiled_code_of(SPECIAL, 0, 0), 0, 1
    for place, column in enumerate(menu.columns):
        step = not SHARED <= column < KIND
        for k in range(count):
            shown[k, place] = features[k * step, column]
    charge(space.meter, STREAM, 100 * count)
    return count


@kernel
def describe_moves(
    settings: Shortlisting, menu: CompiledMenu, node: Node, look: Look, request: Request, codes: np.ndarray,
    omega: np.ndarray, features: np.ndarray, space: Workspace,
) -> int:  # fmt: skip
    take_a_look(node, menu, look, request, space)
    return describe_offers(settings, menu, node, look, codes, omega, features, space)
