"""Hand-made strategies and branching rules."""

from .forecasts import Forecast, Model, attack_work, first_split_work, forecast_of, next_rebound, pass_work
from .lost_lines import long_run_if_lost
from .outlook import dive_depth
from .rules import HEURISTICS, LONGEST_SHORTLIST, REDUCTIONS, Babsr, Fsb, Polarity, Random, Strong, Upb
from .schedule import MOST_IDLE, MOST_LEAVES, Schedule, special_move

__all__ = [
    "HEURISTICS",
    "LONGEST_SHORTLIST",
    "MOST_IDLE",
    "MOST_LEAVES",
    "REDUCTIONS",
    "Babsr",
    "Forecast",
    "Fsb",
    "Model",
    "Polarity",
    "Random",
    "Schedule",
    "Strong",
    "Upb",
    "attack_work",
    "dive_depth",
    "first_split_work",
    "forecast_of",
    "long_run_if_lost",
    "next_rebound",
    "pass_work",
    "special_move",
]
