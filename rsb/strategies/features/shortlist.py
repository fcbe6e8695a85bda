"""The candidates that get a row."""

import numpy as np

from rsb.bounds.kernel import Dual, Folded, scores
from rsb.compiled import Pointer, Struct, copy, linked, pointer, routine


class Shortlisting(Struct):
    """`FeatureSettings` for compiled code."""

    by_intercept: int
    by_babsr: int
    by_error: int
    fills: bool  # the other rows, with further candidates
    reduction: int
    half_step: bool
    lookahead: bool
    by_upb: bool
    is_together: bool  # the subproblem stands for several goals


@routine
def _extend(ranking: Pointer, neurons: int, chosen: Pointer, count: int, wanted: int) -> int:
    """Append the best candidates that are not yet chosen, and return the new count. This spoils `ranking`."""
    for k in range(count):
        ranking[chosen[k]] = -1
    return count + scores.take_best(ranking, neurons, wanted, pointer(chosen, count))


@linked
def choose_rows(
    settings: Shortlisting, folded: Folded, dual: Dual, bias: np.ndarray, ranking: Pointer, errors: Pointer,
    neurons: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Write the shortlist, and perhaps other candidates after it. Returns the counts without and with those."""
    n, chosen = folded.neurons, pointer(neurons, 0)
    counts = settings.by_intercept, settings.by_babsr, scores.BABSR_MAX
    count = scores.shortlist(folded, dual, pointer(bias, 0), ranking, *counts, chosen)
    copy(errors, ranking, n)
    count = shortlisted = _extend(ranking, n, chosen, count, settings.by_error)
    if settings.fills:
        count = _extend(ranking, n, chosen, count, len(neurons) - count)
    for k in range(count, len(neurons)):
        neurons[k] = 0
    return shortlisted, count
