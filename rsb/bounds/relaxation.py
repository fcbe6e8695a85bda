"""Root bounds: the interval of every neuron on a box, and the network with its stable neurons folded out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsb.compiled import CALL, FAR_EXACT_BLOCK, METER, WIDTH, Direct, aligned_zeros, blocks, padded, spend
from rsb.formats import Goal, Layer, Network, Region
from rsb.operators import kind_of
from rsb.support import NEVER, Deadline

from .expressions import ROUNDING, Expressions, Rows
from .kernel import Folded, Objective, prepare, scratch_for, state_size, tighten, view
from .plain import PlainIntervals

_THINNER = 0.25  # the kept rows change in every pass, and most folded ones do not
_tighten_row = Direct(tighten)


@dataclass(frozen=True)
class Effort:
    """What each end of each neuron's interval may cost."""

    iterations: int  # of the optimiser; 0 is plain CROWN
    leaves: int = 1  # of a small branch and bound for that end alone
    keeps_first: bool = False  # the first layer's active neurons are not folded out; see `is_thinner_unfolded`


@dataclass(frozen=True)
class _Kept:
    """The neurons of one layer that stay in the folded network, padded to whole vectors."""

    rows: blocks.Blocks
    bias: np.ndarray
    size: np.ndarray
    error: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    own_bias: np.ndarray
    origin: np.ndarray
    kind: np.ndarray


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

        Nor is any wider than in `plain`, which must be new, and is given each layer.
        """
        self.network, self.region, self._threads = network, region, threads
        self.centre = region.lower / 2 + region.upper / 2
        reach = np.maximum(region.upper - self.centre, self.centre - region.lower)
        self.radius = reach * (1 + 2 * ROUNDING)
        order = _local_order(network.input_shape)
        self.free_inputs = order[reach[order] > 0]  # the network's input behind each folded one
        self._keeps_first = effort.keeps_first
        self.intervals: list[np.ndarray] = []  # [neurons, 2] for each layer of the network
        self._kept: list[_Kept] = []

        expressions = Expressions(network.output.weight.shape[1], deadline)
        ones = np.ones(len(self.free_inputs))
        expressions.introduce(self.free_inputs, -ones, ones, self.radius[self.free_inputs])
        expressions.shift(np.arange(network.input_size), self.centre)
        self._assemble()
        for index, layer in enumerate(network.layers):
            known = np.tile([-np.inf, np.inf], (len(layer.bias), 1)) if earlier is None else earlier.intervals[index]
            if plain and index:  # on the first layer the two are the same
                ends = plain.of(layer)
                known = np.stack([np.maximum(known[:, 0], ends[:, 0]), np.minimum(known[:, 1], ends[:, 1])], 1)
            self._add_layer(expressions, layer, known.copy(), effort, deadline)
            if plain:
                plain.add(layer, self.intervals[-1])

        outputs = expressions.substitute(network.output, np.arange(network.output_size))
        self._output_rows, self._output_bias = blocks.densify(outputs.matrix, expressions.width), outputs.bias
        self.outputs = outputs.intervals
        self._output_error, self._output_size = outputs.error, outputs.size
        self.own_bias = self._joined("own_bias", np.float32)  # each neuron's bias in the network
        self.origin = self._joined("origin", np.intp)  # its index among the network's variables; -1 for padding
        sizes = [len(kept.bias) for kept in self._kept]
        self.layer_start = np.cumsum([0, *sizes])
        self.layer_position = np.repeat(np.linspace(0, 1, len(sizes), dtype=np.float32), sizes)
        self._kept = []
        self.prepared.setflags(write=False)

    @cached_property
    def variable_of(self) -> np.ndarray:
        """The folded variable of each of the network's, or -1. One more -1 follows them."""
        table, is_real = np.full(self.network.output.weight.shape[1] + 1, -1), self.origin >= 0
        table[self.free_inputs] = np.arange(len(self.free_inputs))
        table[self.origin[is_real]] = self.folded.inputs + np.flatnonzero(is_real)
        return table

    def is_thinner_unfolded(self) -> bool:
        """Whether the rows have far fewer blocks with the first layer's active neurons kept.

        Folding those out makes every later row read all inputs, which in a deep and dense network is most of its work.
        """
        rows, first = self.folded.rows, self.layer_start[:2][-1]
        if self._keeps_first or not (0 < first < self.folded.neurons and self.network.layers[0].operator.is_rectifier):
            return self._keeps_first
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
        size = np.abs(goal.outputs) @ self._output_size + np.abs(goal.limits)
        if goal.inputs is not None:
            rows[:, : len(self.free_inputs)] += (goal.inputs * self.radius)[:, self.free_inputs]
            bias += goal.inputs @ self.centre
            size += np.abs(goal.inputs) @ (np.abs(self.centre) + self.radius)
        error += self._rounding(self.network.input_size + len(bias)) * size
        narrow = aligned_zeros(rows.size).reshape(rows.shape)
        with np.errstate(over="ignore"):
            narrow[:] = rows
        return Objective(narrow, rows, bias, error)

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

    def _add_layer(
        self, expressions: Expressions, layer: Layer, known: np.ndarray, effort: Effort, deadline: Deadline
    ) -> None:
        is_relu = layer.operator.is_rectifier
        alive = np.flatnonzero(known[:, 1] > 0) if is_relu else np.arange(len(known))
        rows = expressions.substitute(layer, alive)
        intervals = np.stack(
            [np.maximum(rows.intervals[:, 0], known[alive, 0]), np.minimum(rows.intervals[:, 1], known[alive, 1])], 1
        )
        if self.folded.neurons:  # interval arithmetic is exact on the inputs alone
            self._tighten(rows, intervals, is_relu, effort, deadline)
        known[alive] = intervals
        self.intervals.append(known)

        variables = layer.weight.shape[1] + alive
        is_active = (intervals[:, 0] >= 0) & is_relu
        stays = is_active & (intervals[:, 1] > 0) & (effort.keeps_first and len(self.intervals) == 1)
        active = np.flatnonzero(is_active & ~stays)
        expressions.pass_through(variables[active], rows, active)
        kept = np.flatnonzero(_is_unstable(intervals) | stays | (not is_relu))
        if not len(kept):
            return
        kept = kept[np.argsort(_location(rows.matrix)[kept], kind="stable")]
        lower, upper = _outward(intervals[kept])
        lower = np.where(stays[kept], lower.clip(0), lower)
        least, most = layer.operator.image(*np.array([lower, upper], float))
        least, most = least * (1 - 4 * ROUNDING * np.sign(least)), most * (1 + 4 * ROUNDING * np.sign(most))
        expressions.introduce(variables[kept], least, most)
        count = padded(len(kept))

        def pad(values: np.ndarray, filler: int = 0) -> np.ndarray:
            return np.concatenate([values, np.full(count - len(kept), filler, values.dtype)])

        per_neuron = rows.bias[kept], rows.size[kept], rows.error[kept], lower, upper, layer.bias[alive[kept]]
        arrays = (
            *map(pad, per_neuron),
            pad(variables[kept], -1),
            np.full(count // WIDTH, kind_of(layer.activation), np.int8),
        )
        self._kept.append(_Kept(blocks.select(rows.matrix, kept, count), *arrays))
        self._assemble()

    def _tighten(self, rows: Rows, intervals: np.ndarray, is_relu: bool, effort: Effort, deadline: Deadline) -> None:
        size, variables = len(self.prepared), self.folded.inputs + self.folded.neurons
        waiting, error = np.flatnonzero(_is_unstable(intervals) | (not is_relu)), self._error_in_use(rows)

        def work(share: np.ndarray) -> np.ndarray:
            before = METER.counts.copy()
            objective = Objective(aligned_zeros(variables)[None], np.zeros((1, variables)), np.zeros(1), np.zeros(1))
            memory = objective, aligned_zeros(effort.leaves * size).reshape(-1, size), np.zeros(effort.leaves)
            choice, scratch = np.zeros(1, np.int32), scratch_for(size)
            for row in share:
                deadline.check()
                _tighten_row.call(
                    self.folded, scratch, self.prepared, rows.matrix, rows.bias, error, intervals, row, is_relu,
                    effort.iterations, *memory, choice,
                )  # fmt: skip
            return METER.counts - before

        if self._threads == 1:
            work(waiting)
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                METER.counts += sum(pool.map(work, [waiting[first :: self._threads] for first in range(self._threads)]))

    def _assemble(self) -> None:
        """Join the layers so far into `folded`, and their intervals into the `prepared` state."""
        inputs, bias = padded(len(self.free_inputs)), self._joined("bias", np.float64)
        lower, upper = self._joined("lower", np.float32), self._joined("upper", np.float32)
        parts = [blocks.no_rows(np.float64)] + [kept.rows for kept in self._kept]
        exact = blocks.stack(parts, np.float64)
        self._variables = inputs + len(bias)
        error = self._joined("error", np.float64) + self._rounding(0) * self._joined("size", np.float64)
        with np.errstate(over="ignore", invalid="ignore"):  # float32 only guides the search
            rows, narrow_bias = blocks.stack(parts, np.float32), bias.astype(np.float32)
            width = np.where(upper > lower, upper - lower, np.float32(1))
        box = aligned_zeros(2 * inputs)
        box[:inputs], box[inputs:] = -1, 1
        columns, kind = blocks.transpose(rows, self._variables), self._joined("kind", np.int8)
        self.folded = Folded(
            inputs,
            len(bias),
            rows,
            columns,
            narrow_bias,
            exact,
            bias,
            error,
            kind,
            width,
            box,
            np.zeros(0, np.int32),
        )
        self.prepared = np.zeros(state_size(self.folded, 1), np.float32)
        dual = view(self.folded, self.prepared)
        dual.lower[:], dual.upper[:] = lower, upper
        prepare(self.folded, self.prepared, METER.counts)
        spend(CALL, 150)
        spend(FAR_EXACT_BLOCK, 20 * len(rows.column))  # joining and transposing them

    def _joined(self, field: str, dtype: type) -> np.ndarray:
        return np.concatenate([np.zeros(0, dtype)] + [getattr(kept, field) for kept in self._kept], dtype=dtype)

    def _rounding(self, more_terms: int) -> float:
        """The relative error of the sums that confirm a bound, none of which has more terms than this counts."""
        return 4 * ROUNDING * (self._variables + self.network.output_size + more_terms + WIDTH)

    def _error_in_use(self, rows: Rows) -> np.ndarray:
        return rows.error + self._rounding(0) * rows.size


def _local_order(shape: tuple[int, ...]) -> np.ndarray:
    """Inputs with the channels of a pixel side by side, so that a receptive field fills few blocks."""
    indices = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    channels_first = len(shape) >= 3 and shape[-3] < shape[-1]
    return (np.moveaxis(indices, -3, -1) if channels_first else indices).ravel()


def _location(matrix: blocks.Blocks) -> np.ndarray:
    """The first column of each row. Sorting by it puts neurons that read the same inputs in one block."""
    return np.append(matrix.column, 0)[matrix.start[:-1]]


def _is_unstable(intervals: np.ndarray) -> np.ndarray:
    return (intervals[:, 0] < 0) & (intervals[:, 1] > 0)


def _outward(intervals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(over="ignore"):
        lower, upper = intervals.T.astype(np.float32)
    if not (np.isfinite(lower) & np.isfinite(upper)).all():
        raise OverflowError("the network's values on this box pass the range of float32")
    return np.nextafter(lower, np.float32(-np.inf)), np.nextafter(upper, np.float32(np.inf))
