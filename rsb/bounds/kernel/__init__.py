"""The compiled bounds. float32 proposes multipliers, and `confirm` checks in float64 all that a proof rests on."""

from . import scores
from .bounding import bound_again, bound_children, bound_further, bound_root, candidate_mask, prepare
from .boxes import Box, bound_box, box_size, input_scores, view_box, work_size
from .confirm import certify
from .descent import descend
from .dual import backward
from .folding import substitute
from .layout import Dual, Folded, Objective, charge_pass, copy_state, is_curved, state_size, unpack, view
from .lines import activation, intercepts, narrow, split_points, splittable
from .scores import BABSR_MAX, best_by_lookahead, best_candidates, intercepts_of
from .scratch import Scratch, scratch_for
from .tightening import tighten

__all__ = [
    "BABSR_MAX",
    "Box",
    "Dual",
    "Folded",
    "Objective",
    "Scratch",
    "activation",
    "backward",
    "best_by_lookahead",
    "best_candidates",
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
    "input_scores",
    "intercepts",
    "intercepts_of",
    "is_curved",
    "narrow",
    "prepare",
    "scores",
    "scratch_for",
    "split_points",
    "splittable",
    "state_size",
    "substitute",
    "tighten",
    "unpack",
    "view",
    "view_box",
    "work_size",
]
