"""The compiled half of the search: nodes, the moves on them, and the one loop."""

from .constraints import Constraints
from .duals import EXACT_ITERATIONS, NARROWEST_INPUT, bound_anew, is_small, new_constrained, new_dual
from .history import (
    ATTACK,
    ATTEMPT,
    CUT,
    KINDS,
    LONG_RUN,
    NO_MOVE,
    OPTIMISE,
    PARTING,
    PROPAGATE,
    REBOUND,
    SPLIT,
    TIGHTEN,
    History,
    has_stalled,
    is_made_on_this_level,
)
from .loop import (
    GO_ON,
    LEVELS_BETWEEN_ROOTS,
    MOST_IDLE_MOVES,
    SHARE,
    STOP,
    TO_CHOOSE,
    TO_JUDGE,
    TO_MAKE,
    Limits,
    Plan,
    Stack,
    advance,
    allow,
    decide,
    needs_judging,
    push,
)
from .making import SLICE, draw_of, find_suspect, make, nearest_value, put_on_path, scrambled
from .nodes import Frame, Node, Question, SlopeRows, Table, count_references, dual_of, folded_of, gap_of, new_copy
from .parts import is_wide, new_part
from .requests import (
    FOR_PYTHON,
    ILLEGAL,
    ITERATIONS,
    MADE,
    NOT_IN_THE_TABLE,
    UNFINISHED,
    Request,
    ask,
    ask_choice,
    ask_split,
    child_of,
    plain_choice,
    want,
)
from .tables import CLOSED_BOUND, WORK_OF_A_NEURON, look_up
