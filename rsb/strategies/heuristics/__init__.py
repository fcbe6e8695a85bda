"""Hand-made strategies and branching rules."""

from .outlook import splits_left
from .rules import HEURISTICS, LONGEST_SHORTLIST, REDUCTIONS, Babsr, Fsb, Polarity, Random, Strong, Upb
from .schedule import Schedule

__all__ = [
    "HEURISTICS",
    "LONGEST_SHORTLIST",
    "REDUCTIONS",
    "Babsr",
    "Fsb",
    "Polarity",
    "Random",
    "Schedule",
    "Strong",
    "Upb",
    "splits_left",
]
