"""Running a search to its end on one thread or several. The kernels release the GIL."""

import threading
from concurrent.futures import ThreadPoolExecutor

from rsb.compiled import CUT, METER, TIGHTENED
from rsb.formats import Witness
from rsb.support import OutOfTime

from .batches import BatchedSearch
from .budget import Budget
from .driver import QUEUE_BYTES, Search
from .late_attacks import LateAttacks
from .problem import Outcome, Strategy, Subproblem


class Team:
    """Each thread has a search of its own, and gives its shallowest subproblem to any thread that has run dry."""

    def __init__(self, strategy: Strategy, budget: Budget, attacks: LateAttacks, threads: int) -> None:
        self._strategy, self._budget, self._attacks, self._threads = strategy, budget, attacks, threads
        self.searches: list[Search] = []
        self._changed = threading.Condition()
        self._offered: list[Subproblem] = []
        self._idle, self._stopped, self._is_cut_short = 0, False, False
        self.tightened = self.cuts = 0

    def run(self, roots: list[Subproblem], torch_device: str | None) -> Witness | None:
        """Close every root or find a witness. Raises OutOfTime when the budget is spent first."""
        try:
            with self._budget.counting():  # a root with nothing to split is settled here
                for share in roots, *[[]] * (self._threads - 1):
                    arguments = share, self._budget, QUEUE_BYTES // self._threads
                    self.searches.append(
                        BatchedSearch(*arguments, torch_device) if torch_device else Search(*arguments)
                    )
        except OutOfTime:
            self._is_cut_short = True
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                others = [pool.submit(self._work, search) for search in self.searches[1:]]
                self._work(self.searches[0])
            for other in others:
                other.result()
        if self._is_cut_short and not any(search.witness for search in self.searches):
            raise OutOfTime
        return next((search.witness for search in self.searches if search.witness), None)

    def _work(self, search: Search) -> None:
        def share_and_go_on() -> bool:
            if self._idle > len(self._offered) and search.waiting > 1:
                with self._changed:
                    self._offered.append(search.give_away())
                    self._changed.notify()
            return not self._stopped

        def attack_if_due(outcome: Outcome) -> None:
            if (level := self._attacks.count(outcome)) and (search.waiting or self._threads > 1):
                search.witness = search.witness or self._attacks.run(level)

        search.watchers, before = (attack_if_due,), METER.counts.tolist()
        try:
            with self._budget.counting():
                while search.witness is None and not self._stopped and (search.waiting or self._refill(search)):
                    search.run(self._strategy, share_and_go_on)
        except OutOfTime:
            self._is_cut_short = True
        finally:  # a witness, an error or the end of all work stops every thread
            search.watchers = ()
            with self._changed:
                self.tightened += METER.readings[TIGHTENED] - before[TIGHTENED]
                self.cuts += METER.readings[CUT] - before[CUT]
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
