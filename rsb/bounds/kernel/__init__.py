"""The compiled bounds. float32 proposes multipliers, and `confirm` checks in float64 all that a proof rests on."""

from . import scores
from .bounding import (
    bound_again,
    bound_side,
    candidate_mask,
    estimate_child,
    has_candidates,
    is_candidate,
    prepare,
    settle,
)
from .boxes import Box, bound_box, box_size, input_score, input_scores, unpack_box, view_box, work_size
from .confirm import certify, relax_vector
from .descent import descend
from .dual import (
    BETA_STEP,
    DECAY_IN_ALL,
    MEAN_MEMORY,
    SQUARE_MEMORY,
    adam,
    backward,
    beta_scale_of,
    forward,
    reweigh,
    step_neurons,
)
from .folding import STRETCH, extended, substitute
from .layout import (
    NEURON_FIELDS,
    NO_FOLDED,
    NO_OBJECTIVE,
    Dual,
    Folded,
    Objective,
    charge_pass,
    compiled_state_size,
    confined_lanes,
    copy_state,
    is_curved,
    kind_at,
    state_size,
    unpack,
    unpack_fields,
    view,
    with_parts,
)
from .lines import (
    JUMP_GAP,
    LEAST_JUMP_GAP,
    activation,
    enclose,
    intercepts,
    looseness,
    narrow,
    split_points,
    splittable,
)
from .polytope import Polytope
from .scores import BABSR_MAX, INTERCEPT, MAXIMUM, intercepts_of, score, take_best
from .scratch import Scratch, borrowed_scratch, scratch_for
from .tightening import tighten
