"""A menu says which moves are offered and how they are described. It is data, which a policy's file holds."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self, get_args, get_origin

import numpy as np

from rsb.compiled import Doubles, Floats, Indices, Like, Struct
from rsb.search import Moves, Opening, Subproblem
from rsb.strategies.heuristics import Model, Schedule
from rsb.support import InputError

from .linear import ESTIMATE_NAMES
from .move_names import CHOOSER_AMOUNTS, CHOOSER_FACTORS, GATE_INPUTS, KIND, MOVE_FEATURE_NAMES, OPENING_NAMES, SHARED

MENU_NAMES = "v0", "v1"
_FORMAT = 1
_LONGEST_LIST = 256
# Its own numbers, so that tuning the schedule does not move the start of Proof-v0.
_FIXED_OPENING = Schedule(
    without="attempt", slopes_price=1.26, slopes_iterations=8, slopes_prior=0.306, slopes_hope=56.1, split_overhead=5e4,
    rebound_overhead=3.5e7, rebound_growth=0.535, deep_stretch=8, shallow_stretch=1,
)  # fmt: skip


class _Range(NamedTuple):
    least: float
    most: float


_Steps = Annotated[int, _Range(1, 255)]
_Count = Annotated[int, _Range(0, 1 << 18)]
_Amount = Annotated[float, _Range(0, 1e18)]
_Weight = Annotated[float, _Range(-1e4, 1e4)]
_Table = Annotated[np.ndarray, Like(np.zeros((0, 0)))]


class CompiledMenu(Struct):
    forecasts: Annotated[Model, Like(Schedule().model)]
    splits: _Table
    tightenings: _Table
    cuts: _Table
    optimisations: Doubles
    propagates: bool
    estimates: bool
    least_gain: float
    gate: _Table
    chooser: Floats
    columns: Indices  # the place of each feature among all that there are


@dataclass(frozen=True)
class Menu:
    """The moves on offer in `Proof-v0` or `Proof-v1`. `menu_named` gives one, and `changed` another.

    Attributes:
        fixed_opening: The slopes are optimised beforehand where that pays, or a box is attacked,
            and the opening's other moves are offered only where there is a choice of splits.
        splits: Besides the shortlist, its first so many candidates with other iterations: (candidates, iterations).
        tightenings: (multiple, neurons, iterations). The size is that multiple of the schedule's, plus the neurons.
        cuts: (cuts for each neuron, iterations).
        optimisations: The iterations of each.
        propagates: Whether `Propagate` is offered.
        least_gain: A kind of move that took a smaller share off the gap is not offered again before a split.
        slopes: The iterations of each rebound with one leaf.
        rebound_iterations: Those of a rebound with more leaves.
        least_rebound_gain: A rebound is offered if it is expected to take a larger share off the gap.
        least_tree: A move of the opening is offered if the forecast search costs over so many times its price.
        attacks: The highest level on offer. The first attack is of level 1 or 2, and each later one a level higher.
        late_attacks: Whether attacks are offered after a rebound too.
        attempts: The work of each, as a multiple of the price of the cheapest rebound on offer, or else of the attack.
        dearest: No move of the opening with a higher price is offered.
        forecasts: The settings of the schedule's forecasts, from which prices and ω come.
        gate: A small network that says whether a subproblem is worth a choice. Each row is one hidden unit.
        chooser: The weights that rank neurons for tightening. Without them the order is the schedule's.
        features: The names of the columns.
    """

    fixed_opening: bool
    splits: tuple[tuple[_Steps, _Steps], ...]
    tightenings: tuple[tuple[Annotated[float, _Range(0, 1e3)], _Count, _Steps], ...]
    cuts: tuple[tuple[Annotated[float, _Range(1e-6, 1e3)], _Steps], ...]
    optimisations: tuple[_Steps, ...]
    propagates: bool
    least_gain: _Weight
    slopes: tuple[_Steps, ...]
    rebound_iterations: _Steps
    least_rebound_gain: _Amount
    least_tree: _Amount
    attacks: Annotated[int, _Range(0, 8)]
    late_attacks: bool
    attempts: tuple[Annotated[float, _Range(1e-3, 1e3)], ...]
    dearest: _Amount
    forecasts: Model
    gate: tuple[tuple[_Weight, ...], ...]
    chooser: tuple[Annotated[float, _Range(-30, 30)], ...]
    features: tuple[str, ...]

    def __post_init__(self) -> None:
        for entry in fields(self):
            object.__setattr__(self, entry.name, _checked(entry.name, getattr(self, entry.name), entry.type))
        if any(len(unit) != len(GATE_INPUTS) + 1 for unit in self.gate):
            raise InputError(f"each row of gate needs a weight for each of {', '.join(GATE_INPUTS)}, and its own")
        if len(self.chooser) not in (0, len(names := CHOOSER_AMOUNTS + CHOOSER_FACTORS)):
            raise InputError(f"chooser needs a weight for each of {', '.join(names)}, or none")
        if not self.features or (unknown := set(self.features) - set(MOVE_FEATURE_NAMES)):
            raise InputError(f"no feature '{min(unknown)}'" if self.features else "features must name at least one")

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Each decision in Python looks the menu up."""
        return hash(tuple(self.__getstate__().values()))

    def changed(self, **entries: Any) -> Self:
        """Returns a menu with other values for some attributes. Lists will do for tuples."""
        if unknown := entries.keys() - (own := self.__getstate__()).keys():
            raise InputError(f"a menu has no '{min(unknown)}'; it has {', '.join(own)}")
        return type(self)(**own | entries)

    def stored(self) -> dict[str, Any]:
        return {"format": _FORMAT} | self.__getstate__() | {"forecasts": self.forecasts._asdict()}

    @property
    def opening(self) -> Opening | None:
        return before_moves if self.fixed_opening else None

    @property
    def other_rows(self) -> int:
        """The most that follow the shortlist. Three are for a rebound with branching and two attacks."""
        lists = self.tightenings, self.cuts, self.optimisations, self.slopes, self.attempts
        return sum(count for count, _ in self.splits) + sum(map(len, lists)) + self.propagates + 3

    @cached_property
    def shared_columns(self) -> int:
        """How many of the first are alike in all rows."""
        is_shared = [SHARED <= column < KIND for column in self.compiled.columns]
        return [*is_shared, False].index(False)

    @cached_property
    def with_all_features(self) -> Self:
        """It makes no more estimates than this one."""
        twin = self.changed(features=MOVE_FEATURE_NAMES)
        twin.compiled.estimates = self.compiled.estimates
        return twin

    @cached_property
    def for_the_search(self) -> Self:
        """Without the features that only the opening needs."""
        return self.changed(features=[name for name in self.features if name not in OPENING_NAMES])

    @cached_property
    def compiled(self) -> CompiledMenu:
        widths = {"splits": 2, "tightenings": 3, "cuts": 2, "gate": len(GATE_INPUTS) + 1}
        chooser, amounts = np.array(self.chooser, np.float32), len(CHOOSER_AMOUNTS)
        chooser[:amounts] = np.exp(chooser[:amounts])
        return CompiledMenu(
            **{name: np.array(getattr(self, name), float).reshape(-1, width) for name, width in widths.items()},
            forecasts=self.forecasts, optimisations=np.array(self.optimisations, float), propagates=self.propagates,
            least_gain=self.least_gain, chooser=chooser, estimates=not set(self.features).isdisjoint(ESTIMATE_NAMES),
            columns=np.array(list(map(MOVE_FEATURE_NAMES.index, self.features)), np.int32),
        )  # fmt: skip


def _checked(name: str, value: Any, kind: Any) -> Any:
    """With tuples for lists, and floats for whole numbers that stand for them."""
    parts = get_args(kind)
    if kind is Model:
        numbers = value._asdict() if isinstance(value, Model) else value
        if not (isinstance(numbers, Mapping) and numbers.keys() == set(Model._fields)):
            raise InputError(f"{name} must give a number for each of {', '.join(Model._fields)}")
        return Model(**{key: _checked(key, one, Annotated[float, _Range(1e-12, 1e12)]) for key, one in numbers.items()})
    if get_origin(kind) is tuple:
        is_list = isinstance(value, list | tuple) and len(value) <= _LONGEST_LIST
        if not (is_list and (... in parts or len(value) == len(parts))):
            length = f"up to {_LONGEST_LIST}" if ... in parts else len(parts)
            raise InputError(f"{name}: {value!r:.60} is no list of {length} entries")
        return tuple(_checked(name, one, parts[0 if ... in parts else place]) for place, one in enumerate(value))
    if parts:
        number, (least, most) = parts
        if not (type(value) in (int, number) and least <= value <= most):
            raise InputError(f"{name}: {value!r:.60} is no {'whole ' * (number is int)}number from {least} to {most}")
        return number(value)
    if type(value) is not kind:
        raise InputError(f"{name}: {value!r:.60} is not {'true or false' if kind is bool else 'a name'}")
    return value


def menu_from(stored: Any, base: Menu | None = None) -> Menu:
    """What `stored` gave, or only what differs from a base."""
    if not isinstance(stored, Mapping):
        raise InputError("a menu is an object of names and values")
    entries = dict(stored)
    if (version := entries.pop("format", _FORMAT)) != _FORMAT:
        raise InputError(f"the menu's format is {version!r:.60}, but this version of rsb reads only {_FORMAT}")
    return base.changed(**entries) if base else Menu(**entries)


@cache
def _shipped(name: str) -> Menu:
    return menu_from(json.loads((Path(__file__).with_name("menus") / f"{name}.json").read_bytes()))


def menu_named(name: str | Path | Menu, base: str = "v1") -> Menu:
    """Get a menu.

    Args:
        name: `v0`, `v1`, or the path of a JSON file with the attributes that differ from the base's.
        base: `v0` or `v1`.
    """
    if isinstance(name, Menu):
        return name
    if isinstance(name, str) and name.lower() in MENU_NAMES:
        return _shipped(name.lower())
    if not (isinstance(name, str | Path) and Path(name).is_file()):
        raise InputError(f"{name!s:.200}: neither a file nor one of the menus {', '.join(MENU_NAMES)}")
    try:
        return menu_from(json.loads(Path(name).read_bytes()), _shipped(base))
    except (InputError, OSError, ValueError, RecursionError) as error:
        raise InputError(f"{name}: {error}") from None


def before_moves(root: Subproblem) -> Moves:
    if move := _FIXED_OPENING.first_move(root):
        yield move
