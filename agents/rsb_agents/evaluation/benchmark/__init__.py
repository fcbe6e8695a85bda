"""The frozen benchmark: its instances, cap and score, the baselines' results, and the leaderboard."""

from .leaderboard import Entry, Leaderboard, leaderboard_of
from .performance_profiles import profiles
from .protocol import PROTOCOLS, Protocol, protocol_named
from .scoring import Scoring, score_methods
from .statistics import Estimate
