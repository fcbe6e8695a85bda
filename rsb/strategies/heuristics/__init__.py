"""Hand-made strategies and branching rules."""

from .forecasts import (
    ENDS_TOGETHER,
    Forecast,
    Model,
    attack_work,
    compiled_forecast,
    first_split_work,
    forecast_memory,
    forecast_of,
    next_rebound,
    pass_work,
    rebound_saving,
)
from .lost_lines import is_lost
from .outlook import dive_depth
from .rules import HEURISTICS, LONGEST_SHORTLIST, REDUCTIONS, Babsr, Fsb, Polarity, Random, Strong, Upb
from .schedule import LAST_REBOUND, MOST_NARROWINGS, Schedule, follows_forecasts, special_move

__all__ = [
    "ENDS_TOGETHER",
    "HEURISTICS",
    "LAST_REBOUND",
    "LONGEST_SHORTLIST",
    "MOST_NARROWINGS",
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
    "compiled_forecast",
    "dive_depth",
    "first_split_work",
    "follows_forecasts",
    "forecast_memory",
    "forecast_of",
    "is_lost",
    "next_rebound",
    "pass_work",
    "rebound_saving",
    "special_move",
]
