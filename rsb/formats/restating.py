"""Goals on labels and probabilities, said of the scores behind them, and the network without what no goal reads."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from .decisions import Label
from .input_rows import rows_of, with_rows
from .layers import Affine
from .merging import merged
from .network import Network
from .property import Goal, Region
from .rows import neuron_of, part, stacked
from .ties import Comparison, compares_two_outputs, names_only_outputs, tied

_MOST_GOALS = 4096  # labels in one goal multiply their cases; past this, one stays on the neurons that compute it
_LEAST_SHARE = Fraction(1e-300)  # of a threshold, from 0 and from 1, so that its odds are a float64
_INVERSES: dict[str, Callable[[Fraction], float]] = {"exp": math.log, "sigmoid": lambda p: math.log(p / (1 - p))}


@dataclass(frozen=True)
class _Curve:
    """An output that is `scale * f(argument) + shift`, for a rising f."""

    column: int  # of the argument
    inverse: Callable[[Fraction], float]
    scale: Fraction
    shift: Fraction


def restated(network: Network, regions: Sequence[Region]) -> tuple[Network, list[Region]]:
    """The same counterexamples. The new network's outputs are what the new goals read, and no longer the file's."""
    values, goals = network.output, {region.goals: region.goals for region in regions}
    if network.decisions:
        restater = _Restater(network, _read_columns(goals.values(), values))
        values, goals = restater.values, {written: restater.on_scores(written) for written in goals}
    is_read = _read_columns(goals.values(), values)
    if is_read.all() and not network.decisions:
        return network, list(regions)
    read = np.flatnonzero(is_read) if is_read.any() else np.zeros(1, int)
    layers, output = merged(network.layers, part(values, read))
    for written, group in goals.items():
        goals[written] = tuple(replace(goal, outputs=goal.outputs[:, read], confirm=None) for goal in group)
    return (
        replace(network, layers=layers, output=output, decisions=None),
        [replace(region, goals=goals[region.goals]) for region in regions],
    )


def _read_columns(groups: Iterable[tuple[Goal, ...]], values: Affine) -> np.ndarray:
    is_read = np.zeros(len(values.bias), bool)
    for goal in {goal for group in groups for goal in group}:
        is_read |= goal.outputs.any(axis=0)
    return is_read


class _Restater:
    """Its goals read `values`: the outputs, the scores, and the arguments of the curves that give probabilities."""

    def __init__(self, network: Network, is_read: np.ndarray) -> None:
        assert network.decisions
        self._decisions, self._first_score = network.decisions, network.output_size
        parts, self._curves = [network.output, network.decisions.scores], {}
        column = self._first_score + len(network.decisions.scores.bias)
        for output in filter(is_read.item, network.decisions.probabilities):
            weight = network.output.weight[[output]]
            neuron = neuron_of(network.layers, weight.indices[0]) if weight.nnz == 1 else None
            if neuron and (inverse := _INVERSES.get(neuron[0])):
                parts.append(neuron[1])
                scale, shift = Fraction(weight.data.item()), Fraction(network.output.bias.item(output))
                self._curves[output] = _Curve(column, inverse, scale, shift)
                column += 1
        self.values = stacked(parts)

    def on_scores(self, written: Sequence[Goal]) -> tuple[Goal, ...]:
        goals = list(tied([self._without_probabilities(goal) for goal in written]))
        waiting: defaultdict[float, list[Goal]] = defaultdict(list)  # by the next label that they speak of
        output: float = -1
        while output < math.inf:
            for goal in goals:
                named = np.nonzero(goal.outputs[names_only_outputs(goal, 1)])[1].tolist()
                later = (one for one in named if one > output and one in self._decisions.labels)
                waiting[min(later, default=math.inf)].append(goal)
            if (output := min(waiting, default=math.inf)) < math.inf:
                goals = self._without_label(waiting.pop(output), int(output))
        return tuple(waiting[math.inf])

    def _without_probabilities(self, goal: Goal) -> tuple[Goal, list[Comparison]]:
        rows = np.pad(goal.outputs, ((0, 0), (0, len(self.values.bias) - self._first_score)))
        limits, comparisons = goal.limits.copy(), []
        for row in np.flatnonzero(compares_two_outputs(goal)):
            outputs = np.flatnonzero(rows[row])
            one, other = map(self._decisions.probabilities.get, outputs.tolist())
            if one and other and one.first == other.first:
                np.add.at(rows[row], self._first_score + np.array([one.row, other.row]), rows[row, outputs])
                rows[row, outputs] = 0
                if one.ties and rows[row].any():
                    first = self._first_score + one.first
                    comparisons.append(Comparison(int(row), range(first, first + one.members), one.ties))
        for row in np.flatnonzero(names_only_outputs(goal, 1)):
            output = np.flatnonzero(rows[row]).item()
            if curve := self._curves.get(output):
                # The second of two probabilities is 1 - sigmoid, and in float64 that loses a small threshold.
                factor = Fraction(rows[row, output])
                limit = Fraction(limits[row]) / factor
                if ties := self._decisions.probabilities[output].ties:
                    relative, absolute = map(Fraction, ties.doubt)
                    limit += (relative * (abs(limit) + absolute) / (1 - relative) + absolute) * (
                        1 if factor > 0 else -1
                    )
                threshold = (limit - curve.shift) / curve.scale
                if _LEAST_SHARE < threshold < 1 - _LEAST_SHARE:
                    side = 1 if factor * curve.scale > 0 else -1
                    rows[row, [output, curve.column]], limits[row] = (0, side), side * curve.inverse(threshold)
        return replace(goal, outputs=rows, limits=limits), comparisons

    def _without_label(self, goals: list[Goal], output: int) -> list[Goal]:
        """Goals that differ only in the label are joined first, so "any class but this" takes one row for each."""
        label = self._decisions.labels[output]
        joined: dict[tuple[bytes, ...], tuple[Goal, np.ndarray]] = {}
        for goal in goals:
            is_own = names_only_outputs(goal, 1) & (goal.outputs[:, output] != 0)
            rest, is_allowed = rows_of(goal, ~is_own), _allowed(rows_of(goal, is_own), output, label.values)
            key = _key(rest)
            joined[key] = rest, is_allowed | joined[key][1] if key in joined else is_allowed
        count = sum(1 if is_allowed.all() else is_allowed.sum() for _, is_allowed in joined.values())
        if count > max(_MOST_GOALS, len(goals)):
            return goals
        return [goal for rest, is_allowed in joined.values() for goal in self._winning(rest, label, is_allowed)]

    def _winning(self, goal: Goal, label: Label, is_allowed: np.ndarray) -> Iterator[Goal]:
        """The winner is an allowed class if one of those beats all that are not."""
        if is_allowed.all():
            yield goal
            return
        first, rivals = self._first_score + label.first, np.flatnonzero(~is_allowed)
        for winner in np.flatnonzero(is_allowed):
            rows = np.zeros((len(rivals), goal.outputs.shape[1]))
            rows[np.arange(len(rivals)), first + rivals], rows[:, first + winner] = 1, -1
            yield with_rows(goal, rows, 0.0, rivals < winner)


def _allowed(goal: Goal, output: int, values: np.ndarray) -> np.ndarray:
    """Which values of the one output that its rows name meet the goal."""
    alone = Goal(goal.outputs[:, [output]], goal.limits, goal.strict)
    # Rounding cannot carry a product past a limit, but it can land one on it.
    is_allowed = (alone.outputs * values <= alone.limits[:, None]).all(axis=0)
    for place in np.flatnonzero((alone.outputs * values == alone.limits[:, None]).any(axis=0)):
        is_allowed[place] = alone.is_met(np.zeros(0), values[[place]])
    return is_allowed


def _key(goal: Goal) -> tuple[bytes, ...]:
    inputs = goal.inputs if goal.inputs is not None and goal.inputs.any() else np.zeros(0)
    return tuple(array.tobytes() for array in (goal.outputs, goal.limits, goal.strict, inputs))
