"""The rules. Each keeps one thing true: every counterexample is in a region not yet taken, or in an open subproblem."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from onnx import ModelProto

from .folding import SIGNS, Folding, image, sigmoid
from .matrices import UNDERFLOW, Matrix, dense, entries, error_rate, magnitudes, stacked
from .network import Network, read_network
from .records import Record, distinct, indices, read_header, read_records, shaped
from .rejection import Rejected, require, require_room, within
from .rounding import FLOAT32
from .specification import Region, read_specification
from .tensors import moderate

_MOST_OPEN, _MOST_HELD, _MOST_SPLITS = 1 << 16, 1 << 28, 1024
_NUMBERS_AT_ONCE = 1 << 15  # so that they stay in the processor's cache
_ALL = 2**32 - 1  # in the place of a goal


class Proved(NamedTuple):
    """What a certificate has shown.

    Attributes:
        arithmetic: `rounded` if the property holds for the network as it runs, and `exact` if for real numbers alone.
        steps: The number of steps that were checked.
    """

    arithmetic: Literal["rounded", "exact"]
    steps: int


def check(network: str | Path | ModelProto, specification: str | Path, certificate: str | Path) -> Proved:
    """Check that a certificate proves a property of a network.

    Raises:
        Rejected: If it does not. The message names the first step that fails.
    """
    layers = read_network(network)
    regions = read_specification(specification, layers.groups[0].stop, len(layers.output.bias))
    with within(certificate), open(certificate, "rb") as file:
        proof, steps, record = _Proof(layers, regions, read_header(file)), 0, None
        try:
            for record in read_records(file):
                proof.apply(record)
                steps, record = steps + 1, None
        except Exception:
            what = f" ({record.kind.name.lower()}, of subproblem {record.subject})" if record else ""
            with within(f"step {steps + 1}{what}"):
                raise
        require(not proof.open, f"it ends while subproblem {min(proof.open, default=0)} is open")
        require(not any(region.goals for region in regions), "it leaves out a case of the specification")
        return Proved("rounded" if proof.is_rounded else "exact", steps)


class _Premises(NamedTuple):
    """Linear functions of the folded variables, each at most zero at every counterexample that meets certain goals."""

    matrix: Matrix
    constant: np.ndarray  # lowered by all errors but the outputs' allowance
    size: np.ndarray
    outputs: np.ndarray  # [premises, outputs]: how far each depends on those
    holds: np.ndarray  # bool [premises, goals]


@dataclass
class _Subproblem:
    """Arrays and dictionaries are shared between subproblems, so no rule changes one in place."""

    rows: np.ndarray  # of its region's goals: a limit, then the coefficients of the outputs and of any inputs
    members: np.ndarray  # bool [goals, rows]
    goals: dict[int, np.ndarray | None]  # those that are open, each with any narrower intervals of its own
    intervals: np.ndarray  # of the folded variables; before there are any, of the network's inputs
    folding: Folding | None = None
    premises: _Premises | None = None
    allowances: tuple[np.ndarray, np.ndarray] | None = None  # if they are smaller than the folding's

    def whole(self) -> Folding:
        if not (self.folding and self.folding.is_whole):
            raise Rejected("its network is not folded yet")
        return self.folding

    def unfinished(self, is_begun: bool) -> Folding:
        if not self.folding or self.folding.is_whole or (self.folding.alive is not None) != is_begun:
            raise Rejected("it comes out of turn")
        return self.folding

    def allowance(self) -> tuple[np.ndarray, np.ndarray]:
        return self.allowances or (self.whole().allowance, self.whole().output_allowance)

    def assumed(self) -> _Premises:
        if self.premises is None:
            raise Rejected("it has no premises yet")
        return self.premises

    def mixed(self, weights: np.ndarray, goals: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coefficients, the constant and the mass of some mixtures of the premises that hold for these goals."""
        premises = self.assumed()
        require_room(len(weights) * self.intervals.shape[1])
        is_allowed = (weights == 0) | ((weights > 0) & premises.holds[:, goals].all(axis=1))
        require(is_allowed.all(), "a weight is negative, or is that of another goal's row")
        allowance = premises.outputs @ self.allowance()[1]
        return (
            weights @ premises.matrix,
            weights @ (premises.constant - allowance),
            weights @ (premises.size + allowance),
        )


class _Proof:
    """A method with the name of a kind of step is its rule."""

    def __init__(self, network: Network, regions: list[Region], is_rounded: bool) -> None:
        self.network, self.is_rounded, self.open = network, is_rounded, dict[int, _Subproblem]()
        self.inputs, self.outputs, self.regions = network.groups[0].stop, len(network.output.bias), regions
        self.boxes = np.array([region.ends for region in regions]).reshape(-1, 2, self.inputs)
        if is_rounded:  # a run reads an end as the nearest number of its type, or as zero if that is subnormal
            near = self.boxes.astype(np.float32 if network.kind == FLOAT32 else float)
            self.boxes = np.minimum(self.boxes, np.minimum(near, near * (np.abs(near) >= network.kind.tiny)))

    def apply(self, record: Record) -> None:
        kind, label, other, arrays = record
        if kind.name == "REGION":
            return self._add(label, self.region(*arrays))
        require(label in self.open, "that subproblem is not open")
        getattr(self, kind.name.lower())(subproblem := self.open[label], other, *arrays)
        if not subproblem.goals:
            del self.open[label]

    def _add(self, label: int, subproblem: _Subproblem) -> None:
        require(label not in self.open, f"subproblem {label} is open already")
        require(len(self.open) < _MOST_OPEN, "more than 65,536 subproblems are open")
        held = subproblem.intervals.size + len(subproblem.goals)
        require(len(self.open) * held <= _MOST_HELD, "the open subproblems take more than 2 GiB")
        self.open[label] = subproblem

    def region(self, box: np.ndarray, rows: np.ndarray, members: np.ndarray) -> _Subproblem:
        """It takes each case of the specification that lies in the box, and whose rows are those of a goal."""
        require(rows.shape[1] in (1 + self.outputs, 1 + self.outputs + self.inputs), "an array has the wrong shape")
        require(0 < len(members) <= _MOST_OPEN, "it has no goal, or more than 65,536")
        box, members = SIGNS * shaped(box, 2, self.inputs), shaped(members, None, len(rows)) > 0
        stated = [
            (tuple(zip((own := np.flatnonzero(row)).tolist(), row[own].tolist(), strict=True))) for row in rows[:, 1:]
        ]
        goals = {frozenset((stated[at], rows[at, 0]) for at in np.flatnonzero(own).tolist()) for own in members}
        for index in np.flatnonzero((self.boxes >= box).all(axis=(1, 2))).tolist():
            cases = self.regions[index].goals
            cases[:] = [
                case for case in cases if frozenset(row[:2] for row in case) not in goals
            ]  # a strict row counts as one that is not
        return _Subproblem(rows, members, dict.fromkeys(range(len(members))), box)

    def split(self, subproblem: _Subproblem, label: int, point: np.ndarray) -> None:
        """It keeps the values up to the point, and the new subproblem gets those from there on."""
        variable, at = shaped(point, 1, 2)[0]
        if subproblem.folding:
            subproblem.whole()
        variable, sides = indices(variable, subproblem.intervals.shape[1]), np.stack([subproblem.intervals] * 2)
        sides[0, 0, variable], sides[1, 1, variable] = np.maximum(subproblem.intervals[:, variable], (at, -at))
        subproblem.intervals, subproblem.goals = sides[1], dict.fromkeys(subproblem.goals)
        self._add(label, replace(subproblem, intervals=sides[0]))

    def part(self, subproblem: _Subproblem, label: int, goal: np.ndarray) -> None:
        subproblem.whole()  # two subproblems must not build on one folding
        require((own := shaped(goal, 1, 1).item()) in subproblem.goals, "that goal is not open")
        self._add(label, replace(subproblem, goals={int(own): None}))
        subproblem.goals = {one: None for one in subproblem.goals if one != own}

    def join(self, subproblem: _Subproblem, label: int) -> None:
        other = self.open.pop(label, subproblem)
        require(other is not subproblem and other.whole() is subproblem.whole(), "the two have no folding in common")
        subproblem.goals = dict.fromkeys(subproblem.goals | other.goals)
        subproblem.intervals = np.minimum(subproblem.intervals, other.intervals)
        subproblem.premises = subproblem.allowances = None

    def fold(self, subproblem: _Subproblem, _: int, free: np.ndarray, box: np.ndarray) -> None:
        """The neurons keep the intervals of any earlier folding."""
        earlier, ends = subproblem.folding, subproblem.intervals
        facts = (earlier.box_of(ends), earlier.known) if earlier else (ends, None)
        how = distinct(free, self.inputs, -1), *shaped(box, 2, self.inputs)
        subproblem.folding = Folding(self.network, self.is_rounded, *facts, *how)
        subproblem.intervals, subproblem.goals = subproblem.folding.intervals, dict.fromkeys(subproblem.goals)
        subproblem.premises = subproblem.allowances = None

    def layer(self, subproblem: _Subproblem, _: int, alive: np.ndarray) -> None:
        folding = subproblem.unfinished(is_begun=False)
        folding.begin(distinct(alive, len(self.network.layers[len(folding.blocks)].bias)))

    def ends(self, subproblem: _Subproblem, _: int, named: np.ndarray, given: np.ndarray, leaves: np.ndarray) -> None:
        """Each end of a row has a small tree, and moves to the least bound of its leaves."""
        folding = subproblem.unfinished(is_begun=True)
        rows, count, d = folding.rows, len(shaped(leaves, None, 4)), folding.inputs
        named, slopes = distinct(named, folding.width, d) - d, folding.slopes.copy()
        given, slopes[:, named] = shaped(given, count, len(named)), 0
        parents, variables, sides = indices(leaves[:, :3], 1 << 31, -1).T
        roots, trees = np.flatnonzero(parents < 0), np.arange(count)
        require(((parents < trees) & (sides >> 1 == 0)).all(), "a leaf has no parent before it, or no side")
        indices(variables[roots], len(rows.bias))
        paths: list[dict[tuple[int, int], float]] = [{}] * count  # the ends that the splits above each leaf have moved
        for leaf in np.flatnonzero(parents >= 0).tolist():
            parent, variable, side, at = int(parents[leaf]), int(variables[leaf]), int(sides[leaf]), leaves[leaf, 3]
            require(0 <= variable < folding.width, "an index is out of range")
            require(len(paths[parent]) < _MOST_SPLITS, "a leaf lies below more than 1,024 splits")
            trees[leaf], paths[leaf] = trees[parent], paths[parent] | {(side, variable): at}
            paths[parent] = paths[parent] | {(1 - side, variable): -at}
        targets, signs, errors = variables[trees], SIGNS[sides[trees]], folding.row_errors()
        bounds, step = np.full(count, np.inf), max(_NUMBERS_AT_ONCE // max(folding.width, 1), 16)
        for own in (slice(first, first + step) for first in range(0, count, step)):
            target, sign, intervals = targets[own], signs[own], folding.intervals
            if any(paths[own]):
                intervals = np.tile(intervals, (len(target), 1, 1))
                moves = [(leaf, *end, at) for leaf, path in enumerate(paths[own]) for end, at in path.items()]
                *places, values = zip(*moves, strict=True)
                np.maximum.at(intervals, tuple(places), values)
            coefficients, multipliers = sign * dense(rows.matrix[target]), np.zeros((len(target), folding.width - d))
            multipliers[:, named] = given[own]
            folding.substitute(coefficients, multipliers, slopes)
            rest = sign[:, 0] * rows.bias[target] - errors[target], rows.size[target] + errors[target], 1
            np.minimum.at(
                bounds, trees[own], folding.least(coefficients, multipliers, intervals, folding.allowance, *rest)
            )
        folding.narrow(variables[roots], sides[roots], bounds[roots])

    def keep(self, subproblem: _Subproblem, _: int, kept: np.ndarray, numbers: np.ndarray) -> None:
        folding = subproblem.unfinished(is_begun=True)
        numbers = shaped(numbers, 4, kept.shape[1])
        folding.keep(distinct(kept, len(folding.rows.bias), -1), SIGNS * numbers[:2], numbers[2:])
        subproblem.intervals = folding.intervals

    def assume(self, subproblem: _Subproblem, _: int, chosen: np.ndarray) -> None:
        """Its premises become multiples of some of the goals' rows."""
        own, scales = indices(shaped(chosen, None, 2)[:, 0], len(subproblem.rows)), chosen[:, 1:]
        require((np.frexp(moderate(scales))[0] == 0.5).all(), "a scale is no power of two")
        require_room(len(own) * max(subproblem.rows.shape[1], subproblem.whole().width, len(subproblem.members)))
        limits, outputs, inputs = np.split(subproblem.rows[own], [1, 1 + self.outputs], axis=1)
        matrix, bias, error, size = subproblem.whole().goal_rows(outputs, inputs, limits[:, 0])
        constant, size = scales[:, 0] * (bias - error) - UNDERFLOW, scales[:, 0] * (size + error)
        subproblem.premises = _Premises(
            scales * matrix, constant, size, scales * abs(outputs), subproblem.members.T[own]
        )

    def cut(self, subproblem: _Subproblem, _: int, kept: np.ndarray, terms: np.ndarray, cuts: np.ndarray) -> None:
        """For any slopes s, a ReLU's output is at most s·v plus the larger of max(-s·v) and max(z - s·v)."""
        folding, premises, count = subproblem.whole(), subproblem.assumed(), len(shaped(cuts, None, 3))
        width, d, own = folding.width, folding.inputs, np.arange(count)
        owners, lengths = indices(cuts[:, 0], width, d), indices(cuts[:, 2], width)
        require(not folding.is_curved[owners - d].any() and (np.abs(cuts[:, 1]) <= 1).all(), "it is no cut of a ReLU")
        require_room((count + len(premises.size)) * max(width, self.outputs, len(subproblem.members)))
        columns, is_shared = np.divmod(indices(shaped(terms, lengths.sum(), 1)[:, 0], 2 * width), 2)
        rows, matrix, ranges = np.repeat(own, lengths), folding.matrix[owners - d], SIGNS * subproblem.intervals
        require(
            (np.diff(rows * width + columns) > 0).all() and (columns < owners[rows]).all(), "a term is out of order"
        )
        ranges[:, d:] = image(subproblem.intervals[:, d:], folding.is_curved)
        weights = dense(matrix)[rows, columns]
        slopes, ends = weights * np.where(is_shared, cuts[rows, 1], 1), ranges[:, columns]
        off, on, whole = (
            np.bincount(rows, (one * ends).max(axis=0), count) for one in (-slopes, weights - slopes, weights)
        )
        on = (
            on - whole + matrix @ (ranges[0] / 2 + ranges[1] / 2) + magnitudes(matrix) @ (ranges[1] / 2 - ranges[0] / 2)
        )
        on += (folding.bias + folding.error + subproblem.allowance()[0])[owners - d]
        size = 3 * folding.size[owners - d]
        constant = -np.maximum(off, on) - error_rate(2 * width + 16) * size - UNDERFLOW
        places = np.append(rows, own), np.append(columns, owners), np.append(-slopes, np.ones(count))
        new = entries((count, width), *places, isinstance(matrix, np.ndarray))
        more = constant, size, np.zeros((count, self.outputs)), np.ones((count, len(subproblem.members)), bool)
        kept = distinct(kept, len(premises.size))
        rest = (np.concatenate([old[kept], added]) for old, added in zip(premises[1:], more, strict=True))
        subproblem.premises = _Premises(stacked([premises.matrix[kept], new], width), *rest)

    def narrow(self, subproblem: _Subproblem, goal: int, given: np.ndarray, claims: np.ndarray) -> None:
        """Each claim in turn moves an end, as a positive bound shows that nothing lies beyond. -1 closes the goals."""
        folding, goals = subproblem.whole(), list(subproblem.goals) if goal == _ALL else [goal]
        require(goals[0] in subproblem.goals, "that goal is not open")
        count = len(subproblem.assumed().size)
        weights, multipliers = shaped(given, None, count + len(folding.bias))[:, :count], given[:, count:]
        coefficients, constant, mass = subproblem.mixed(weights, goals)
        folding.substitute(coefficients, multipliers)
        require_room(len(shaped(claims, None, 4)) * folding.width)
        used, intervals, beyond = [], subproblem.intervals.copy(), np.empty((len(claims), 2, folding.width))
        for trial, (*places, end) in zip(beyond, claims.tolist(), strict=True):
            bound, variable, side = whole = list(map(int, places))
            is_known = 0 <= bound < len(given) and -1 <= variable < folding.width and side in (0, 1)
            require(is_known and whole == places, "an index is out of range")
            used.append(bound)
            trial[:] = intervals
            if variable >= 0:
                trial[1 - side, variable] = max(intervals[1 - side, variable], -end)
                intervals[side, variable] = max(intervals[side, variable], end)
        arguments = subproblem.allowance()[0], constant[used], mass[used], count
        is_shown = folding.least(coefficients[used], multipliers[used], beyond, *arguments) > 0
        if not is_shown.all():
            is_shown |= (beyond.sum(axis=1) > 0).any(axis=1)  # an interval is empty
            require(is_shown.all(), f"the bound of claim {is_shown.argmin() + 1} is not positive")
        if len(claims) and claims[:, 1].min() < 0:
            subproblem.goals = {one: own for one, own in subproblem.goals.items() if one not in goals}
        else:
            subproblem.goals = subproblem.goals | dict.fromkeys(goals, intervals)
        hull = [subproblem.intervals if own is None else own for own in subproblem.goals.values()]
        if hull:
            subproblem.intervals = np.maximum(subproblem.intervals, np.min(hull, axis=0))

    def chords(self, subproblem: _Subproblem, _: int, weights: np.ndarray, claims: np.ndarray) -> None:
        """New ends for neurons, each by one pass with fixed slopes. It reads only the new ends of earlier layers."""
        folding, d, count = subproblem.whole(), subproblem.whole().inputs, len(shaped(claims, None, 4))
        variables, sides = indices(claims[:, 1], folding.width, d), indices(claims[:, 2], 2)
        intervals, sign, own = subproblem.intervals.copy(), SIGNS[sides], variables - d
        np.maximum.at(intervals, (sides, variables), claims[:, 3])
        allowance, coefficients = subproblem.allowance()[0], sign * dense(folding.matrix[own])
        constant, mass = sign[:, 0] * folding.bias[own] - (folding.error + allowance)[own], folding.size[own]
        if weights.size:
            more = subproblem.mixed(shaped(weights, count, len(subproblem.assumed().size)), list(subproblem.goals))
            require(not more[0][:, d:].any(), "a weight is that of a premise which reads neurons")
            coefficients, constant, mass = coefficients + more[0], constant + more[1], mass + more[2]
        lower, upper = SIGNS * intervals[:, d:]
        slopes = np.stack([lower + upper > 0, np.where(upper > 0, np.where(lower < 0, upper / (upper - lower), 1), 0)])
        if folding.is_curved.any():
            chord = (sigmoid(upper) - sigmoid(lower)) / np.maximum(upper - lower, 1e-9)
            slopes = np.where(folding.is_curved, chord, slopes)
        folding.substitute(coefficients, multipliers := np.zeros((count, len(lower))), slopes)
        bounds = folding.least(coefficients, multipliers, intervals, allowance, constant, mass, weights.shape[1] + 1)
        is_shown = (bounds >= claims[:, 3]) | (subproblem.intervals.sum(axis=0) > 0).any()
        require(is_shown.all(), f"the bound of claim {is_shown.argmin() + 1 if count else 0} falls short")
        subproblem.intervals = intervals

    def allow(self, subproblem: _Subproblem, _: int) -> None:
        """The allowances for rounding shrink with the intervals."""
        if not (subproblem.intervals.sum(axis=0) > 0).any():
            subproblem.allowances = subproblem.whole().allowances_on(subproblem.intervals)
