"""Hand-made strategies and branching rules."""

from .rules import HEURISTICS, LONGEST_SHORTLIST, REDUCTIONS, Babsr, BranchingRule, Fsb, Polarity, Random, Strong, Upb

__all__ = [
    "HEURISTICS",
    "LONGEST_SHORTLIST",
    "REDUCTIONS",
    "Babsr",
    "BranchingRule",
    "Fsb",
    "Polarity",
    "Random",
    "Strong",
    "Upb",
]
