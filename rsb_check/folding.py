"""The network on one box with its stable neurons folded out, and the dual bound.

The folded variables are the inputs, scaled to [-1, 1], and the outputs of the neurons that are kept. Each neuron's
argument z is a row times the earlier variables, plus a bias, to within an error. Intervals are arrays [2, variables]
of the lower ends and minus the upper ends, of an input or of a neuron's argument.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .matrices import (
    UNDERFLOW,
    Matrix,
    compact,
    dense,
    entries,
    error_rate,
    magnitudes,
    most_entries,
    moved,
    stacked,
    widened,
)
from .network import Layer, Network
from .rejection import require, require_room
from .tensors import Run, moderate

SIGNS = np.array([[1.0], [-1.0]])  # turns intervals into pairs of ends, and back
_CURVE_ERROR = error_rate(8)  # relative, of a sigmoid in float64
_LARGEST_END = 1e39  # so that what underflows in a row stays small


def sigmoid(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-z))


def image(intervals: np.ndarray, is_curved: Any) -> np.ndarray:
    """The least and the greatest output of each neuron."""
    ends = SIGNS * intervals
    if not np.any(is_curved):
        return np.maximum(ends, 0)
    return np.where(is_curved, sigmoid(ends) * (1 - SIGNS * _CURVE_ERROR) - SIGNS * UNDERFLOW, np.maximum(ends, 0))


def _around(middle: np.ndarray, reach: np.ndarray) -> np.ndarray:
    return SIGNS * middle - reach


class Rows(NamedTuple):
    """Each stands for a number that is within `error` of `matrix @ variables + bias`."""

    matrix: Matrix
    bias: np.ndarray
    error: np.ndarray
    size: np.ndarray  # at least the sum of the magnitudes of the terms


class Folding:
    """It is built one layer at a time: `begin`, any number of `narrow`, and `keep`."""

    def __init__(
        self, network: Network, is_rounded: bool, box: np.ndarray, known: list[np.ndarray] | None, free: np.ndarray,
        centre: np.ndarray, radius: np.ndarray,
    ) -> None:  # fmt: skip
        """Input `free[i]` is its centre plus its radius times variable i. What that misses of the box is an error."""
        self.network, self._kind, self._box, self.inputs = network, network.kind if is_rounded else None, box, len(free)
        self.known = list(known or (np.full((2, len(layer.bias)), -np.inf) for layer in network.layers))
        self._ranges = np.zeros((2, network.groups[-1].stop))  # of the network's own variables
        self._ranges[:, network.groups[0]] = SIGNS * box
        self._run, self._free, self._centre = Run(self._kind, self._ranges), free, centre
        self._radius = radius = moved(radius, free[free >= 0], free[free >= 0], len(centre))
        require((radius >= 0).all(), "a radius is negative")
        size, own = np.abs(centre) + radius, np.flatnonzero(free >= 0)
        error = (_around(centre, radius) - box).max(axis=0).clip(0) * (1 + error_rate(2)) + error_rate(1) * size
        matrix = entries((len(centre), len(free)), free[own], own, radius[free[own]], len(centre) <= 256)
        self._expressions = [Rows(matrix, centre, error, size)]  # of each group of the network's variables

        self.intervals, self.ranges = np.full((2, len(free)), -1.0), np.tile(-SIGNS, len(free))
        self.blocks: list[tuple[slice, Matrix]] = []  # each layer's variables, and their rows
        self._kept: list[np.ndarray] = []  # for each of those variables: its neuron in the layer, or -1
        self.bias, self.error, self.allowance, self.size = np.zeros((4, 0))  # [neurons] each
        self.slopes, self.is_curved = np.zeros((2, 0)), np.zeros(0, bool)
        self.alive: np.ndarray | None = None  # the neurons of the next layer that have `rows`
        self._finish()

    @property
    def width(self) -> int:
        return self.intervals.shape[1]

    @property
    def is_whole(self) -> bool:
        return len(self.blocks) == len(self.network.layers)

    def box_of(self, intervals: np.ndarray) -> np.ndarray:
        """The network's inputs where the variables keep to these intervals."""
        own, (_, _, error, size) = np.flatnonzero(self._free >= 0), self._expressions[0]
        scaled = moved(intervals.T, own, self._free[own], len(error)).T * self._radius
        return np.maximum(self._box, SIGNS * self._centre + scaled - error - error_rate(4) * (size + error))

    def substituted(self, layer: Layer, pick: Any) -> Rows:
        """`pick` chooses or mixes the rows of a matrix. The error leaves out the layer's own allowance."""
        bias, matrix = pick(layer.bias), None
        error, mass, reached = np.zeros(len(bias)), np.abs(bias), np.zeros(len(bias))
        for group, weight, _ in layer.weights:
            source, weight = self._expressions[group], pick(weight)
            require_room(most_entries(weight, source.matrix))
            part = widened(weight @ source.matrix, self.width)
            matrix, bias = part if matrix is None else matrix + part, bias + weight @ source.bias
            sums = magnitudes(weight) @ np.column_stack([source.error, source.size, source.error + source.size > 0])
            error, mass, reached = error + sums[:, 0], mass + sums[:, 1], reached + sums[:, 2]
        terms = sum(weight.shape[1] for _, weight, _ in layer.weights) if not layer.activation else pick(layer.terms)
        error = error * (1 + error_rate(terms + 4)) + error_rate(terms + 2) * mass + UNDERFLOW * (reached > 0)
        matrix = np.zeros((len(bias), self.width)) if matrix is None else matrix
        return Rows(matrix, bias, error, magnitudes(matrix) @ np.abs(self.ranges).max(axis=0) + np.abs(bias))

    def goal_rows(self, outputs: np.ndarray, inputs: np.ndarray, limits: np.ndarray) -> Rows:
        """`outputs @ y + inputs @ x - limits`, without the outputs' allowance."""
        outputs, output, given = moderate(outputs), self.network.output, self._expressions[0]
        matrix, bias, error, size = self.substituted(output, lambda array: outputs @ array)
        mass = np.abs(output.bias) + sum(sizes @ self._expressions[at].size for at, _, sizes in output.weights)
        mass += sum(sizes @ self._expressions[at].error for at, _, sizes in output.weights)
        mass, terms = np.abs(outputs) @ mass + np.abs(limits), np.count_nonzero(outputs, axis=1) + 2
        if inputs.any():
            matrix, bias = matrix + widened(inputs @ given.matrix, self.width), bias + inputs @ given.bias
            error, size = error + np.abs(inputs) @ given.error, size + np.abs(inputs) @ given.size
            mass, terms = mass + np.abs(inputs) @ (given.size + given.error), terms + inputs.shape[1] + 2
        return Rows(dense(matrix), bias - limits, error + error_rate(terms) * mass + UNDERFLOW, size + np.abs(limits))

    def begin(self, alive: np.ndarray) -> None:
        """Interval arithmetic on the next layer as it stands, and on the folded rows of some of its neurons."""
        layer = self.network.layers[index := len(self.blocks)]
        middle, reach, mass = layer.bias, np.zeros(len(layer.bias)), np.abs(layer.bias)
        for group, weight, sizes in layer.weights:
            least, most = ends = self._ranges[:, self.network.groups[group]]
            sums = sizes @ np.column_stack([most / 2 - least / 2, np.abs(ends).max(axis=0), ends.any(axis=0)])
            middle, mass = middle + weight @ (least / 2 + most / 2), mass + sums[:, 1]
            reach = reach + sums[:, 0] + UNDERFLOW * (sums[:, 2] > 0)
        self._allowance = self._run.allowance(layer.argument)
        reach += self._allowance + error_rate(2 * layer.terms + 8) * (mass + self._allowance)
        self.known[index] = np.maximum(self.known[index], _around(middle, reach))
        self.alive, self.rows = alive, self.substituted(layer, lambda array: array[alive])
        (matrix, bias, _, size), (least, most) = self.rows, self.ranges
        reach = magnitudes(matrix) @ (most / 2 - least / 2) + (error := self.row_errors())
        reach += error_rate(2 * self.width + 8) * (size + error)
        found = _around(matrix @ (least / 2 + most / 2) + bias, reach)
        self.known[index][:, alive] = np.maximum(self.known[index][:, alive], found)

    def row_errors(self) -> np.ndarray:
        return (self.rows.error + self._allowance[self.alive]) * (1 + error_rate(2))

    def narrow(self, rows: np.ndarray, sides: np.ndarray, bounds: np.ndarray) -> None:
        assert self.alive is not None
        np.maximum.at(self.known[len(self.blocks)], (sides, self.alive[rows]), bounds)

    def keep(self, kept: np.ndarray, intervals: np.ndarray, slopes: np.ndarray) -> None:
        """Some rows become variables with these intervals. -1 stands for a neuron whose argument is zero."""
        assert self.alive is not None
        index, alive, rows, own = len(self.blocks), self.alive, self.rows, np.flatnonzero(kept >= 0)
        layer, known, neurons = self.network.layers[index], self.known[index], alive[kept[own]]
        count, is_curved = len(layer.bias), layer.activation == "sigmoid"
        wrong = self.width + np.flatnonzero(~(intervals <= moved(known.T, neurons, own, len(kept)).T).all(axis=0))
        require(not len(wrong), f"the intervals of the variables {wrong[:3].tolist()} are not shown")
        require(np.isfinite(known).all() and np.abs(intervals).max(initial=0) <= _LARGEST_END, "an end is too large")
        least, most = self._ranges[:, self.network.groups[index + 1]] = image(known, is_curved)
        self._run.narrow(layer.argument, known[0], -known[1])

        # A neuron that is not kept is its own argument if it is an active ReLU, and else a constant with an error.
        (is_left := np.ones(count, bool))[neurons] = False
        active = np.flatnonzero(is_left[alive] & (known[0, alive] >= 0) & (not is_curved))
        is_left[alive[active]], span = False, slice(self.width, self.width + len(kept))
        passed = Rows(*(moved(one, active, alive[active], count) for one in rows._replace(error=self.row_errors())))
        units = entries((count, span.stop), neurons, span.start + own, 1.0, isinstance(rows.matrix, np.ndarray))
        ranges, constant = image(intervals, is_curved), is_left * (least / 2 + most / 2)
        size = passed.size + np.abs(constant) + moved(np.abs(ranges).max(axis=0), own, neurons, count)
        error = passed.error + is_left * (most - least + error_rate(2) * np.abs(constant))
        self._expressions.append(Rows(widened(passed.matrix, span.stop) + units, passed.bias + constant, error, size))

        matrix, bias, error, size = (moved(one, kept[own], own, len(kept)) for one in rows)
        allowance = moved(self._allowance, neurons, own, len(kept))
        new = {"intervals": intervals, "ranges": ranges, "bias": bias, "error": error, "allowance": allowance}
        new |= {"size": size + np.abs(intervals).max(axis=0) + error + allowance, "slopes": slopes}
        for name, values in (new | {"is_curved": np.full(len(kept), is_curved)}).items():
            setattr(self, name, np.concatenate([getattr(self, name), values], axis=-1))
        self.blocks.append((span, compact(matrix)))
        self._kept.append(np.append(alive, -1)[kept])
        self.alive = None
        self._finish()

    def _finish(self) -> None:
        if self.is_whole:
            self.output_allowance = self._run.allowance(self.network.output.argument)

    def allowances_on(self, intervals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the kept neurons and of the outputs, where the neurons keep to narrower intervals."""
        ranges, found = self._ranges.copy(), [np.zeros(0)]
        run, narrower = Run(self._kind, ranges), image(intervals[:, self.inputs :], self.is_curved)
        for layer, group, (span, _), kept in zip(
            self.network.layers, self.network.groups[1:], self.blocks, self._kept, strict=True
        ):
            found.append(np.append(run.allowance(layer.argument), 0)[kept])
            own, given = group.start + kept[kept >= 0], narrower[:, self._of_neurons(span)][:, kept >= 0]
            ranges[:, own] = SIGNS * np.maximum(SIGNS * ranges[:, own], SIGNS * given)
        outputs = run.allowance(self.network.output.argument)
        return np.minimum(np.concatenate(found), self.allowance), np.minimum(outputs, self.output_allowance)

    def _of_neurons(self, span: slice) -> slice:
        return slice(span.start - self.inputs, span.stop - self.inputs)

    @cached_property
    def matrix(self) -> Matrix:
        """The rows of all kept neurons, once the folding is whole."""
        return stacked([np.zeros((0, 0)), *(matrix for _, matrix in self.blocks)], self.width)

    def substitute(self, coefficients: np.ndarray, multipliers: np.ndarray, slopes: np.ndarray | None = None) -> None:
        """Add the multipliers times their rows to the coefficients. With slopes, each multiplier is first raised by
        its neuron's coefficient times the first slope, or times the second if that coefficient is negative."""
        for span, matrix in reversed(self.blocks):
            own = multipliers[:, self._of_neurons(span)]
            if slopes is not None:
                own += (found := coefficients[:, span]) * np.where(found >= 0, *slopes[:, self._of_neurons(span)])
            coefficients[:, : span.start] += own @ matrix

    def least(
        self, coefficients: np.ndarray, multipliers: np.ndarray, intervals: np.ndarray, allowance: np.ndarray,
        constant: np.ndarray, mass: np.ndarray, terms: int,
    ) -> np.ndarray:  # fmt: skip
        """The dual bound: for each row, a lower bound on a function that was `constant + coefficients @ variables`
        before `substitute`. That function is a sum of so many `terms`, whose magnitudes add up to at most `mass`."""
        lower, upper, d = intervals[..., 0, :], -intervals[..., 1, :], self.inputs
        slopes, sizes = coefficients[:, :d], np.abs(multipliers)
        bound = constant + multipliers @ self.bias - sizes @ (self.error + allowance)
        bound += np.minimum(slopes * lower[..., :d], slopes * upper[..., :d]).sum(axis=1)
        neurons = coefficients[:, d:], multipliers, lower[..., d:], upper[..., d:]
        if self.is_curved.any():
            bound += np.where(self.is_curved, _least_of_sigmoids(*neurons), _least_of_relus(*neurons)).sum(axis=1)
            mass = mass + np.abs(coefficients[:, d:]) @ self.is_curved
        else:
            bound += _least_of_relus(*neurons).sum(axis=1)
        mass = mass + sizes @ self.size
        bound -= error_rate(3 * (self.width + terms) + 32) * mass + UNDERFLOW
        return np.where(np.isfinite(bound) & (mass < 1e250), bound, -np.inf)


def _least_of_relus(a: np.ndarray, multiplier: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Of a·relu(z) - multiplier·z on each interval: at an end, or at the kink."""
    least = np.minimum(a * np.maximum(lower, 0) - multiplier * lower, a * np.maximum(upper, 0) - multiplier * upper)
    return np.minimum(least, np.where((lower < 0) & (upper > 0), 0, np.inf))


def _least_of_sigmoids(a: np.ndarray, multiplier: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Where the term is concave, it is least at an end. Where it is convex, it lies above any tangent."""
    first = np.where(a > 0, lower, np.minimum(np.maximum(lower, 0), upper))
    last = np.where(a > 0, np.maximum(np.minimum(upper, 0), lower), upper)
    slope = np.fmin(np.fmax(multiplier / a, 1e-300), 0.25)  # the tangent is best where the sigmoid is this steep
    touch = np.copysign(2 * np.log1p(np.sqrt(1 - 4 * slope)) - np.log(4 * slope), -a).clip(first, last)
    rise = a * sigmoid(touch) * sigmoid(-touch) - multiplier
    doubt = 4 * _CURVE_ERROR * (np.abs(rise) + 2 * np.abs(multiplier)) * (last - first)
    tangent = a * sigmoid(touch) - multiplier * touch + np.minimum(rise * (first - touch), rise * (last - touch))
    at_ends = np.minimum(a * sigmoid(lower) - multiplier * lower, a * sigmoid(upper) - multiplier * upper)
    return np.minimum(tangent - doubt, at_ends)
