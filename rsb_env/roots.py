"""The open roots of a suite's instances, kept because root analysis costs as much as hundreds of splits."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from rsb.compiled import work_done
from rsb.formats import Arithmetic, Witness, cases_of
from rsb.instances import Instance, in_arithmetic, load_suite
from rsb.search import Outcome, Rules, Search, Subproblem, before_splits, roots_of
from rsb.strategies.features import Choices, before_moves


class RootCache:
    """Keeps the root bounds of a suite's instances, so that each is computed once. Envs in one thread may share it.

    Args:
        instances: A suite's name or path, or a list of instances. One that is listed twice is analysed once.
        max_bytes: Beyond this size, the roots that were used longest ago are dropped.
        splitting: What the environment's actions split. It must be `inputs` for the family of features `inputs`,
            and `moves` for `Proof-v0`.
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
        self._kept: OrderedDict[int, list[Subproblem]] = OrderedDict()
        self._outcomes: dict[int, dict[Hashable, Outcome]] = {}
        self._work: dict[int, int] = {}
        self._network_users: dict[int, int] = {}
        self._others: dict[Arithmetic, RootCache] = {}

    def __len__(self) -> int:
        return len(self.instances)

    def __deepcopy__(self, memo: object) -> "RootCache":
        return self  # Gymnasium copies an env's arguments, and a cache is there to be shared

    def __reduce__(self) -> tuple[type, tuple[Sequence[Instance], int, str]]:
        return RootCache, (self.instances, self._max_bytes, self.splitting)  # another process makes its own roots

    def in_arithmetic(self, arithmetic: Arithmetic | None) -> "RootCache":
        """The cache of the same instances in that arithmetic. All who ask for it share it."""
        if arithmetic is None or all(instance.arithmetic == arithmetic for instance in self.instances):
            return self
        if arithmetic not in self._others:
            self._others[arithmetic] = RootCache(self.instances, self._max_bytes, self.splitting, arithmetic)
        return self._others[arithmetic]

    def fill(self, advance: Callable[[], None] = lambda: None) -> int:
        """Analyse every instance now, calling `advance` after each. Returns how many need a split."""
        needing = 0
        for index in range(len(self)):
            needing += bool(self.roots(index))
            advance()
        return needing

    def roots(self, index: int) -> list[Subproblem]:
        """The roots that a search of the instance starts from; none if it needs no split."""
        if (index := self._first[index]) not in self._kept:
            before = work_done()
            self._kept[index] = _analyse(self.instances[index], self.splitting)
            self._work[index] = work_done() - before
            self._bytes += self._account(self._kept[index], +1)
        self._kept.move_to_end(index)
        roots = list(self._kept[index])
        while self._bytes > self._max_bytes:
            oldest, dropped = self._kept.popitem(last=False)
            self._bytes -= self._account(dropped, -1)
            for outcome in self._outcomes.pop(oldest, {}).values():
                self._bytes -= self._account(list(outcome.children), -1)
        return roots

    def remembered(self, index: int, key: Hashable, make: Callable[[], Outcome]) -> Outcome:
        """What a dear move near the root of an instance gives. It is kept for as long as the roots are."""
        if (index := self._first[index]) not in self._kept:
            return make()
        known = self._outcomes.setdefault(index, {})
        if key not in known:
            known[key] = make()
            self._bytes += self._account(list(known[key].children), +1)
        return known[key]

    def root_work(self, index: int) -> int:
        """What it took to make the roots of an instance."""
        if (index := self._first[index]) not in self._work:
            self.roots(index)
        return self._work[index]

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


def _analyse(instance: Instance, splitting: Choices) -> list[Subproblem]:
    roots: list[Subproblem] = []
    opening, rules = (before_moves, Rules()) if splitting == "moves" else (before_splits, Rules(splitting))
    for case in cases_of(*instance.load()):
        try:
            found = roots_of(case, opening, rules=rules)
        except OverflowError:  # the verifier answers `unknown` without a split
            return []
        if isinstance(found, Witness):
            return []
        roots += found
    return [] if Search(roots).finished else roots
