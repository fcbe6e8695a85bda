"""Root bounds: the interval of every neuron on a box, and the network with its stable neurons folded out."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from rsb.certificates import FOLD, note, own_notes
from rsb.compiled import WIDTH, Blocks, aligned_zeros, blocks
from rsb.formats import Goal, Network, Region
from rsb.support import NEVER, Deadline

from .expressions import MAX_BLOCKS, ROUNDING, Expressions, Rows, TooDense
from .folding import Folding, intersection, rounding_of
from .kernel import Objective
from .large import Sweeper
from .plain import PlainIntervals
from .row_bounds import Effort
from .sizes import has_room_for_layers, is_denser_than_its_layers, is_foreseen_too_dense, too_large

_THINNER = 0.25  # the kept rows change in every pass, and most folded ones do not
_GOALS_AT_ONCE = 64


class Relaxation:
    """A network on one box. Arrays over neurons are in the folded order, padding included."""

    def __init__(
        self,
        network: Network,
        region: Region,
        effort: Effort,
        earlier: "Relaxation | None" = None,
        deadline: Deadline = NEVER,
        threads: int = 1,
        plain: PlainIntervals | None = None,
    ) -> None:
        """Bound the layers in turn. No interval is wider than in `earlier`, a relaxation on a box around this.

        Nor is any wider than in `plain`, which is given each layer.
        """
        self.network, self.region = network, region
        self.centre = region.lower / 2 + region.upper / 2
        reach = np.maximum(region.upper - self.centre, self.centre - region.lower)
        self.radius = reach * (1 + 2 * ROUNDING)
        order = _local_order(network.input_shape)
        self.free_inputs = order[reach[order] > 0]  # the network's input behind each folded one
        self.effort = effort
        self._begun: list[np.ndarray] = []  # the intervals of a folding that was given up, which the next goes on from

        known, found = earlier.intervals if earlier else None, None
        if not (earlier.keeps_layers if earlier else is_foreseen_too_dense(network, region)):
            found = self._fold(effort, known, deadline, threads, plain, keeps_layers=False)
        if has_room_for_layers(network) and (not found or is_denser_than_its_layers(network, found[0].folded)):
            if found:  # its intervals are done
                known, effort, plain = found[0].intervals, Effort(0), None
            found = self._fold(effort, known, deadline, threads, plain, keeps_layers=True) or found
        if not found:
            raise too_large(network)
        folding, outputs = found
        self.keeps_layers: bool = folding.keeps_layers
        self.folded, self.prepared = folding.folded, folding.prepared
        self.intervals: list[np.ndarray] = folding.intervals  # [neurons, 2] for each layer of the network

        self._output_rows, self._output_bias = (
            blocks.densify(outputs.matrix, self.folded.inputs + self.folded.neurons),
            outputs.bias,
        )
        self.outputs, self.run = outputs.intervals, folding.run
        self._output_error, self._output_size = outputs.error, outputs.size
        self._variable_errors = folding.expressions.errors if network.rounding and not network.is_large else None
        self.own_bias = folding.joined("own_bias", np.float32)  # each neuron's bias in the network
        self.origin = folding.joined("origin", np.intp)  # its index among the network's variables; -1 for padding
        sizes = [len(kept.bias) for kept in folding.kept]
        self.layer_start = np.cumsum([0, *sizes])
        self.layer_position = np.repeat(np.linspace(0, 1, len(sizes), dtype=np.float32), sizes)
        self.prepared.setflags(write=False)

    def _fold(
        self, effort: Effort, earlier: list[np.ndarray] | None, deadline: Deadline, threads: int,
        plain: PlainIntervals | None, keeps_layers: bool,
    ) -> tuple[Folding, Rows] | None:  # fmt: skip
        """With the outputs' rows. None if they do not fit."""
        network, expressions, ones = self.network, Expressions(self.network, deadline), np.ones(len(self.free_inputs))
        expressions.introduce(self.free_inputs, -ones, ones, self.radius[self.free_inputs])
        expressions.shift(np.arange(network.input_size), self.centre)
        ball, may_keep_layers = self.region.ball, has_room_for_layers(network)
        packed = ball.packed(self.centre, self.radius, self.free_inputs, expressions.width) if ball else np.zeros(0)
        folding = Folding(
            network, self.region, expressions, effort, deadline, threads, keeps_layers, may_keep_layers, packed
        )
        if plain:
            plain.restart()
        if own_notes():
            free = np.append(self.free_inputs, np.full(expressions.width - len(ones), -1))
            note(FOLD, 0, free, np.stack([self.centre, self.radius]))
        with suppress(TooDense):
            for index, layer in enumerate(network.layers):
                known = np.tile([-np.inf, np.inf], (len(layer.bias), 1)) if earlier is None else earlier[index]
                if index < len(self._begun):
                    known = intersection(known, self._begun[index])
                folding.add(layer, known, plain, is_narrow=index < len(self._begun))
            if network.output_size * expressions.width <= MAX_BLOCKS * WIDTH:
                allowance = folding.run.of(network.output)[1]
                return folding, expressions.substitute(network.output, np.arange(network.output_size), allowance)
        if network.rounding:
            self._begun = folding.intervals
        return None

    @cached_property
    def _passed_errors(self) -> np.ndarray:
        return self.network.output.magnitude @ self._variable_errors

    @cached_property
    def variable_of(self) -> np.ndarray:
        """The folded variable of each of the network's, or -1. One more -1 follows them."""
        table, is_real = np.full(self.network.output.weight.shape[1] + 1, -1), self.origin >= 0
        table[self.free_inputs] = np.arange(len(self.free_inputs))
        table[self.origin[is_real]] = self.folded.inputs + np.flatnonzero(is_real)
        return table

    @cached_property
    def id_of(self) -> np.ndarray:
        """The network's variable behind each folded one, or -1."""
        return np.concatenate([self.free_inputs, np.full(self.folded.inputs - len(self.free_inputs), -1), self.origin])

    def is_thinner_unfolded(self) -> bool:
        """Whether the rows have far fewer blocks with the first layer's active neurons kept.

        Folding those out makes every later row read all inputs, which in a deep and dense network is most of its work.
        """
        rows, first = self.folded.rows, self.layer_start[:2][-1]
        if self.effort.keeps_first or not (
            0 < first < self.folded.neurons and self.network.layers[0].operator.is_rectifier
        ):
            return self.effort.keeps_first
        added = np.count_nonzero(self.intervals[0][:, 0] >= 0) * (
            rows.start[first] / first + self.folded.neurons / WIDTH
        )
        return bool(added < _THINNER * np.count_nonzero(rows.column[rows.start[first] :] < self.folded.inputs))

    def layer_of(self, variables: np.ndarray) -> np.ndarray:
        """The index of each variable's layer in the network; -1 for an input."""
        return np.searchsorted([layer.weight.shape[1] for layer in self.network.layers], variables, "right") - 1

    def objective(self, goal: Goal) -> Objective:
        """Rows that are all at most zero wherever the goal is met."""
        if not len(goal.limits):  # met everywhere, as 0 <= 1 is
            goal = Goal(np.zeros((1, self.network.output_size)), np.ones(1), np.zeros(1, bool))
        rows, bias = goal.outputs @ self._output_rows, goal.outputs @ self._output_bias - goal.limits
        error = np.abs(goal.outputs) @ self._output_error
        if self._variable_errors is not None:  # the errors of folded neurons cancel between outputs as their values do
            output = self.network.output
            apart = np.abs(goal.outputs) @ self._passed_errors
            error -= np.maximum((1 - 1e-9) * apart - np.abs(goal.outputs @ output.weight) @ self._variable_errors, 0)
        size = np.abs(goal.outputs) @ self._output_size + np.abs(goal.limits)
        if goal.inputs is not None:
            rows[:, : len(self.free_inputs)] += (goal.inputs * self.radius)[:, self.free_inputs]
            bias += goal.inputs @ self.centre
            size += np.abs(goal.inputs) @ (np.abs(self.centre) + self.radius)
        error += rounding_of(self.network, self.folded, self.network.input_size + len(bias)) * size
        narrow = aligned_zeros(rows.size).reshape(rows.shape)
        with np.errstate(over="ignore"):
            narrow[:] = rows
        return Objective(narrow, rows, bias, error)

    def not_excluded(self, goals: Sequence[Goal], deadline: Deadline) -> list[Goal]:
        """The goals of which CROWN's bounds rule out no row. Many cost far less together than apart."""
        sweeper, left = Sweeper(), []
        for first in range(0, len(goals), _GOALS_AT_ONCE):
            objectives = [self.objective(goal) for goal in goals[first : first + _GOALS_AT_ONCE]]
            _, rows, bias, error = map(np.concatenate, zip(*objectives, strict=True))
            count, length = len(rows), rows.shape[1] // WIDTH
            start, column = np.arange(count + 1, dtype=np.int32) * length, np.arange(length, dtype=np.int32) * WIDTH
            matrix, ends = Blocks(start, np.tile(column, count), rows.ravel()), np.tile([-np.inf, np.inf], (count, 1))
            sweeper.narrow(self.folded, self.prepared, matrix, bias, error, ends, np.arange(count), deadline)
            best = np.maximum.reduceat(ends[:, 0], np.cumsum([0, *(len(one.bias) for one in objectives[:-1])]))
            left += [goals[first + own] for own in np.flatnonzero(~(best > 0)).tolist()]
        return left

    def inputs_at(self, point: np.ndarray) -> np.ndarray:
        """The network's inputs at a folded point."""
        inputs = self.centre.copy()
        inputs[self.free_inputs] += self.radius[self.free_inputs] * point[: len(self.free_inputs)]
        return np.clip(inputs, self.region.lower, self.region.upper)

    def folded_box(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A part of the box in the folded inputs, rounded outward. Padding gets [0, 0]."""
        box, free = np.zeros((2, self.folded.inputs)), self.free_inputs
        for end, values, slack in zip(box, (lower, upper), (-4 * ROUNDING, 4 * ROUNDING), strict=True):
            end[: len(free)] = np.clip((values - self.centre)[free] / self.radius[free] + slack, -1, 1)
        return box[0], box[1]

    def unfolded_box(self, least: np.ndarray, most: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `folded_box`, also rounded outward."""
        slack = 4 * ROUNDING * (np.abs(self.centre) + self.radius)
        lower, upper = self.inputs_at(least) - slack, self.inputs_at(most) + slack
        return np.maximum(lower, self.region.lower), np.minimum(upper, self.region.upper)


def _local_order(shape: tuple[int, ...]) -> np.ndarray:
    """Inputs with the channels of a pixel side by side, so that a receptive field fills few blocks."""
    indices = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    channels_first = len(shape) >= 3 and shape[-3] < shape[-1]
    return (np.moveaxis(indices, -3, -1) if channels_first else indices).ravel()
