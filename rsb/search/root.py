"""Everything before the first split: attacks and root bounds, the cheap ones first. No branching rule has a say."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from rsb.attack import attack
from rsb.bounds import Effort, PlainIntervals, Relaxation
from rsb.bounds.kernel import intercepts_of
from rsb.formats import Case, Goal, Region, Witness, is_input_row, shrunk, whole_numbers
from rsb.support import NEVER, Deadline

from .domain_parts import in_parts
from .exact import excluded_by_signs
from .input_problem import InputProblem, has_curves
from .neuron_problem import NeuronProblem, goals_of, under_rules
from .problem import Rules, Subproblem

Splitting = Literal["auto", "neurons", "inputs"]

FEW_INPUTS = 10
_NEURONS_FOR_EACH_INPUT = 4  # with fewer unstable neurons than this, splitting them ends sooner
_CURVES_FOR_EACH_INPUT = 1  # a split never makes a curve exact, and one of an input narrows them all
_CONSTRAINED_FOR_EACH_INPUT = 12  # boxes fit badly to constraints between inputs
_OPTIMISED = Effort(20)
_BRANCHED = (Effort(10, 4), Effort(10, 16), Effort(10, 64), Effort(10, 256))
_NEURONS_FOR_EACH_LEAF = 10  # a small network is left to the search sooner
_SHALLOW = 8  # splits, summed over the goals, that the search makes faster than another round of tightening
_MANY_NEURONS, _DEEP = 400, 40  # with so many, and so many splits for each goal, only tightening can succeed
_HOPELESS = 100  # splits for each goal, beyond which slopes alone do not help
_MANY_GOALS = 32
_USEFUL_CUT = 0.75  # of the gap that a round may leave and still earn the next


class _Setting(NamedTuple):
    case: Case
    deadline: Deadline
    splitting: Splitting
    threads: int
    attacks: bool
    device: str | None

    def attack(self, part: Region, goals: Sequence[Goal], level: int) -> Witness | None:
        return attack(self.case, goals, level, self.deadline, box=(part.lower, part.upper)) if self.attacks else None


def analyse_root(
    case: Case, deadline: Deadline = NEVER, splitting: Splitting = "auto", threads: int = 1, attacks: bool = True,
    device: str | None = None,
) -> Witness | list[Subproblem]:  # fmt: skip
    """A counterexample, or the open roots of the goals that the root bounds do not exclude."""
    return in_parts(case, deadline, partial(_all_rounds, _Setting(case, deadline, splitting, threads, attacks, device)))


def start_strategy(
    case: Case, deadline: Deadline = NEVER, splitting: Splitting = "auto", threads: int = 1, attacks: bool = True,
    device: str | None = None,
) -> Witness | list[Subproblem]:  # fmt: skip
    """A counterexample, or what the cheap rounds leave open, as one subproblem that takes every move."""
    setting = _Setting(case.snapping(), deadline, splitting, threads, attacks, device)
    rules = Rules(splitting, threads, device)

    def analyse(part: Region) -> Witness | list[Subproblem]:
        found = _cheap_rounds(setting, part, rules)
        if not isinstance(found, RootBounds):
            return found
        return [root] if found.open and not (root := under_rules(found.open, rules)).closed else []

    return in_parts(setting.case, deadline, analyse)


def _all_rounds(setting: _Setting, part: Region) -> Witness | list[Subproblem]:
    root = _cheap_rounds(setting, part, None)
    if not isinstance(root, RootBounds):
        return root
    for level, effort in enumerate(_BRANCHED, 1):
        if not root.is_worth(effort):
            break
        if level > 1 and (witness := setting.attack(part, root.goals, level)):
            return witness
        gap = root.gap()
        root.tighten(replace(effort, device=setting.device))
        if root.gap() > _USEFUL_CUT * gap:
            break
    return root.open


def _cheap_rounds(setting: _Setting, part: Region, rules: Rules | None) -> "Witness | list[Subproblem] | RootBounds":
    """The bounds so far; or else a counterexample, or the root of a search that splits inputs."""
    if witness := setting.attack(part, part.goals, 0):
        return witness
    case, splitting = setting.case, setting.splitting
    root = RootBounds(case, setting.deadline, setting.threads, rules is not None, part)
    if root.open and (splitting == "inputs" or (splitting == "auto" and root.suits_input_splitting())):
        whole = InputProblem(case, root.relaxation, root.goals, rules).root()
        if whole.closed or case.network.is_large:  # where the search tries points far more cheaply than the attack
            return [] if whole.closed else [whole]
        return setting.attack(part, root.goals, 1) or [whole]
    if root.open and root.depth() < _HOPELESS * len(root.open):
        keeps_first = rules is not None and root.relaxation.is_thinner_unfolded()
        root.tighten(replace(_OPTIMISED, keeps_first=keeps_first, device=setting.device))
    return setting.attack(part, root.goals, 1) or root


def cheap_open_goals(case: Case) -> list[Goal]:
    """The goals that optimised root bounds leave open, with no attack and no branching on single neurons."""
    root = RootBounds(case, NEVER, 1)
    if root.open:
        root.tighten(_OPTIMISED)
    return root.goals


class RootBounds:
    """A relaxation of one case that only ever gets tighter, and the goals that it leaves open."""

    def __init__(
        self, case: Case, deadline: Deadline, threads: int, for_strategy: bool = False, part: Region | None = None
    ) -> None:
        """On ReLUs and sigmoids a rule gets no plain intervals or smaller box, so that recorded searches repeat."""
        self._case, self._deadline, self._threads, self._for_strategy = case, deadline, threads, for_strategy
        part = part or case.region
        region = whole_numbers(shrunk(part), case.integer) if for_strategy else part
        if (region.lower > region.upper).any():
            region = replace(part, goals=())
        self.open: list[Subproblem] = []
        has_linked = any(layer.operator.is_linked for layer in case.network.layers)
        plain = PlainIntervals(case.network, region) if for_strategy or has_linked else None
        relaxation = Relaxation(case.network, region, Effort(0), None, deadline, threads, plain)
        run, allowance = relaxation.run, relaxation.run.own[-1]
        self.goals = [
            goal
            for goal in region.goals
            if not (run.excludes(goal) or excluded_by_signs(case.network, goal, allowance))
        ]
        self._bound(relaxation)
        if plain:
            self.open = [root for root in self.open if not plain.excludes(root.problem.goals[0], allowance)]
            self.goals = goals_of(self.open)

    def tighten(self, effort: Effort) -> None:
        earlier = self.relaxation
        self._bound(Relaxation(earlier.network, earlier.region, effort, earlier, self._deadline, self._threads))

    def gap(self) -> float:
        return -sum(root.bound for root in self.open)

    def depth(self) -> int:
        """A rough measure of the search ahead: how many of the largest intercepts make up each goal's gap, summed."""
        depth = 0
        for root in self.open:
            intercepts = intercepts_of(self.relaxation.folded, root.state)
            depth += 1 + int(np.searchsorted(np.sort(intercepts.clip(0))[::-1].cumsum(dtype=float), -root.bound))
        return depth

    def is_worth(self, effort: Effort) -> bool:
        neurons, depth = self.relaxation.folded.neurons, self.depth()
        beyond_the_search = neurons >= _MANY_NEURONS and depth >= _DEEP * len(self.open)
        return depth > _SHALLOW and (beyond_the_search or effort.leaves * _NEURONS_FOR_EACH_LEAF <= neurons)

    def suits_input_splitting(self) -> bool:
        free, unstable = self.relaxation.free_inputs, int((self.relaxation.origin >= 0).sum())
        for_each = _NEURONS_FOR_EACH_INPUT
        if self._for_strategy and has_curves(self.relaxation):
            for_each = _CURVES_FOR_EACH_INPUT
        elif self._for_strategy and any(is_input_row(goal).any() for goal in self.goals):
            for_each = _CONSTRAINED_FOR_EACH_INPUT
        return 0 < len(free) <= FEW_INPUTS and (unstable > for_each * len(free) or bool(self._case.integer[free].any()))

    def _bound(self, relaxation: Relaxation) -> None:
        self.relaxation = relaxation
        self.open = []
        if len(self.goals) >= _MANY_GOALS:
            self.goals = relaxation.not_excluded(self.goals, self._deadline)
        for goal in self.goals:
            self._deadline.check()
            if not (root := NeuronProblem(self._case, relaxation, goal).root()).closed:
                self.open.append(root)
        self.goals = goals_of(self.open)
