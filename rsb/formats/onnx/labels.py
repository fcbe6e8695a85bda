"""ArgMax and ArgMin, and which place a computed index names."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..rounding import EXACT, Doubt
from ..rows import neuron_of
from .arithmetic import knockout
from .builder import Builder
from .ledger import Contest
from .limits import TENSOR_ELEMENTS
from .node import Node, Operator, Typed
from .recording import exactly, is_recording
from .refusal import Refusal
from .roundings import approximate, unless_lost
from .tensor import Computed, Masked, Value, as_computed, join_flat

INDEX = np.dtype(np.int64)


@exactly()
def winning_values(node: Node, scores: Computed, values: np.ndarray, is_whole: bool = False) -> Computed:
    """For each row of a matrix, the value that belongs to its highest score, or to the first of several."""
    if scores.is_constant or len(values) == 1:
        return as_computed(values[scores.bias.reshape(scores.shape).argmax(axis=1)])
    if is_whole:  # then ties are common, and a step on its very edge cannot be decided by bounds
        scores = scores - np.arange(len(values)) / (2 * len(values))
    wins = node.builder.relu(-_defeats(scores, node.builder) + 1.0)
    if wins.weight.nnz:  # scores that differ only by constants have a fixed winner
        node.ledger.contests.append(Contest(scores, int(wins.weight.indices[0])))
    gains = values[1:] - float(values[0])
    return wins.weighted_sums(wins.positions(), gains, node.builder.deadline) + float(values[0])


def _defeats(scores: Computed, builder: Builder) -> Computed:
    """In a knockout, how many matches on the way of each member but the first went against its side.

    One step decides each match, so there is just one winner whichever way a tie falls.
    """
    members, side = np.arange(1, scores.shape[1]), 1
    defeats = as_computed(np.zeros((scores.shape[0], len(members))))

    def play(first: Computed, second: Computed) -> Computed:
        nonlocal defeats, side
        holds = builder.activate(first - second, "step")
        match, is_second = np.divmod(members // side, 2)
        plays, side = match < first.shape[1], 2 * side
        defeats += (holds.take(holds.positions()[:, match * plays]) * (2 * is_second - 1) + (1 - is_second)) * plays
        return builder.maximum(first, second) if side < scores.shape[1] else first  # nothing reads the final's winner

    knockout(scores, play)
    return defeats


def _behind(node: Node, rows: Computed) -> Computed:
    """The scores that the rows are probabilities of, or else the rows."""
    if found := node.ledger.ranking_of(rows):
        scores, ties = found[0].scores.take(found[1]), found[0].ties
        if ties is None:
            return scores
        # Only the highest of a whole group cannot have underflowed.
        if node.operator == "ArgMax" and all(len(set(row)) == found[0].scores.shape[1] for row in found[1].tolist()):
            return approximate(scores, Doubt(0.0, ties.margin / 2), EXACT)
    if is_recording():
        return rows
    # A binary classifier gives (1 - p, p) for a sigmoid p.
    weight = rows.weight
    if (weight.indptr.tolist(), weight.data.tolist(), rows.bias.tolist()) != ([0, 1, 2], [-1, 1], [1, 0]):
        return rows
    neuron = neuron_of(node.builder.layers, weight.indices[0])
    if not (neuron and neuron[0] == "sigmoid" and weight.indices[0] == weight.indices[1] and rows.shape == (1, 2)):
        return rows
    scores = join_flat([np.zeros(1), Computed((1,), neuron[1].weight, neuron[1].bias)]).reshape((1, 2))
    node.ledger.note_ranking(rows, scores, 1, is_distribution=True)
    return scores


def _arg_extreme(node: Node) -> Typed:
    tensor = node.computed(0)
    axis = normalize_axis_index(node.attribute("axis", 0), tensor.ndim)
    order = np.arange(tensor.shape[axis])[:: -1 if node.flag("select_last_index") else 1]
    groups = np.moveaxis(tensor.positions(), axis, -1).reshape(-1, len(order))
    if isinstance(tensor, Masked):
        if ((is_shown := tensor.shown_among(groups)) != is_shown[0]).any():
            raise Refusal("a mask must hide the same places in each row")
        scores, order = unless_lost(tensor.shown().take(groups), tensor), order[is_shown[0, order]]
    else:
        scores = _behind(node, tensor.take(groups))
    scores = scores.take(scores.positions()[:, order]) * (1.0 if node.operator == "ArgMax" else -1.0)
    indices = winning_values(node, scores, order, node.type_of(0).kind != "f")
    return Typed(
        indices.reshape(tensor.shape[:axis] + (1,) * node.flag("keepdims", 1) + tensor.shape[axis + 1 :]), INDEX
    )


def one_hot(node: Node, indices: Value, length: int) -> Computed:
    """[*indices, length]: 1 at the place that an index names, from the end if negative. Others name no place."""
    TENSOR_ELEMENTS.check_shape((*indices.shape, 2 * length + 1))
    indices = as_computed(indices)
    if len(outcomes := node.ledger.outcomes(indices)) < indices.size:
        edges = np.arange(-length, length + 1) - 0.5
        past = node.builder.activate(indices.reshape((-1, 1)) - edges, "step")
        around = past.positions()[:, np.add.outer(range(length), [0, 1, length, length + 1])]
        return past.weighted_sums(around, np.array([1, -1, 1, -1]), node.builder.deadline).reshape((*indices.shape, -1))
    # Labels need no steps of their own, and what is looked up by them stays a function of the winner.
    rows = []
    for _, outcome in sorted(outcomes.items()):
        others = len(outcome.values) - 1
        wins = node.builder.variables((others,), outcome.contest.first + outcome.group * others)
        is_named = np.where(outcome.values < 0, outcome.values + length, outcome.values) == np.arange(length)[:, None]
        gains = is_named[:, 1:].astype(float) - is_named[:, :1]
        rows.append(wins.weighted_sums(wins.positions(), gains, node.builder.deadline) + is_named[:, 0])
    return join_flat(rows).reshape((*indices.shape, length))


OPERATORS: dict[str, Operator] = {"ArgMax": _arg_extreme, "ArgMin": _arg_extreme}
