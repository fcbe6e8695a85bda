"""The compiled bounds. float32 proposes multipliers, and `confirm` checks in float64 all that a proof rests on."""

from . import scores
from .bounding import any_candidate, bound_again, bound_children, bound_root, is_candidate, mark_candidates, prepare
from .boxes import Box, bound_box, box_size, view_box, work_size
from .confirm import certify
from .descent import descend
from .dual import backward
from .folding import substitute
from .layout import Dual, Folded, Objective, is_sigmoid, state_size, unpack, view
from .lines import activation, intercepts, narrow, sigmoid, split_points, splittable
from .scores import write_intercepts
from .scratch import Scratch, scratch_for
from .tightening import tighten

__all__ = [
    "Box",
    "Dual",
    "Folded",
    "Objective",
    "Scratch",
    "activation",
    "any_candidate",
    "backward",
    "bound_again",
    "bound_box",
    "bound_children",
    "bound_root",
    "box_size",
    "certify",
    "descend",
    "intercepts",
    "is_candidate",
    "is_sigmoid",
    "mark_candidates",
    "narrow",
    "prepare",
    "scores",
    "scratch_for",
    "sigmoid",
    "split_points",
    "splittable",
    "state_size",
    "substitute",
    "tighten",
    "unpack",
    "view",
    "view_box",
    "work_size",
    "write_intercepts",
]
