"""Hand-made strategies and branching rules."""

from .forecasts import ENDS_TOGETHER, Forecast, Model, ask_tightening, foresee, pass_work, weigh
from .opening import LAST_REBOUND, MOST_STRETCH, Outlook, attack_work
from .rules import HEURISTICS, LONGEST_SHORTLIST, REDUCTIONS, Babsr, Fsb, Heuristic, Polarity, Random, Strong, Upb
from .schedule import MOST_NARROWINGS, Schedule
from .special import is_lost, special_move

__all__ = [
    "ENDS_TOGETHER",
    "HEURISTICS",
    "LAST_REBOUND",
    "LONGEST_SHORTLIST",
    "MOST_NARROWINGS",
    "MOST_STRETCH",
    "REDUCTIONS",
    "Babsr",
    "Forecast",
    "Fsb",
    "Heuristic",
    "Model",
    "Outlook",
    "Polarity",
    "Random",
    "Schedule",
    "Strong",
    "Upb",
    "ask_tightening",
    "attack_work",
    "foresee",
    "is_lost",
    "pass_work",
    "special_move",
    "weigh",
]
