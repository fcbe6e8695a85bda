"""Running a search to its end on one thread or several. The kernels release the GIL."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from rsb.formats import Witness
from rsb.support import Deadline, OutOfTime

from .late_attacks import LateAttacks
from .problem import Branching, Subproblem
from .search import QUEUE_BYTES, Search


@dataclass
class Tally:
    """What the searches of one verification have spent and left."""

    max_subproblems: float
    subproblems: int = 0
    lookaheads: int = 0
    undecided: int = 0
    seconds: float = 0.0

    def count_split(self) -> None:
        if self.subproblems + 2 > self.max_subproblems:
            raise OutOfTime
        self.subproblems += 2


def search_all(
    roots: list[Subproblem], branching: Branching, deadline: Deadline, tally: Tally, attacks: LateAttacks, threads: int
) -> Witness | None:
    """Close every root or find a witness. Raises OutOfTime when a budget is spent first."""
    team = _Team(branching, deadline, tally, attacks, threads)
    searches = [Search(roots if index == 0 else [], deadline, QUEUE_BYTES // threads) for index in range(threads)]
    try:
        with ThreadPoolExecutor(threads) as pool:
            others = [pool.submit(team.work, search) for search in searches[1:]]
            team.work(searches[0])
        for other in others:
            other.result()
    except OutOfTime:
        if not any(search.witness for search in searches):
            raise
    finally:
        tally.lookaheads += sum(search.lookaheads for search in searches)
    tally.undecided += sum(search.undecided for search in searches)
    return next((search.witness for search in searches if search.witness), None)


class _Team:
    """Each thread has a search of its own, and gives its shallowest subproblem to any thread that has run dry."""

    def __init__(
        self, branching: Branching, deadline: Deadline, tally: Tally, attacks: LateAttacks, threads: int
    ) -> None:
        self._attacks = attacks
        self._branching, self._deadline, self._tally, self._threads = branching, deadline, tally, threads
        self._changed = threading.Condition()
        self._offered: list[Subproblem] = []
        self._idle, self._stopped = 0, False

    def work(self, search: Search) -> None:
        try:
            while search.witness is None and not self._stopped and (search.waiting or self._refill(search)):
                self._deadline.check()
                with self._changed:
                    self._tally.count_split()
                    level = self._attacks.count_split()
                    if self._idle > len(self._offered) and search.waiting > 1:
                        self._offered.append(search.give_away())
                        self._changed.notify()
                search.split(self._branching(search.current))
                if level and search.waiting:
                    search.witness = search.witness or self._attacks.run(level)
        finally:  # a witness, an error or the end of all work stops every thread
            with self._changed:
                self._stopped = True
                self._changed.notify_all()

    def _refill(self, search: Search) -> bool:
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._offered or self._stopped or self._idle == self._threads)
            if self._stopped or not self._offered:
                return False
            self._idle -= 1
            search.adopt(self._offered.pop())
            return True
