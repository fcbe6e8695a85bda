"""Two more features. In a config: `env.own_features: examples/my_features.py:FEATURES`."""

import numpy as np

from rsb import Candidates


def balance(candidates: Candidates) -> np.ndarray:
    """0 for an interval that is centred on zero, and near 1 for one that barely holds it."""
    return np.abs(candidates.upper + candidates.lower) / (candidates.upper - candidates.lower)


def depth(candidates: Candidates) -> float:
    """One number stands for all candidates."""
    return np.log1p(candidates.depth) / 3


FEATURES = [balance, depth]
