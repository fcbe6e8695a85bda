"""Hand-made strategies and branching rules."""

from .forecasts import (
    ENDS_TOGETHER,
    Forecast,
    Model,
    ask_tightening,
    compiled_pass_work,
    foresee,
    pass_work,
    rank,
    weigh,
)
from .opening import LAST_REBOUND, Outlook, attack_work
from .rules import HEURISTICS, LONGEST_SHORTLIST, REDUCTIONS, Babsr, Fsb, Heuristic, Polarity, Random, Strong, Upb
from .schedule import MOST_NARROWINGS, Schedule
from .special import is_lost, special_move
