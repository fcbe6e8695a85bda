"""Searches whose moves someone else chooses from what it is shown, many at once and without the GIL."""

from .episodes import BLOCK, Counts, Stack, clear_stack, commit, copy_stack, push, trials_of
from .jobs import ALL_TAKEN, MOST_FURTHER, WAKE, Jobs, Want, work_on
from .lookaheads import count_lookaheads
from .records import records, write_rows
from .trials import FOLDED_RUN, Rules, Trial, View, new_trial, new_view, release_trials, release_views
from .warm_up import load_stepping
