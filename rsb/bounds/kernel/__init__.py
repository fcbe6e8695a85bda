"""The compiled bounds. float32 proposes multipliers, and `confirm` checks in float64 all that a proof rests on."""

from . import scores
from .bounding import bound_again, bound_children, bound_further, bound_root, candidate_mask, prepare, settle
from .boxes import Box, bound_box, box_size, input_scores, view_box, work_size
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
from .folding import substitute
from .layout import (
    NEURON_FIELDS,
    Dual,
    Folded,
    Objective,
    charge_pass,
    copy_state,
    is_curved,
    kind_at,
    state_size,
    unpack,
    unpack_fields,
    view,
)
from .lines import activation, enclose, intercepts, narrow, split_points, splittable
from .polytope import Polytope
from .scores import BABSR_MAX, INTERCEPT, MAXIMUM, best_by_lookahead, best_candidates, intercepts_of, score, take_best
from .scratch import Scratch, scratch_for
from .tightening import tighten

__all__ = [
    "BABSR_MAX",
    "BETA_STEP",
    "DECAY_IN_ALL",
    "INTERCEPT",
    "MAXIMUM",
    "MEAN_MEMORY",
    "NEURON_FIELDS",
    "SQUARE_MEMORY",
    "Box",
    "Dual",
    "Folded",
    "Objective",
    "Polytope",
    "Scratch",
    "activation",
    "adam",
    "backward",
    "best_by_lookahead",
    "best_candidates",
    "beta_scale_of",
    "bound_again",
    "bound_box",
    "bound_children",
    "bound_further",
    "bound_root",
    "box_size",
    "candidate_mask",
    "certify",
    "charge_pass",
    "copy_state",
    "descend",
    "enclose",
    "forward",
    "input_scores",
    "intercepts",
    "intercepts_of",
    "is_curved",
    "kind_at",
    "narrow",
    "prepare",
    "relax_vector",
    "reweigh",
    "score",
    "scores",
    "scratch_for",
    "settle",
    "split_points",
    "splittable",
    "state_size",
    "step_neurons",
    "substitute",
    "take_best",
    "tighten",
    "unpack",
    "unpack_fields",
    "view",
    "view_box",
    "work_size",
]
