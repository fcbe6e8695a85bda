"""An automaton that accepts the runs on which an LTL formula is false, built only as far as a model leads it.

Its state is what the rest of the run still owes, with what it must remember of the past. It reads a tick's letter:
the atoms that are true in it. A run is accepted unless it puts off the goal of some unbounded `until` for ever.
"""

import math
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from rsb.support import Deadline

from ..batches import Undecidable
from ..circuit import Gate
from .formulas import Formula, Window

MOST_WORK = 5_000_000  # terms expanded and options formed

Term = int  # a number for each distinct formula, and its negative for the negation
_TRUE = 1


class Debt(NamedTuple):
    """That `meanwhile` holds until the `goal` does, at a tick of the window; or that this is not so."""

    is_true: bool
    meanwhile: Term
    goal: Term
    window: Window
    is_put_off: bool = False  # an endless wait that this tick did not end


Option = frozenset[Debt]  # one way to make a term true in this tick, as what it leaves to the next
Ages = tuple[int, ...]  # for a `since`: how many ticks ago its goal held, of the times that still count
_FREE: list[Option] = [frozenset()]


class State(NamedTuple):
    debts: frozenset[Debt]
    memory: tuple[tuple[Term, Ages], ...]


class Transition(NamedTuple):
    target: int
    put_off: frozenset[Debt]


class _Node(NamedTuple):
    operator: str
    parts: tuple[Term, ...] = ()
    window: Window = (0, 0)


class Tableau:
    """State 0 is the first."""

    def __init__(self, formula: Formula, deadline: Deadline) -> None:
        self._deadline, self._work = deadline, 0
        self.atoms: dict[Gate, Term] = {}
        self.nodes = {_TRUE: _Node("and")}
        self._terms: dict[object, Term] = {(self.nodes[_TRUE], None): _TRUE}
        self._known: dict[Formula, Term] = {}
        self._pasts = {_TRUE: frozenset[Term]()}  # the terms with `since` in each term
        self._states = [State(frozenset([Debt(False, _TRUE, self._term(formula), (0, 0))]), ())]
        self._numbers = {self._states[0]: 0}

    def transitions(self, state: int, letter: Iterable[Gate]) -> list[Transition]:
        debts, memory = self._states[state]
        first = _Reading(self, frozenset(self.atoms[gate] for gate in letter))
        cases = [(first, _FREE, dict[Term, Ages]())]
        for term in sorted(self._remembered(debts)):  # inner ones first
            cases = [
                (reading.with_value(term, value), found, ages | {term: later})
                for reading, options, ages in cases
                for value, later, needs in reading.guesses(term, dict(memory).get(term, ()))
                if (found := self.both(options, needs))
            ]
        return sorted(
            {
                Transition(self._number(option, ages), frozenset(debt for debt in option if debt.is_put_off))
                for reading, options, ages in cases
                for option in reduce(self.both, map(reading.paying, debts), options)
            },
            key=lambda transition: (transition.target, sorted(transition.put_off)),
        )

    def both(self, some: list[Option], others: list[Option]) -> list[Option]:
        if some is _FREE or others is _FREE:
            return others if some is _FREE else some
        return self.either(one | other for one in some for other in others)

    def either(self, options: Iterable[Option]) -> list[Option]:
        """An option that owes all that another does is of no use."""
        kept: list[Option] = []
        for option in options:
            self.spend(1 + len(kept) // 16)
            if not any(other <= option for other in kept):
                kept = [other for other in kept if not option <= other] + [option]
        return kept

    def spend(self, work: int = 1) -> None:
        self._deadline.check()
        self._work += work
        if self._work > MOST_WORK:
            raise Undecidable("the formula's tableau is too large")

    def _term(self, formula: Formula) -> Term:
        if formula.operator == "not":
            return -self._term(formula.parts[0])
        if formula.operator == "true":
            return _TRUE
        if formula not in self._known:
            self.spend()
            node = _Node(formula.operator, tuple(map(self._term, formula.parts)), formula.window)
            term = self._known[formula] = self._terms.setdefault((node, formula.atom), len(self._terms) + 1)
            self.nodes[term] = node
            own = frozenset([term] if node.operator == "since" else [])
            self._pasts[term] = own.union(*(self._pasts[abs(part)] for part in node.parts))
            if formula.atom:
                self.atoms[formula.atom] = term
        return self._known[formula]

    def _remembered(self, debts: Iterable[Debt]) -> set[Term]:
        return {past for debt in debts for term in (debt.meanwhile, debt.goal) for past in self._pasts[abs(term)]}

    def _number(self, option: Option, ages: dict[Term, Ages]) -> int:
        debts = self._simplified({debt._replace(is_put_off=False) for debt in option})
        state = State(debts, tuple((term, ages[term]) for term in sorted(self._remembered(debts)) if ages[term]))
        if state not in self._numbers:
            self.spend(10 + sum(len(its) for _, its in state.memory))
            self._numbers[state] = len(self._states)
            self._states.append(state)
        return self._numbers[state]

    def _simplified(self, debts: set[Debt]) -> frozenset[Debt]:
        """Without those that others imply. Each premise of fairness or deadline would otherwise double the states."""
        strictest: dict[object, Debt] = {}
        for debt in sorted(debts, key=lambda debt: debt.window[1] if debt.is_true else -debt.window[1]):
            strictest.setdefault((debt.is_true, debt.meanwhile, debt.goal, debt.window[0]), debt)
        demands = [-debt.goal for debt in strictest.values() if not debt.is_true and debt.window[0] == 0]
        renewed, seen = set[Debt](), set[Term]()
        while demands:
            if (term := demands.pop()) not in seen:
                seen.add(term)
                if (node := self.nodes[abs(term)]).operator == "until":
                    renewed.add(_debt(term, node))
                elif node.operator == "and" and term > 0:
                    demands += node.parts
        self.spend(len(debts) + len(seen))
        return frozenset(strictest.values()) - renewed


class _Reading:
    """The options of terms in one tick, given which atoms and which terms with `since` are true in it."""

    def __init__(self, tableau: Tableau, truths: frozenset[Term]) -> None:
        self._tableau, self._truths = tableau, truths
        self._options: dict[Term, list[Option]] = {}

    def with_value(self, term: Term, value: bool) -> "_Reading":
        return _Reading(self._tableau, self._truths | {term}) if value else self

    def guesses(self, term: Term, ages: Ages) -> list[tuple[bool, Ages, list[Option]]]:
        """Each value of a `since`, its ages in the next tick, and what must hold for them.

        Its parts may speak of the future. Their values are then guessed, and the guess is owed.
        """
        _, (meanwhile, goal), (low, high) = self._tableau.nodes[term]
        found = []
        for kept, needs in [(ages, self.options(meanwhile)), ((), self.options(-meanwhile))] if ages else [((), _FREE)]:
            for now, more in ((0, *kept), self.options(goal)), (kept, self.options(-goal)):
                if options := self._tableau.both(needs, more):
                    found.append((any(age >= low for age in now), _older(now, low, high), options))
        return found

    def options(self, term: Term) -> list[Option]:
        if term not in self._options:
            self._options[term] = self._expanded(term)
        return self._options[term]

    def paying(self, debt: Debt) -> list[Option]:
        tableau, (is_true, meanwhile, goal, (low, high), _) = self._tableau, debt
        rest = debt._replace(window=(max(low - 1, 0), high - 1), is_put_off=is_true and (low, high) == (0, math.inf))
        later = [frozenset([rest])]
        if is_true:
            waiting = tableau.both(self.options(meanwhile), later) if high else []
            return waiting if low else tableau.either([*self.options(goal), *waiting])
        waiting = tableau.either([*self.options(-meanwhile), *later]) if high else _FREE
        return waiting if low else tableau.both(self.options(-goal), waiting)

    def _expanded(self, term: Term) -> list[Option]:
        tableau, node = self._tableau, self._tableau.nodes[abs(term)]
        tableau.spend()
        if node.operator == "until":
            return self.paying(_debt(term, node))
        if node.operator != "and":
            return _FREE if (abs(term) in self._truths) == (term > 0) else []
        if term < 0:
            return tableau.either([option for part in node.parts for option in self.options(-part)])
        options = _FREE
        for part in node.parts:
            options = options and tableau.both(options, self.options(part))
        return options


def _debt(term: Term, node: _Node) -> Debt:
    return Debt(term > 0, node.parts[0], node.parts[1], node.window)


def _older(ages: Ages, low: int, high: float) -> Ages:
    """A tick later. Of the ages inside the window the youngest is enough, as it stays there longest."""
    early = tuple(age + 1 for age in ages if age + 1 < low)
    inside = [age + 1 for age in ages if low <= age + 1 <= high]
    return (*early, min(inside) if high < math.inf else low) if inside else early
