"""Compiling the kernels that only training needs, or loading them from the disk."""

from functools import cache

import numpy as np

from rsb.compiled import workspace
from rsb.search.engine import Node
from rsb.strategies.policies import Describing, score_sets

from .episodes import Counts, Stack, clear_stack, commit, copy_stack, push, trials_of
from .jobs import Jobs, Want, work_on
from .lookaheads import count_lookaheads
from .records import records, write_rows
from .trials import release_trials, release_views


@cache
def load_stepping() -> None:
    """No kernel may be loaded while garbage is collected, which is when some of these are first needed."""
    none, stack = np.zeros(0, np.int64), Stack()
    work_on.call(Jobs(), -1, Want(), workspace())
    push.call(stack, 0)
    copy_stack.call(stack)
    clear_stack.call(stack)
    trials_of.call(none, none, none)
    commit.call(none, none)
    release_trials.call(none)
    release_views.call(none)
    records(Counts, none)
    write_rows.call(none, none, np.zeros(0, np.float32), np.zeros((0, 0), np.float32))
    count_lookaheads.call(Node(), Describing(), none, workspace())
    no_rows = np.zeros((0, 0), np.float32)
    score_sets.call(np.zeros(0, np.float32), no_rows, no_rows, no_rows, no_rows, workspace())
