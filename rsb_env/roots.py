"""The open roots of a suite's instances, kept because root analysis costs as much as hundreds of splits."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from rsb.compiled import work_done
from rsb.formats import Arithmetic, Case, cases_of
from rsb.instances import Instance, in_arithmetic, load_suite
from rsb.memo import using_the_disk
from rsb.search import Opening, Outcome, Rules, Search, Subproblem, before_splits, roots_of
from rsb.strategies.features import Choices, before_moves
from rsb.tabular import Table


class Analysis(NamedTuple):
    roots: list[Subproblem]
    undecided: int  # roots that can be neither split nor settled
    work: int
    kept: WeakKeyDictionary[Any, Any]  # what those who use the roots want dropped with them
    table: Table | None = None


class RootCache:
    """Keeps the root bounds of a suite's instances, so that each is computed once. Envs and threads may share it.

    The dear part of each is also kept on disk, for other processes and later runs.

    Args:
        instances: A suite's name or path, or a list of instances. One that is listed twice is analysed once.
        max_bytes: Beyond this size, the roots that were used longest ago are dropped.
        splitting: What the environment's actions split. It must be `inputs` for the family of features `inputs`,
            `moves` for `Proof-v0`, and `opening` for `Proof-v1`.
        arithmetic: `rounded` or `exact`, in place of what each instance names.
    """

    def __init__(
        self,
        instances: str | Path | Sequence[Instance],
        max_bytes: int = 2 << 30,
        splitting: Choices = "neurons",
        arithmetic: Arithmetic | None = None,
    ) -> None:
        self.splitting = splitting
        listed = load_suite(instances) if isinstance(instances, str | Path) else instances
        self.instances = in_arithmetic(listed, arithmetic)
        first: dict[int, int] = {}
        self._first = [first.setdefault(id(one), index) for index, one in enumerate(list(self.instances))]
        self._max_bytes, self._bytes = max_bytes, 0
        self._kept: OrderedDict[int, Analysis] = OrderedDict()
        self._outcomes: dict[int, dict[Hashable, Outcome]] = {}
        self._further_bytes = Counter[int]()
        self._lock = threading.Lock()
        self._making: dict[int, threading.Lock] = {}
        self._network_users: dict[int, int] = {}
        self._others: dict[Arithmetic, RootCache] = {}

    def __len__(self) -> int:
        return len(self.instances)

    @property
    def is_for_proofs(self) -> bool:
        return self.splitting in ("moves", "opening")

    def __deepcopy__(self, memo: object) -> "RootCache":
        return self  # Gymnasium copies an env's arguments, and a cache is there to be shared

    def __reduce__(self) -> tuple[type, tuple[Sequence[Instance], int, str]]:
        return type(self), (self.instances, self._max_bytes, self.splitting)

    def in_arithmetic(self, arithmetic: Arithmetic | None) -> "RootCache":
        """The cache of the same instances in that arithmetic. All who ask for it share it."""
        if arithmetic is None or all(instance.arithmetic == arithmetic for instance in self.instances):
            return self
        if arithmetic not in self._others:
            self._others[arithmetic] = type(self)(self.instances, self._max_bytes, self.splitting, arithmetic)
        return self._others[arithmetic]

    def fill(self, advance: Callable[[], None] = lambda: None, threads: int = 1) -> int:
        """Analyse every instance now, calling `advance` after each. Returns how many need a split."""
        needing = 0
        with ThreadPoolExecutor(threads) as pool:
            for roots in (pool.map if threads > 1 else map)(self.roots, range(len(self))):
                needing += bool(roots)
                advance()
        return needing

    def roots(self, index: int) -> list[Subproblem]:
        """The roots that a search of the instance starts from; none if it needs no split."""
        return list(self.analysis(index).roots)

    def analysis(self, index: int) -> Analysis:
        with self._making.setdefault(index := self._first[index], threading.Lock()):
            if (known := self._kept.get(index)) is None:
                known = self._analysed(index)
            with self._lock:
                self._bytes += 0 if index in self._kept else self._account(known.roots, +1)
                self._kept[index] = known
                self._kept.move_to_end(index)
                self._make_room()
        return known

    def _analysed(self, index: int) -> Analysis:
        with self._lock:  # the readers keep networks in a cache of their own
            loaded = self.instances[index].load()
        with using_the_disk():
            return _analyse(cases_of(*loaded), self.splitting)

    def remembered(self, index: int, key: Hashable, make: Callable[[], Outcome]) -> Outcome:
        """What a dear move near the root of an instance gives. It is kept for as long as the roots are."""
        if (outcome := self._outcomes.get(index := self._first[index], {}).get(key)) is not None:
            return outcome
        with using_the_disk():
            outcome = make()
        with self._lock:
            if index not in self._kept:
                return outcome
            if key not in (known := self._outcomes.setdefault(index, {})):
                self._bytes += self._account(list(outcome.children), +1)
            return known.setdefault(key, outcome)

    def count(self, index: int, size: int) -> None:
        """Bytes that were put in an analysis's `kept`."""
        with self._lock:
            if (index := self._first[index]) in self._kept:
                self._bytes += size
                self._further_bytes[index] += size

    def _make_room(self) -> None:
        while self._bytes > self._max_bytes:
            oldest, dropped = self._kept.popitem(last=False)
            self._bytes -= self._account(dropped.roots, -1) + self._further_bytes.pop(oldest, 0)
            for outcome in self._outcomes.pop(oldest, {}).values():
                self._bytes -= self._account(list(outcome.children), -1)

    def _account(self, roots: list[Subproblem], change: int) -> int:
        """The bytes that keeping or dropping these roots moves. A network that instances share counts once."""
        roots = [goal for root in roots for goal in (root, *root.others)]
        problems = [root.problem for root in roots]
        if not problems:
            return 0
        size = sum(root.state.nbytes for root in roots)
        size += sum(problem.objective.rows.nbytes + problem.objective.exact_rows.nbytes for problem in problems)
        for folded in {id(problem.folded): problem.folded for problem in problems}.values():
            size += sum(array.nbytes for matrix in (folded.rows, folded.columns, folded.exact_rows) for array in matrix)
        network = problems[0].case.network
        before = self._network_users.get(id(network), 0)
        self._network_users[id(network)] = before + change
        if 0 in (before, before + change):  # twice the weights, as onnxruntime holds them too
            size += 2 * sum(layer.weight.data.nbytes + layer.weight.indices.nbytes for layer in network.layers)
        return size


def opening_for(splitting: Choices) -> Opening | None:
    return None if splitting == "opening" else before_moves if splitting == "moves" else before_splits


def _analyse(cases: Sequence[Case], splitting: Choices) -> Analysis:
    roots: list[Subproblem] = []
    opening, rules = (
        opening_for(splitting),
        Rules(splitting if splitting == "neurons" or splitting == "inputs" else "auto"),
    )
    before = work_done()
    for case in cases:
        try:
            found = roots_of(case, opening, rules=rules)
        except OverflowError:  # the verifier answers `unknown` without a split
            found = None
        if not isinstance(found, list):
            return Analysis([], 0, work_done() - before, WeakKeyDictionary())
        roots += found
    search = Search(roots)
    return Analysis([] if search.finished else roots, search.undecided, work_done() - before, WeakKeyDictionary())
