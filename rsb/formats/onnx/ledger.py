"""What ArgMax and Softmax were taken of. Their results are recognised later by their weights, wherever they moved."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..decisions import Label, Probability, Ties
from .recording import is_recording, recorder
from .tensor import Computed

_Key = tuple[bytes, bytes, float] | int


@dataclass(frozen=True, eq=False)
class Ranking:
    """Within each group, the results are in the order of the scores. Both are [groups, members]."""

    results: Computed
    scores: Computed
    is_distribution: bool  # the results are positive, and those of a group add up to 1
    ties: Ties | None  # None in exact arithmetic

    @cached_property
    def places(self) -> dict[_Key, int]:
        return {key: place for place, key in enumerate(_keys(self.results))}


@dataclass(frozen=True, eq=False)
class Contest:
    """Each group's highest score wins, and the earlier of two equal ones."""

    scores: Computed  # [groups, members]
    first: int  # from this variable on, each member but a group's first has one that is 1 if it wins, and otherwise 0


@dataclass(frozen=True, eq=False)
class Outcome:
    """An element that depends only on the winner of one group."""

    contest: Contest
    group: int
    values: np.ndarray  # for each member as the winner


class Ledger:
    def __init__(self) -> None:
        self.contests: list[Contest] = []
        self._rankings: list[Ranking] = []

    def note_ranking(
        self, results: Computed, scores: Computed, axis: int, is_distribution: bool, ties: Ties | None = None
    ) -> None:
        """The groups lie along an axis of `scores`. A run keeps their order only as far as `ties` says."""
        if is_recording() and ties is None:
            return
        groups = np.moveaxis(scores.positions(), axis, -1).reshape(-1, scores.shape[axis])
        self._rankings.append(Ranking(results.take(groups), scores.take(groups), is_distribution, ties))

    def ranked(self, tensor: Computed) -> dict[int, tuple[Ranking, int]]:
        """For each position that holds a result of a ranking, that ranking and the place in it."""
        found = {}
        if rankings := [
            one for one in self._rankings if np.isin(one.results.weight.indices, tensor.weight.indices).any()
        ]:
            for position, key in enumerate(_keys(tensor)):
                if ranking := next((one for one in rankings if key in one.places), None):
                    found[position] = ranking, ranking.places[key]
        return found

    def ranking_of(self, rows: Computed) -> tuple[Ranking, np.ndarray] | None:
        """If each row of a matrix lies within one group of the same ranking: that ranking, and the places."""
        found = self.ranked(rows)
        if len(found) < rows.size or len({ranking for ranking, _ in found.values()}) != 1:
            return None
        ranking, places = found[0][0], np.reshape([place for _, place in found.values()], rows.shape)
        return None if np.ptp(places // ranking.scores.shape[1], axis=1).any() else (ranking, places)

    def outcomes(self, tensor: Computed) -> dict[int, Outcome]:
        """By position, for those elements that are one."""
        found, weight, tape = {}, tensor.weight, recorder().tape
        for contest in self.contests:
            groups, members = contest.scores.shape
            own = weight[:, contest.first : contest.first + groups * (members - 1)]
            for position in np.flatnonzero((np.diff(own.indptr) == np.diff(weight.indptr)) & (np.diff(own.indptr) > 0)):
                entries = slice(*own.indptr[position : position + 2])
                group, member = np.divmod(own.indices[entries], members - 1)
                if not (np.ptp(group) or (tape and tape.is_rounded(tensor.recorded()[[position]]))):
                    values = tensor.bias[position] + np.bincount(member + 1, own.data[entries], members)
                    found[int(position)] = Outcome(contest, int(group[0]), values)
        return found

    def decisions(self, output: Computed) -> tuple[list[Computed], dict[int, Label], dict[int, Probability]]:
        """The parts of `Decisions`, with the scores still as tensors."""
        scores: list[Computed] = []
        starts: dict[Computed, int] = {}

        def first_row(source: Computed, group: int) -> int:
            if source not in starts:
                starts[source] = sum(part.size for part in scores)
                # Only differences count, and what all scores share cancels in them, as a policy's normaliser does.
                scores.append(source - source.take(source.positions()[:, :1]))
            return starts[source] + group * source.shape[1]

        labels = {
            position: Label(first_row(outcome.contest.scores, outcome.group), outcome.values)
            for position, outcome in self.outcomes(output).items()
        }
        probabilities = {}
        for position, (ranking, place) in self.ranked(output).items():
            group, member = divmod(place, ranking.scores.shape[1])
            first = first_row(ranking.scores, group)
            probabilities[position] = Probability(first, first + member, ranking.scores.shape[1], ranking.ties)
        return scores, labels, probabilities


def _keys(tensor: Computed) -> list[_Key]:
    """Equal for two elements that are the same function of the variables, and the same number in a run."""
    if tensor.slots is not None:
        return tensor.slots.tolist()
    weight = tensor.weight.sorted_indices()
    indices, rows = weight.indices.astype(np.int32), map(slice, weight.indptr[:-1], weight.indptr[1:])
    return [
        (indices[row].tobytes(), weight.data[row].tobytes(), bias)
        for row, bias in zip(rows, tensor.bias.tolist(), strict=True)
    ]
