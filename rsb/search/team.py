"""Running a search to its end on one thread or several. The loop releases the GIL."""

import threading
from concurrent.futures import ThreadPoolExecutor

from rsb.certificates import flush, for_a_thread
from rsb.compiled import CUT, METER, TIGHTENED
from rsb.formats import Witness
from rsb.support import OutOfTime

from . import engine
from .budget import Budget
from .close_calls import hopeless_point
from .driver import QUEUE_BYTES, Search
from .late_attacks import LateAttacks
from .problem import Strategy, Subproblem

_FEWEST_MOVES_BETWEEN_LOOKS = 32  # at whether rounding leaves the search any hope


class Team:
    """Each thread has a search of its own, and keeps its shallowest subproblem on offer for a thread that runs dry."""

    def __init__(self, strategy: Strategy, budget: Budget, attacks: LateAttacks, threads: int) -> None:
        self._strategy, self._budget, self._attacks, self._threads = strategy, budget, attacks, threads
        self.searches: list[Search] = []
        self._changed = threading.Condition()
        self._offered: list[Subproblem] = []
        self._idle, self._stopped, self._is_cut_short = 0, False, False
        self.tightened = self.cuts = 0

    def run(self, roots: list[Subproblem]) -> Witness | None:
        """Close every root or find a witness or a close call. Raises OutOfTime when the budget is spent first."""
        self._note_needs()
        try:
            with self._budget.counting():  # a root with nothing to split is settled here
                for share in roots, *[[]] * (self._threads - 1):
                    self.searches.append(Search(share, self._budget, QUEUE_BYTES // self._threads))
        except OutOfTime:
            self._is_cut_short = True
        else:
            noting = for_a_thread()

            def assist(search: Search) -> None:
                with noting():
                    self._work(search)

            with ThreadPoolExecutor(self._threads) as pool:
                others = [pool.submit(assist, search) for search in self.searches[1:]]
                self._work(self.searches[0])
            for other in others:
                other.result()
        if self._is_cut_short and not any(search.witness for search in self.searches):
            raise OutOfTime
        return next((search.witness for search in self.searches if search.witness), None)

    def _work(self, search: Search) -> None:
        next_look = counted = 0

        def share_and_go_on() -> bool:
            nonlocal next_look, counted
            levels, counted = self._attacks.after(search.work - counted), search.work
            is_over = not self._offered and all(one.finished for one in self.searches)
            for level in () if is_over else levels:
                search.witness = search.witness or self._attacks.run(level)
            if search.moves >= next_look and not search.finished:
                next_look = 2 * search.moves + _FEWEST_MOVES_BETWEEN_LOOKS
                self._look_for_a_close_call(search.current)
            # One more than is asked for: a thread that runs dry must not have to wait for the end of a long move.
            while self._threads > 1 and self._idle >= len(self._offered) and search.waiting > 1:
                flush(always=True)  # the steps that lead to a subproblem come before those below it
                with self._changed:
                    self._offered.append(search.give_away())
                    self._note_needs()
                    self._changed.notify()
            search.pause_at_moves, search.pause_at_work = next_look, search.work + self._attacks.left
            return not self._stopped and self._budget.close_call is None

        before = METER.counts.tolist()
        try:
            with self._budget.counting():
                while share_and_go_on() and search.witness is None and (search.waiting or self._refill(search)):
                    search.run(self._strategy, share_and_go_on)
        except OutOfTime:
            self._is_cut_short = True
        finally:  # a witness, an error or the end of all work stops every thread
            with self._changed:
                self.tightened += METER.readings[TIGHTENED] - before[TIGHTENED]
                self.cuts += METER.readings[CUT] - before[CUT]
                self._budget.made += search.made
                self._stopped = True
                self._note_needs()
                self._changed.notify_all()

    def _look_for_a_close_call(self, subproblem: Subproblem) -> None:
        """Where it looks depends on the order of the search, which the work must not."""
        counts = METER.counts.copy()
        if (point := hopeless_point(subproblem, self._budget.deadline)) is not None:
            self._budget.close_call = point
        METER.counts[:] = counts

    def _refill(self, search: Search) -> bool:
        with self._changed:
            self._idle += 1
            self._note_needs()
            self._changed.wait_for(lambda: self._offered or self._stopped or self._idle == self._threads)
            if self._stopped or not self._offered:
                return False
            self._idle -= 1
            search.adopt(self._offered.pop())
            return True

    def _note_needs(self) -> None:
        is_wanted = self._idle > len(self._offered)
        self._budget.signal = engine.STOP if self._stopped else engine.SHARE if is_wanted else engine.GO_ON
