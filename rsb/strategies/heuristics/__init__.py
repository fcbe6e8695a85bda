"""Hand-made strategies and branching rules."""

from .rules import HEURISTICS, REDUCTIONS, Fsb, NeuronRule, Strong, Upb

__all__ = ["HEURISTICS", "REDUCTIONS", "Fsb", "NeuronRule", "Strong", "Upb"]
