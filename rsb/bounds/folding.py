"""Making the folded network: each layer is bounded from those before it, and only its unstable neurons stay."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsb.certificates import KEEP, LAYER, note, own_notes
from rsb.compiled import FAR_EXACT_BLOCK, METER, WIDTH, aligned_zeros, blocks, padded, spend
from rsb.formats import Convolution, Layer, Network, Products, Region
from rsb.memo import recalled
from rsb.operators import OPERATORS, Operator, kind_of
from rsb.support import Deadline

from .domains import OutOfDomain, exact_intervals, is_on_edge, is_outside, tightly_outward
from .expressions import ROUNDING, Expressions, Rows, TooDense
from .kernel import JUMP_GAP, LEAST_JUMP_GAP, Folded, prepare, state_size, view
from .large import Sweeper
from .plain import PlainIntervals
from .products import Squares
from .row_bounds import Effort, narrow_rows
from .running import Run

_MOST_BLOCKS_IN_A_NAME = 8  # a longer row of an identity layer stays a neuron, so that its readers stay short
_FOR_A_DOMAIN, _MOST_ROWS_FOR_A_DOMAIN = Effort(20, 32), 64
# In rows times the blocks and vectors that they may reach
_MOST_WORK_ON_ROWS = 2e9  # times iterations and leaves; past it, the lines of curves are not learned
_LEAST_WORK_OF_A_SWEEP = 1e5
_MOST_WORK_OF_A_SWEEP = 1e10  # past it, a linked layer gets plain intervals
_MORE_WHEN_LARGE = 10  # error that folded neurons may have, as a large network must keep all of its layers or none
MOST_KEPT_BLOCKS = 5_000_000  # with its float32 copies and its groups, the folded form then takes over 2 GiB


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


class Folding:
    """`expressions` must hold the inputs. `folded` and `prepared` always stand for the layers added so far."""

    def __init__(
        self,
        network: Network,
        region: Region,
        expressions: Expressions,
        effort: Effort,
        deadline: Deadline,
        threads: int,
        keeps_layers: bool,
        may_keep_layers: bool,
        ball: np.ndarray,
    ) -> None:
        """With `keeps_layers` the active neurons are not folded out, so each row stays as short as in the network."""
        self.keeps_layers, self._may_keep_layers, self._sweeper = keeps_layers, may_keep_layers, Sweeper(threads)
        self._is_convolved = np.zeros(network.output.weight.shape[1], bool)
        for layer in network.layers:
            if isinstance(layer, Convolution):
                self._is_convolved[layer.weight.indices] = True
        self._network, self._region, self.expressions = network, region, expressions
        self._effort, self._deadline, self._threads = effort, deadline, threads
        self._inputs, self._ball = expressions.width, ball
        self._is_kept = np.zeros(network.output.weight.shape[1], bool)
        self.run, self._allowance = Run(network, region), np.zeros(0)  # of the layer that is being added
        self._is_narrow = False
        self.intervals: list[np.ndarray] = []
        self.kept: list[_Kept] = []
        self._assemble()

    def add(self, layer: Layer, known: np.ndarray, plain: PlainIntervals | None, is_narrow: bool = False) -> None:
        """Bound the next layer, given intervals that its rows are known to keep to. `is_narrow` ones need no bounds."""
        self._is_narrow = is_narrow
        ends, self._allowance = self.run.of(layer)
        known = intersection(known, ends)
        if plain and self.intervals:  # on the first layer the two are the same
            known = intersection(known, plain.of(layer, self._allowance))
        if layer.limits:
            known.clip(*layer.limits, out=known)
        layers = len(self.kept)
        if isinstance(layer, Products):
            self._add_products(layer, known)
        elif layer.operator.is_rectifier:
            self._add_rectifiers(layer, known)
        elif layer.operator.is_identity:
            self._add_names(layer, known)
        else:
            self._add_curves(layer, known)
        if own_notes() and len(self.kept) == layers:
            note(KEEP, 0, np.zeros(0), np.zeros((4, 0)))
        self.intervals.append(known)
        self.expressions.close(layer)
        self.run.narrow(layer, known)
        if plain:
            plain.add(layer, known, self._allowance)

    def joined(self, field: str, dtype: type) -> np.ndarray:
        return np.concatenate([np.zeros(0, dtype)] + [getattr(kept, field) for kept in self.kept], dtype=dtype)

    def _add_rectifiers(self, layer: Layer, known: np.ndarray) -> None:
        alive = np.flatnonzero(known[:, 1] > 0)
        rows = self._rows(layer, alive)
        intervals = intersection(rows.intervals, known[alive])
        self._narrow(rows, intervals, _is_unstable(intervals) & self._is_named(layer)[alive], stops_at_sign=True)
        known[alive] = intervals

        variables, is_active = layer.weight.shape[1] + alive, intervals[:, 0] >= 0
        stays = is_active & (intervals[:, 1] > 0) & self._keeps(rows.error[is_active], intervals[is_active])
        active = np.flatnonzero(is_active & ~stays)
        self.expressions.pass_through(variables[active], rows, active)
        if (is_kept := _is_unstable(intervals) | stays).any():
            lower, upper = _outward(np.where(is_kept[:, None], intervals, 0))
            ends = np.where(stays, lower.clip(0), lower), upper
            self._keep(layer.operator, rows, is_kept, ends, variables, layer.bias[alive])

    def _is_named(self, layer: Layer) -> np.ndarray:
        named = self._effort.neurons
        return np.ones(len(layer.bias), bool) if named is None else named[layer.weight.shape[1] :][: len(layer.bias)]

    def _keeps(self, errors: np.ndarray, intervals: np.ndarray) -> bool:
        """Whether a layer's active neurons stay in the folded network.

        Folded out, their errors add up in each row that reads them, and so grow tenfold in a layer. One that stays is
        charged by its own multiplier.
        """
        if self.keeps_layers or (self._effort.keeps_first and not self.intervals):
            return True
        rounding = self._network.rounding
        if rounding is None or errors.sum() <= (most := rounding.folded_share * np.diff(intervals).sum()):
            return False
        if self._network.is_large and self._may_keep_layers and errors.sum() > _MORE_WHEN_LARGE * most:
            raise TooDense  # rows that read one kept layer through several folded ones are the longest of all
        return not self._network.is_large

    def _add_names(self, layer: Layer, known: np.ndarray) -> None:
        rows, variables = self._all_rows(layer, known)
        is_kept = np.diff(rows.matrix.start) > (0 if layer.limits else _MOST_BLOCKS_IN_A_NAME)
        if not layer.limits:
            is_kept &= not isinstance(layer, Convolution) and (self.keeps_layers | ~self._is_convolved[variables])
        self._narrow(rows, known, self._worth_narrowing(rows, is_kept & self._is_named(layer)))
        self.expressions.pass_through(variables[~is_kept], rows, np.flatnonzero(~is_kept))
        if is_kept.any():
            self._keep(layer.operator, rows, is_kept, _outward(known), variables, layer.bias)

    def _add_curves(self, layer: Layer, known: np.ndarray) -> None:
        (rows, variables), operator = self._all_rows(layer, known), layer.operator
        varies, is_named = np.diff(rows.matrix.start) > 0, self._is_named(layer)
        if not operator.is_linked:
            self._narrow(rows, known, varies & is_named)
        else:
            if (jumps := operator.jumps_within) is not None:
                varies &= np.not_equal(*operator.exact(known.T))
            self._narrow(rows, known, self._worth_narrowing(rows, varies & is_named), stops_at_sign=jumps == 0)
            self._keep_to_the_domain(operator, rows, known)
            if jumps is not None:
                varies = np.not_equal(*operator.exact(known.T))
                gap = JUMP_GAP * np.minimum(np.abs(known).max(axis=1), jumps) + LEAST_JUMP_GAP
                rows = replace(rows, error=rows.error + gap)
        if not varies.all():
            least, most = operator.image(*known[~varies].T)
            self.expressions.fix(variables[~varies], least, most, is_exact=operator.jumps_within is not None)
        if varies.any():
            ends = tightly_outward(known) if operator.is_linked else _outward(known)
            self._keep(operator, rows, varies, ends, variables, layer.bias)

    def _add_products(self, layer: Products, known: np.ndarray) -> None:
        expressions = self.expressions
        factors, first_row, factor_of = np.unique(layer.weight.indices, return_index=True, return_inverse=True)
        rows = expressions.substitute(layer, first_row, self._allowance)
        intervals = intersection(rows.intervals, known[first_row])
        curved = np.logical_and(*(np.diff(rows.matrix.start) > 0)[factor_of].reshape(2, -1))
        is_wanted = np.bincount(factor_of, np.tile(curved, 2)) > 0
        self._narrow(rows, intervals, self._worth_narrowing(rows, is_wanted & ~self._is_kept[factors]))
        known[:] = intervals[factor_of]

        squares = Squares(layer, known, curved)
        if count := len(squares.variables):
            rows = expressions.substitute(squares.arguments(), np.arange(count))
            reach = 2 + 8 * ROUNDING + rows.error[:, None]
            intervals, every = rows.intervals.clip(-reach, reach), np.ones(count, bool)
            self._narrow(rows, intervals, self._worth_narrowing(rows, every))
            self._keep(layer.operator, rows, every, _outward(intervals), squares.variables, np.zeros(count))
        own = np.arange(len(curved))
        rows = expressions.substitute(squares.products(), own)
        expressions.pass_through(
            layer.weight.shape[1] + own, replace(rows, error=rows.error + squares.left_out(), error_length=np.inf), own
        )

    def _rows(self, layer: Layer, which: np.ndarray) -> Rows:
        if own_notes():
            note(LAYER, 0, which)
        return self.expressions.substitute(layer, which, self._allowance)

    def _all_rows(self, layer: Layer, known: np.ndarray) -> tuple[Rows, np.ndarray]:
        """The rows and their variables."""
        rows = self._rows(layer, np.arange(len(known)))
        known[:] = intersection(rows.intervals, known)
        return rows, layer.weight.shape[1] + np.arange(len(known))

    def _keep_to_the_domain(self, operator: Operator, rows: Rows, intervals: np.ndarray) -> None:
        if len(doubtful := np.flatnonzero(is_on_edge(operator, intervals, rows.size))):
            doubtful = doubtful[self._allowance[doubtful] == 0]
            exact = exact_intervals(self._network, self._region, self.intervals, doubtful)
            intervals[doubtful] = intersection(intervals[doubtful], exact)
        elif operator.jumps_within is None:
            return
        if 0 < (outside := is_outside(operator, intervals)).sum() <= _MOST_ROWS_FOR_A_DOMAIN:
            self._narrow(rows, intervals, outside, effort=_FOR_A_DOMAIN)
            outside = is_outside(operator, intervals)
        if outside.any():
            function = self.run.name_of(self._network.layers[len(self.intervals)])
            raise OutOfDomain(len(self.intervals), np.flatnonzero(outside), function, intervals[outside][0])

    def _worth_narrowing(self, rows: Rows, is_wanted: np.ndarray) -> np.ndarray:
        """Interval arithmetic is exact on a row that reads only the inputs of a box."""
        last_column = np.append(0, rows.matrix.column)[rows.matrix.start[1:]]
        is_wanted = is_wanted & ((last_column >= self._inputs) | bool(len(self._ball)))
        return is_wanted & (self._work_on(is_wanted) <= _MOST_WORK_OF_A_SWEEP)

    def _work_on(self, is_wanted: np.ndarray) -> float:
        return float(is_wanted.sum()) * (len(self.folded.rows.column) + self.folded.neurons)

    def _narrow(
        self, rows: Rows, intervals: np.ndarray, is_wanted: np.ndarray, stops_at_sign: bool = False,
        effort: Effort | None = None,
    ) -> None:  # fmt: skip
        if self._is_narrow or not ((self.folded.neurons or len(self._ball)) and is_wanted.any()):
            return
        error, effort = rows.error + rounding_of(self._network, self.folded) * rows.size, effort or self._effort
        waiting, work, folded = np.flatnonzero(is_wanted), self._work_on(is_wanted), self.folded
        swept = self._swept_with(effort, work) if folded.neurons else (effort := Effort(0))
        if swept:  # later sweeps go on from them, so their work must not depend on whether this one is recalled
            self._sweeper.groups_of(folded)

        def narrowed() -> np.ndarray:
            if swept is None:
                narrow_rows(
                    folded, self.prepared, rows, error, intervals, waiting, stops_at_sign, effort, self._deadline,
                    self._threads,
                )  # fmt: skip
            else:
                order = waiting[np.argsort(_location(rows.matrix)[waiting], kind="stable")]
                self._sweeper.narrow(
                    folded, self.prepared, rows.matrix, rows.bias, error, intervals, order, self._deadline,
                    swept.iterations, swept.leaves,
                )  # fmt: skip
            return intervals

        def inputs() -> tuple[object, ...]:
            network = folded.exact_rows, folded.exact_bias, folded.error, folded.kind, folded.is_rounded, self.prepared
            how = stops_at_sign, effort.iterations, effort.leaves, effort.device, swept and swept.iterations
            return network, folded.ball, rows.matrix, rows.bias, error, intervals, waiting, how

        found: Any = recalled(narrowed, inputs) if effort.iterations and not own_notes() else narrowed()
        intervals[:] = found.reshape(intervals.shape)

    def _swept_with(self, effort: Effort, work: float) -> Effort | None:
        """None where each row is better bounded alone. A sweep learns the lines of ReLUs only."""
        if work <= _LEAST_WORK_OF_A_SWEEP or (effort.device and effort.iterations):
            return None
        if effort.iterations and self.folded.inputs > self.folded.neurons and self._reads_all_inputs():
            return None  # one bound reads again only the inputs that have moved, and a sweep reads them all
        if not effort.iterations or all(OPERATORS[kind].is_piecewise_linear for kind in set(self.folded.kind.tolist())):
            return effort
        return Effort(0) if work * effort.iterations * effort.leaves > _MOST_WORK_ON_ROWS else None

    def _reads_all_inputs(self) -> bool:
        """Whether the first layer does, as no convolution would."""
        first = self.kept[0]
        return 2 * len(first.rows.values) > self.folded.inputs * int(np.count_nonzero(first.origin >= 0))

    def _keep(
        self, operator: Operator, rows: Rows, is_kept: np.ndarray, ends: tuple[np.ndarray, np.ndarray],
        variables: np.ndarray, own_bias: np.ndarray,
    ) -> None:  # fmt: skip
        """Make some rows neurons of the folded network. The other arrays have a number for every row."""
        kept = np.flatnonzero(is_kept)
        if len(self.folded.rows.column) + np.diff(rows.matrix.start)[kept].sum() > MOST_KEPT_BLOCKS:
            raise TooDense
        kept = kept[np.argsort(_location(rows.matrix)[kept], kind="stable")]
        lower, upper = ends[0][kept], ends[1][kept]
        least, most = operator.image(*np.array([lower, upper], float))
        least, most = least * (1 - 4 * ROUNDING * np.sign(least)), most * (1 + 4 * ROUNDING * np.sign(most))
        self.expressions.introduce(variables[kept], least, most)
        self._is_kept[variables[kept]], count = True, padded(len(kept))

        def pad(values: np.ndarray, filler: int = 0) -> np.ndarray:
            return np.concatenate([values, np.full(count - len(kept), filler, values.dtype)])

        per_neuron = rows.bias[kept], rows.size[kept], rows.error[kept], lower, upper, own_bias[kept]
        kinds = np.full(count // WIDTH, kind_of(operator.name), np.int8)
        arrays = *map(pad, per_neuron), pad(variables[kept], -1), kinds
        self.kept.append(_Kept(blocks.select(rows.matrix, kept, count), *arrays))
        self._assemble()
        if own_notes():
            dual = view(self.folded, self.prepared)
            note(
                KEEP, 0, pad(kept, -1), np.stack([dual.lower, dual.upper, dual.low_slope, dual.high_slope])[:, -count:]
            )

    def _assemble(self) -> None:
        """Join the layers so far into `folded`, and their intervals into the `prepared` state."""
        inputs, bias = self._inputs, self.joined("bias", np.float64)
        lower, upper = self.joined("lower", np.float32), self.joined("upper", np.float32)
        parts = [blocks.no_rows(np.float64)] + [kept.rows for kept in self.kept]
        exact, variables = blocks.stack(parts, np.float64), inputs + len(bias)
        rounding = _rounding(variables + self._network.output_size)
        error = self.joined("error", np.float64) + rounding * self.joined("size", np.float64)
        with np.errstate(over="ignore", invalid="ignore"):  # float32 only guides the search
            rows, narrow_bias = blocks.stack(parts, np.float32), bias.astype(np.float32)
            width = np.where(upper > lower, upper - lower, np.float32(1))
        box = aligned_zeros(2 * inputs)
        box[:inputs], box[inputs:] = -1, 1
        columns, kind, no_cuts = blocks.transpose(rows, variables), self.joined("kind", np.int8), np.zeros(0, np.int32)
        self.folded = Folded(
            inputs, len(bias), rows, columns, narrow_bias, exact, bias, error, kind, width, box, no_cuts,
            int(self._network.rounding is not None), self._ball,
        )  # fmt: skip
        self.prepared = np.zeros(state_size(self.folded, 1), np.float32)
        dual = view(self.folded, self.prepared)
        dual.lower[:], dual.upper[:] = lower, upper
        prepare(self.folded, self.prepared, METER.counts)
        spend(FAR_EXACT_BLOCK, 20 * len(rows.column))  # joining and transposing them


def rounding_of(network: Network, folded: Folded, more_terms: int = 0) -> float:
    """The relative error of the sums that confirm a bound, none of which has more terms than this counts."""
    return _rounding(folded.inputs + folded.neurons + network.output_size + more_terms)


def _rounding(terms: int) -> float:
    return 4 * ROUNDING * (terms + WIDTH)


def intersection(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.stack([np.maximum(one[:, 0], other[:, 0]), np.minimum(one[:, 1], other[:, 1])], 1)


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
