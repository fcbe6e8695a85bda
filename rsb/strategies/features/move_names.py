"""The names of all that a menu can show of a move, and of what its gate and its chooser read."""

from .linear import LINEAR_FEATURE_NAMES

_STATE_NAMES = (
    "splits_left", "tree_ahead", "split_work", "candidates", "candidate_share", "cut_share", "input_share", "layers",
    "has_curves", "is_box", "splits_made", "idle", "levels_left", "level_work", "level_gain", "level_work_so_far",
    "split_gain", "usual_split_gain", "after_split", "after_optimise", "after_tighten", "after_cut", "last_gain",
    "tighten_age", "tighten_gain", "tighten_first_gain", "tighten_work", "tighten_share",
    "cut_age", "cut_gain", "cut_first_gain", "optimise_age", "optimise_gain", "rebound_leaves", "rebound_gain",
    "goals", "all_trees_ahead", "all_gaps", "dive", "attack_level", "relaxed", "pass_work", "split_iterations",
    "margin", "all_splits_left", "later_share", "later_intercepts", "last_intercepts", "unstable_share", "weights",
    "attempted", "attempt_closed", "attempt_waiting", "is_forced",
)  # fmt: skip
OPENING_NAMES = (
    "rebound_leaves", "rebound_gain", "goals", "all_trees_ahead", "all_gaps", "dive", "attack_level",
    *_STATE_NAMES[_STATE_NAMES.index("margin") :], "is_rebound", "is_attack", "is_attempt",
)  # fmt: skip
_KIND_NAMES = (
    "is_split", "is_tighten", "is_cut", "is_optimise", "is_rebound", "is_attack", "is_special", "is_propagate",
    "is_attempt",
)  # fmt: skip
_MOVE_NAMES = ("price", "price_to_ahead", "size", "iterations", "forecast_gain", "forecast_value", "prior")
_INPUT_NAMES = ("blame", "slope", "width", "blame_to_best", "slope_to_best", "width_to_best")
MOVE_FEATURE_NAMES = (*LINEAR_FEATURE_NAMES, *_STATE_NAMES, *_KIND_NAMES, *_MOVE_NAMES, *_INPUT_NAMES)
COLUMNS = len(MOVE_FEATURE_NAMES)

# All rows are alike from SHARED up to KIND.
SHARED, STATE, GOALS, RELAXED, KIND, PRICE, PRIOR_SHARE, BLAME = map(
    MOVE_FEATURE_NAMES.index,
    ("all_intercepts", "splits_left", "goals", "relaxed", "is_split", "price", "prior", "blame"),
)

GATE_INPUTS = (
    "one", "is_box", "log_splits_left", "log_split_work", "after_split", "split_gain", "is_lost", "log_pass_work",
    "usual_split_gain", "has_curves",
)  # fmt: skip
CHOOSER_AMOUNTS = "error", "height", "downstream", "multiplier", "alike"
CHOOSER_FACTORS = "layer", "is_first", "narrowed", "balance", "centred", "offset", "is_warm", "curved_layer"
