"""LTL on the graph of all ticks: a counterexample is an accepted loop in its product with the formula's tableau."""

import numpy as np

from ..batches import ROWS, Undecidable, spread
from .formulas import Formula
from .graphs import Graph, Path
from .numbering import Numbering
from .tableau import Debt, Tableau
from .ticks import KEPT_TICKS, Ticks, joined

MOST_EDGES = 2 * KEPT_TICKS


def ltl_counterexample(formula: Formula, ticks: Ticks) -> Path | None:
    product, obstacle = _Product(Tableau(formula, ticks.graph.deadline), ticks), None
    try:
        product.explore()
    except Undecidable as limit:  # a loop in the part that was built is still a counterexample
        obstacle = limit
    if (lasso := product.lasso()) is None and obstacle:
        raise obstacle
    return lasso


class _Product:
    """A node is a state of the tableau with one of the model, and an edge a transition with a tick."""

    def __init__(self, tableau: Tableau, ticks: Ticks) -> None:
        self._tableau, self._ticks, self._deadline = tableau, ticks, ticks.graph.deadline
        self._letters, self._alphabet = self._lettered()
        self._nodes = Numbering(np.dtype(np.int64))
        self._offers: dict[int, list[tuple[int, int]]] = {}  # by state and letter: targets, and numbers of put_off
        self._put_off: dict[frozenset[Debt], int] = {}
        self._columns = [[np.empty(0, np.int32)] for _ in range(4)]  # each edge's tail, head, tick and put_off
        self._edges = 0

    def explore(self) -> None:
        nodes, firsts, done = self._nodes, self._ticks.firsts, 0
        for first in range(0, self._ticks.initial, ROWS):
            self._deadline.check()
            nodes.add(np.arange(first, min(first + ROWS, self._ticks.initial), dtype=np.int64))
        while done < nodes.count:
            owing, states = np.divmod(nodes.keys[done : done + ROWS], self._ticks.graph.nodes)
            for rows, ranks in spread(firsts[states + 1] - firsts[states]):
                self._step(done + rows, owing[rows], firsts[states[rows]] + ranks)
            done += len(states)

    def lasso(self) -> Path | None:
        tails, heads, ticks, put_off = joined(self._columns, self._deadline)
        graph, everywhere = Graph(self._nodes.count, tails, heads, self._deadline), np.ones(len(tails), bool)
        component, cyclic = graph.components(everywhere)
        waits = sorted(set[Debt]().union(*self._put_off))
        endings = [np.array([wait not in debts for debts in self._put_off]) for wait in waits]
        for ends in endings:
            is_fair = np.zeros(len(component), bool)
            is_fair[component[graph.having(cyclic & ends[put_off]).nonzero()]] = True
            cyclic &= is_fair[component][tails]
        if not cyclic.any():
            return None
        *stem, first = graph.shortest(np.arange(self._ticks.initial), everywhere, cyclic)
        inside, loop = cyclic & (component == component[tails[first]])[tails], list[int]()
        at = home = tails[[first]]
        for ends in endings:
            if not ends[put_off[loop]].any():
                loop += graph.shortest(at, inside, inside & ends[put_off])
                at = heads[loop[-1:]]
        if not loop or at != home:
            loop += graph.shortest(at, inside, inside & (heads == home))
        return _shortened(ticks[stem], ticks[loop])

    def _lettered(self) -> tuple[np.ndarray, int]:
        """Ticks with the same true atoms get the same number."""
        letters, count = np.zeros(len(self._ticks.graph.tails), np.int32), 1
        for atom in self._tableau.atoms:
            letters, count = 2 * letters + self._ticks.label(atom), 2 * count
            if count > len(letters):
                is_used = np.zeros(count, bool)
                is_used[letters] = True
                letters, count = (is_used.cumsum(dtype=np.int32) - 1)[letters], int(is_used.sum())
        return letters, count

    def _step(self, tails: np.ndarray, owing: np.ndarray, ticks: np.ndarray) -> None:
        """Adds the edges of these ticks, from nodes with these states of the tableau."""
        self._deadline.check()
        keys, examples, kinds = np.unique(owing * self._alphabet + self._letters[ticks], True, True)
        offers = [self._offer(key, tick) for key, tick in zip(keys.tolist(), ticks[examples].tolist(), strict=True)]
        counts = np.array([len(offer) for offer in offers])
        table, starts = np.array([row for offer in offers for row in offer], np.int64), counts.cumsum() - counts
        for rows, ranks in spread(counts[kinds]):
            self._deadline.check()
            self._edges += len(rows)
            if self._edges > MOST_EDGES:
                raise Undecidable(f"the model and the formula's tableau have more than {MOST_EDGES:,} steps together")
            targets, put_off = table[starts[kinds[rows]] + ranks].T
            heads, _ = self._nodes.add(targets * self._ticks.graph.nodes + self._ticks.graph.heads[ticks[rows]])
            for column, part in zip(self._columns, (tails[rows], heads, ticks[rows], put_off), strict=True):
                column.append(part.astype(np.int32))

    def _offer(self, key: int, tick: int) -> list[tuple[int, int]]:
        if key not in self._offers:
            letter = [atom for atom in self._tableau.atoms if self._ticks.label(atom, tick)]
            self._offers[key] = [
                (target, self._put_off.setdefault(put_off, len(self._put_off)))
                for target, put_off in self._tableau.transitions(key // self._alphabet, letter)
            ]
        return self._offers[key]


def _shortened(stem: np.ndarray, loop: np.ndarray) -> Path:
    """The same endless run, without the rounds of the loop that only the tableau needed."""
    lengths = np.flatnonzero(len(loop) % np.arange(1, len(loop) + 1) == 0) + 1
    loop = next(loop[:length] for length in lengths if (loop.reshape(-1, length) == loop[:length]).all())
    differs = np.flatnonzero(stem != loop[np.arange(-len(stem), 0) % len(loop)])
    start = int(differs[-1]) + 1 if len(differs) else 0
    return Path(np.append(stem, loop)[: start + len(loop)].tolist(), start)
