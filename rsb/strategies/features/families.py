"""What a policy sees of a subproblem: a shortlist of candidates, each with a heuristic's score ω and a row of features.

Amounts of bound are shares of the gap that is left to close, and lengths are shares of the neuron's interval, so
nothing depends on the network's scale. The two sides of a split are `near`, which holds the mean primal point, and
`far`. Mirroring a neuron therefore changes nothing, and ReLUs and sigmoids are described alike.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from rsb.compiled import workspace
from rsb.search import Subproblem
from rsb.search.engine import Request
from rsb.strategies.heuristics import REDUCTIONS, Fsb, Outlook
from rsb.support import InputError

from .codes import Look
from .edges import EdgeList
from .inputs import INPUT_FEATURE_NAMES, describe_inputs
from .linear import LINEAR_FEATURE_NAMES, describe_linearly
from .lookahead import FEATURE_NAMES, describe_by_lookahead
from .menu import Menu, menu_named
from .moves import describe_moves
from .opening import LARGEST_DIVE, describe_goals, describe_opening
from .parts import FEATURE_LIMIT
from .shortlist import Shortlisting

Choices = Literal["neurons", "inputs", "moves", "opening"]

FEATURE_VERSION = 1  # raise it whenever a feature changes its meaning: saved policies are then refused

FIRST_MENU = menu_named("v0")  # where none is named
_NAMES = {
    "lookahead": FEATURE_NAMES,
    "linear": LINEAR_FEATURE_NAMES,
    "inputs": INPUT_FEATURE_NAMES,
    "moves": FIRST_MENU.features,
}
KERNELS = {"lookahead": describe_by_lookahead, "linear": describe_linearly, "inputs": describe_inputs}
_LONGEST_SHORTLIST = 256
_FSB = Fsb()


@dataclass(frozen=True)
class FeatureSettings:
    """Which candidates are shortlisted, and how far each is looked into.

    Args:
        by_intercept: Candidates with the largest intercepts, as in FSB.
        by_babsr: Candidates with the largest BaBSR scores, as in FSB.
        by_error: Further candidates, with the largest relaxation errors at the mean primal point.
        reduce: How ω combines the estimates of the two children, as in FSB.
        half_step: Estimate each child a second time, with its multiplier moved only half as far.
        omega: The heuristic whose score is ω.
        lookahead: Estimate the children at all. Without it ω must be UPB's, and a decision costs far less.
        family: Features from that lookahead; from a linear model of the network, which costs far less, has UPB's ω
            and reads only the three counts; of inputs, for a policy that splits those and not neurons; or of moves,
            for the proof environments, which shortlists as the linear model does.
    """

    by_intercept: int = _FSB.by_intercept
    by_babsr: int = _FSB.by_babsr
    by_error: int = 2
    reduce: Literal["min", "mean", "max"] = _FSB.reduce
    half_step: bool = True
    omega: Literal["fsb", "upb"] = "fsb"
    lookahead: bool = True
    family: Literal["lookahead", "linear", "inputs", "moves"] = "lookahead"

    def __post_init__(self) -> None:
        counts = self.by_intercept, self.by_babsr, self.by_error
        if not all(type(count) is int and count >= 0 for count in counts) or not 1 <= sum(counts) <= _LONGEST_SHORTLIST:
            raise InputError(
                f"by_intercept, by_babsr and by_error must be counts that sum to 1 to {_LONGEST_SHORTLIST}"
            )
        if self.reduce not in REDUCTIONS:
            raise InputError(f"reduce must be one of {', '.join(REDUCTIONS)}, not '{self.reduce}'")
        if self.omega != "upb" and not (self.omega == "fsb" and self.lookahead):
            raise InputError("omega must be upb, or fsb with lookahead")
        if self.family not in _NAMES:
            raise InputError(f"family must be one of {', '.join(_NAMES)}, not '{self.family}'")

    @property
    def names(self) -> tuple[str, ...]:
        return _NAMES[self.family]

    @property
    def splitting(self) -> Choices:
        return self.family if self.family == "inputs" or self.family == "moves" else "neurons"

    @property
    def limit(self) -> float:
        """No feature is larger in magnitude."""
        return LARGEST_DIVE if self.family == "moves" else FEATURE_LIMIT

    @property
    def shortlist_size(self) -> int:
        return self.by_intercept + self.by_babsr + self.by_error


class Description(NamedTuple):
    """The first `count` rows describe candidates; the others are zero."""

    count: int  # type: ignore[assignment]  # hides tuple.count
    neurons: np.ndarray  # int32 [rows]: choices, or in the family `moves` the codes of moves
    omega: np.ndarray  # float32 [rows]
    features: np.ndarray  # float32 [rows, names]
    previous: np.ndarray | None = None  # the row of the neuron that was split last, zero at a root; for graphs only
    graph: EdgeList | None = None  # for an actor that reads the edges


def rows_for(settings: FeatureSettings, rows: int | None, menu: Menu) -> tuple[int, int]:
    """The shape of the features."""
    if settings.family == "moves":
        return max(settings.shortlist_size + menu.other_rows, rows or 0), len(menu.features)
    return max(settings.shortlist_size, rows or 0), len(settings.names)


def describe(
    subproblem: Subproblem, settings: FeatureSettings, rows: int | None = None, menu: Menu = FIRST_MENU
) -> Description:
    """Describe the shortlist. Given `rows`, fill them up with the other candidates, which get no lookahead."""
    node, is_together, (size, width) = subproblem.node, bool(subproblem.others), rows_for(settings, rows, menu)
    lists = np.zeros(size, np.int32), np.zeros(size, np.float32)
    shortlisting = shortlisting_of(settings, rows is not None, is_together)
    if settings.family != "moves":
        if settings.splitting != (splits := subproblem.problem.splits):
            raise InputError(
                f"the family '{settings.family}' describes {settings.splitting}, but {splits} are split here"
            )
        arrays = *lists, np.zeros((size, width), np.float32)
        return Description(KERNELS[settings.family].call(shortlisting, node, *arrays, workspace()), *arrays)
    whole, look = menu.with_all_features, Look()
    features = np.zeros((size, len(whole.features)), np.float32)
    count = describe_moves.call(shortlisting, whole.compiled, node, look, Request(), *lists, features, workspace())
    is_box = node.question.is_box
    offers_more = subproblem.is_opening and not (menu.fixed_opening and (look.is_special or look.is_plain or is_box))
    if outlook := Outlook(subproblem, menu.forecasts) if (offers_more or is_together) and not is_box else None:
        describe_goals(subproblem, outlook, features[:count])
    if offers_more:
        count = describe_opening(subproblem, outlook, look.is_special, menu, count, *lists, features)
    return Description(count, *lists, features.take(menu.compiled.columns, 1))


@lru_cache(256)
def shortlisting_of(settings: FeatureSettings, fills: bool, is_together: bool = False) -> Shortlisting:
    same = "by_intercept", "by_babsr", "by_error", "half_step", "lookahead"
    return Shortlisting(
        **{name: getattr(settings, name) for name in same},
        reduction=REDUCTIONS[settings.reduce], by_upb=settings.omega == "upb",
        fills=fills and settings.family != "moves", is_together=is_together,
    )  # fmt: skip


def features_of(subproblem: Subproblem, settings: FeatureSettings | None = None) -> dict[str, np.ndarray]:
    """The built-in features of a shortlist of candidates, as one array for each name.

    Args:
        subproblem: An open subproblem.
        settings: The shortlist and the family of features. By default they are those of the environment, or the family
            `inputs` where inputs are split.

    Returns:
        The features that `settings.names` lists, and `id`, which is what `Split` takes.
    """
    subproblem.check_open()
    splits = subproblem.problem.splits
    settings = settings or FeatureSettings(family="inputs" if splits == "inputs" else "lookahead")
    if settings.splitting == "moves":
        raise InputError("the family 'moves' describes moves and no candidates; see the observation of Proof-v0")
    count, choices, _, rows, *_ = describe(subproblem, settings)
    return {"id": subproblem.problem.ids[choices[:count]]} | dict(zip(settings.names, rows[:count].T, strict=True))
