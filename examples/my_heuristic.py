"""A heuristic.

As a rule of its own: `--branching examples/my_heuristic.py:early_intercept`, or the same in `--methods`.
As the score that an actor reweights: `env.heuristic: examples/my_heuristic.py:early_intercept`.
"""

import numpy as np

from rsb import Candidates


def early_intercept(candidates: Candidates) -> np.ndarray:
    """UPB's score, doubled in the first layer, where a split bears on all that follows. The largest is split."""
    return candidates.intercept * (2 - candidates.layer)
