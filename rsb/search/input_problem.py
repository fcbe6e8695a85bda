"""Proving goals unreachable by splitting the input box, which suits networks with few inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

from rsb.bounds import Effort, PartAllowances, Relaxation
from rsb.bounds.kernel import (
    Box,
    Folded,
    Objective,
    bound_box,
    box_size,
    candidate_mask,
    input_scores,
    scratch_for,
    view,
    view_box,
    work_size,
)
from rsb.compiled import CALL, WIDTH, aligned_zeros, spend
from rsb.formats import Case, Goal, Region, Witness, shared_input_rows, whole_numbers
from rsb.operators import OPERATORS
from rsb.support import Deadline

from . import reasons
from .budget import Budget, running_budget
from .candidates import Candidates
from .close_calls import hopeless_point
from .driver import Search, plain_split
from .input_constraints import other_rows, polytope_of
from .moves import Move, Optimise, Split, is_whole
from .neuron_problem import NeuronProblem, roots_together
from .problem import ITERATIONS, Children, Problem, Rules, Subproblem, no_candidate, path_of
from .programme import EXACT_ITERATIONS, is_small
from .splitting import point_inside

_NARROWEST = 1e-7  # in folded inputs, where the whole box has the width 2
_FEW_NEURONS = 2  # with no more than this, splitting neurons ends sooner, and ends also where the margin is zero
_MOST_NEURONS = 8  # what that number may grow to with the depth
_FEW_HALVINGS = 8  # of integer inputs, which cost less than a linear programme
_NEAR = 1e-6  # a value this small may be met in the file's own arithmetic
_LEAST_SHARE = 0.05  # of the best score, for a candidate: so even the worst rule makes progress
_LEVELS_BETWEEN_ALLOWANCES, _LEVELS_BETWEEN_ROOTS = 4, 6
_MOST_SPLITS_IN_A_PART = 10_000
_RECTIFIERS = {kind for kind, known in enumerate(OPERATORS) if known.is_rectifier}
_PIECEWISE_LINEAR = {kind for kind, known in enumerate(OPERATORS) if known.is_piecewise_linear}
_JUMPS = np.array([known.jumps_within is not None for known in OPERATORS])

_Allowed = tuple[Folded, Objective]


@dataclass(frozen=True, slots=True, eq=False)
class _Part(Subproblem):
    candidate_mask: np.ndarray | None = field(default=None, repr=False)  # None if no input is worth a split
    relaxed: int = 0  # neurons that are not linear here
    allowed: _Allowed | None = field(default=None, repr=False)  # what it was bounded with


def has_curves(relaxation: Relaxation) -> bool:
    return not _PIECEWISE_LINEAR.issuperset(relaxation.folded.kind.tobytes())


def has_rectifiers(relaxation: Relaxation) -> bool:
    return not _RECTIFIERS.isdisjoint(relaxation.folded.kind.tobytes())


class InputProblem(Problem):
    """A choice is the index of a folded input."""

    splits, weight_of_a_split = "inputs", 5

    def __init__(self, case: Case, relaxation: Relaxation, goals: Sequence[Goal], rules: Rules | None = None) -> None:
        shared = shared_input_rows(goals) if rules else [np.zeros(len(goal.limits), bool) for goal in goals]
        self._aims = list(map(other_rows, goals, shared))
        super().__init__(case, relaxation, goals, relaxation.free_inputs, self._aims)
        self.rules, self._polytope = rules, polytope_of(relaxation, goals[0], shared[0])
        self._few_neurons = 0 if rules and has_curves(relaxation) else _FEW_NEURONS
        self.has_jumps = bool(_JUMPS[self.folded.kind].any())
        self._counted: dict[Subproblem, Subproblem] = {}  # dual forms, between the counting of a move and its making
        self._goal_start = np.cumsum([0] + [len(objective.bias) for objective in self.objectives])
        self._work_size = work_size(self.folded, len(self.objective.bias), len(self._polytope.bias))
        self._integers = np.flatnonzero(case.integer[relaxation.free_inputs])

    def root(self) -> Subproblem:
        state = self.root_state = aligned_zeros(box_size(self.folded, len(self.goals)), float)
        box, dual = view_box(self.folded, state), view(self.folded, self.relaxation.prepared)
        box.least[:], box.most[:] = self.relaxation.folded_box(
            self.relaxation.region.lower, self.relaxation.region.upper
        )
        box.lower[:], box.upper[:] = dual.lower, dual.upper
        root = self._bounded(state, 0, -1, (self.folded, self.objective))
        self.root_bound = root.bound
        return root

    def box(self, subproblem: Subproblem) -> Box:
        """Views of a subproblem's box, scores and intervals."""
        return view_box(self.folded, subproblem.state)

    def candidates(self, subproblem: Subproblem) -> np.ndarray:
        mask = cast(_Part, subproblem).candidate_mask
        return np.zeros(self.folded.inputs, bool) if mask is None else mask

    def named_arrays(self, subproblem: Subproblem, choices: np.ndarray) -> Candidates:
        box, ids, zeros = self.box(subproblem), self.ids[choices], np.zeros(len(choices))
        lower, upper = (ends[ids] for ends in self.input_box(subproblem))
        value, slope = self.relaxation.inputs_at(box.point)[ids], box.slope[choices] / (upper - lower)
        arrays = lower, upper, value, slope, input_scores(box)[choices], zeros, zeros.copy()
        return Candidates(*arrays, subproblem.gap, subproblem.depth, ids, self.relaxation.layer_of(ids))

    def intervals(self, subproblem: Subproblem) -> np.ndarray:
        box = self.box(subproblem)
        return np.stack([box.lower, box.upper])

    def input_box(self, subproblem: Subproblem) -> tuple[np.ndarray, np.ndarray]:
        region = self._region(subproblem.state)
        return region.lower, region.upper

    def plain_choice(self, subproblem: Subproblem) -> int:
        """The input that the relaxations' cost to the bound owes most to."""
        spend(CALL, 8)
        return int(np.where(self.candidates(subproblem), input_scores(self.box(subproblem)), -1).argmax())

    def shortlist(self, subproblem: Subproblem, count: int) -> np.ndarray:
        """All of them, as they are few."""
        return np.flatnonzero(self.candidates(subproblem))

    def neurons(self, subproblem: Subproblem) -> Candidates:
        lower, upper = self.intervals(subproblem)
        own = np.flatnonzero(candidate_mask(self.folded, np.concatenate([lower, upper], dtype=np.float32)))
        lower, upper, ids, zeros = lower[own], upper[own], self.relaxation.origin[own], np.zeros((3, len(own)))
        arrays = lower, upper, lower / 2 + upper / 2, zeros[0], zeros[1], zeros[2], self.layer_position[own]
        return Candidates(*arrays, subproblem.gap, subproblem.depth, ids, self.relaxation.layer_of(ids))

    def inputs(self, subproblem: Subproblem) -> Candidates:
        if self.rules is None:
            return subproblem.candidates
        return self.named_arrays(subproblem, np.flatnonzero(self._is_wide(subproblem.state)))

    def relaxed(self, subproblem: Subproblem) -> int:
        """How many neurons are not linear on an open part."""
        return cast(_Part, subproblem).relaxed

    def on_a_jump(self, subproblem: Subproblem) -> int | None:
        """The id of a neuron whose interval holds a jump."""
        ids = self.neurons(subproblem).id
        own = ids[_JUMPS[self.folded.kind[(self.relaxation.variable_of[ids] - self.folded.inputs) // WIDTH]]]
        return own.item(0) if len(own) else None

    def subproblems_in(self, subproblem: Subproblem, move: Move) -> int:
        if type(move) is not Split:
            return 0
        if self.rules is None or not self._is_neuron(move.candidate):
            return 2
        self._check_neuron(subproblem, move)
        dual = self._counted[subproblem] = self._dual_form(subproblem, running_budget().deadline)
        return 2 if _can_split(dual, move) else 0

    def promising_inputs(self, subproblem: Subproblem) -> np.ndarray:
        return self.relaxation.inputs_at(self.box(subproblem).point)

    def change(self, subproblem: Subproblem, move: Move, deadline: Deadline) -> Children:
        """A part's intervals and box are narrowed whenever it is bounded, so that serves for all moves but a split."""
        if type(move) is Optimise and move.iterations >= EXACT_ITERATIONS and self._is_proved(subproblem, deadline):
            return (_Part(self, subproblem.state, 1.0, subproblem.depth, False, subproblem.choice),)
        if type(move) is not Split:
            allowed = self._allowed_below(subproblem)
            return (self._bounded(subproblem.state.copy(), subproblem.depth, subproblem.choice, allowed),)
        if self._is_neuron(move.candidate):
            self._check_neuron(subproblem, move)
            dual = self._counted.pop(subproblem, None) or self._dual_form(subproblem, deadline)
            return dual.problem.apply(dual, move, deadline)[0] if _can_split(dual, move) else (dual,)
        choice = self.choice_of(move)
        self.check_split(move)
        if not self._is_wide(subproblem.state)[choice]:
            raise no_candidate(move.candidate)
        at = point_inside(move, *(ends[move.candidate] for ends in self.input_box(subproblem)))
        return self._split_at(subproblem, choice, at)

    def split(self, subproblem: Subproblem, choice: int, iterations: int = ITERATIONS) -> Children:
        if not 0 <= choice < len(self.ids):
            raise no_candidate(choice)
        if not (self.candidates(subproblem)[choice] or (self.rules and self._is_wide(subproblem.state)[choice])):
            raise no_candidate(self.ids.item(choice))
        return self._split_at(subproblem, choice, None)

    def _split_at(self, subproblem: Subproblem, choice: int, at: float | None) -> Children:
        d, above, below = self.folded.inputs, subproblem.state.copy(), subproblem.state.copy()
        if choice in self._integers:
            region, index = self._region(subproblem.state), self.relaxation.free_inputs[choice]
            last = np.floor(region.lower[index] / 2 + region.upper[index] / 2 if at is None else at)
            least, most = self.relaxation.folded_box(
                np.full_like(region.lower, last + 1), np.full_like(region.lower, last)
            )
            above[choice], below[d + choice] = least[choice], most[choice]
        elif at is None:
            above[choice] = below[d + choice] = (above[choice] + above[d + choice]) / 2
        else:
            index = self.ids[choice]
            folded_at = (at - self.relaxation.centre[index]) / self.relaxation.radius[index]
            above[choice] = below[d + choice] = min(max(folded_at, above[choice]), above[d + choice])
        rest = subproblem.depth + 1, choice, self._allowed_below(subproblem)
        return self._child(above, *rest), self._child(below, *rest)

    def look_for_witness(self, subproblem: Subproblem, moves: int) -> Witness | None:
        box = self.box(subproblem)
        return self.case.replay(self.relaxation.inputs_at(box.point)) if box.nearest[0] <= _NEAR else None

    def decide(self, subproblem: Subproblem, budget: Budget) -> Witness | bool:
        """Split the neurons that are left, on a relaxation of this part alone."""
        if (point := hopeless_point(subproblem, budget.deadline)) is not None:
            budget.close_call, budget.reason = point, reasons.UNCONFIRMED
            return self.case.replay(point) or False
        if self.rules:
            return self._settle([self._dual_form(subproblem, budget.deadline)], budget)
        case = replace(self.case, region=self._region(subproblem.state))
        if (case.region.lower > case.region.upper).any():
            return True
        relaxation = Relaxation(case.network, case.region, Effort(0), self.relaxation, budget.deadline)
        return self._settle([NeuronProblem(case, relaxation, goal).root() for goal in self._open(subproblem)], budget)

    def _settle(self, roots: list[Subproblem], budget: Budget) -> Witness | bool:
        search = Search(roots, budget)
        search.run(plain_split, lambda: search.moves < _MOST_SPLITS_IN_A_PART and budget.close_call is None)
        if search.witness:  # a narrow part may hold no number of the input type, so the whole case has the last word
            if not (witness := self.case.replay(search.witness.inputs)):
                budget.reason = reasons.UNCONFIRMED
            return witness or False
        if search.waiting:
            budget.reason = reasons.PART
        return search.verdict == "unsat"

    def _open(self, subproblem: Subproblem) -> list[Goal]:
        return [goal for goal, bound in zip(self.goals, self.box(subproblem).bounds, strict=False) if not bound > 0]

    def _dual_form(self, subproblem: Subproblem, deadline: Deadline) -> Subproblem:
        """The same part as a subproblem whose neurons can be split. Witnesses are still those of the whole case."""
        assert self.rules
        relaxation = Relaxation(self.case.network, self._region(subproblem.state), Effort(0), self.relaxation, deadline)
        dual = roots_together(self.case, relaxation, self._open(subproblem), self.rules, deadline)
        path = {"depth": subproblem.depth, **path_of(subproblem)}
        return replace(dual, others=tuple(replace(other, **path) for other in dual.others), **path)

    def _is_proved(self, subproblem: Subproblem, deadline: Deadline) -> bool:
        """By the best bound of its dual form, where that is small enough to be solved."""
        dual, exactly = self._dual_form(subproblem, deadline), Optimise(EXACT_ITERATIONS)
        return all(
            root.closed or (is_small(root.problem) and root.problem.change(root, exactly, deadline)[0].closed)
            for root in (dual, *dual.others)
        )

    def _is_neuron(self, candidate: int) -> bool:
        return is_whole(candidate) and candidate >= self.case.network.input_size

    def _check_neuron(self, subproblem: Subproblem, move: Split) -> None:
        self.check_split(move)
        neurons = self.neurons(subproblem)
        if not len(own := np.flatnonzero(neurons.id == move.candidate)):
            raise no_candidate(move.candidate)
        point_inside(move, neurons.lower[own[0]], neurons.upper[own[0]])

    def _is_wide(self, state: np.ndarray) -> np.ndarray:
        """A mask of the inputs that a strategy may split, whatever their scores."""
        d = self.folded.inputs
        is_wide = state[d : 2 * d] - state[:d] > _NARROWEST
        if len(self._integers):
            region = self._region(state)
            is_wide[self._integers] = (region.lower < region.upper)[self.ids[self._integers]]
        return is_wide

    def _child(self, state: np.ndarray, depth: int, choice: int, allowed: _Allowed) -> Subproblem:
        """Where the root's allowance for a norm keeps it open, it gets a root of its own."""
        part = self._bounded(state, depth, choice, allowed)
        if part.closed or depth % _LEVELS_BETWEEN_ROOTS or not self.relaxation.run.has_norms:
            return part
        folded, objective = (one._replace(error=0 * one.error) for one in allowed)
        unrounded = self._bounded(state.copy(), depth, choice, (folded, objective))  # type: ignore[arg-type]
        if unrounded.bound < -part.gap / 2:
            return part
        relaxation = Relaxation(
            self.case.network, self._region(state), Effort(0), self.relaxation, running_budget().deadline
        )
        if len(relaxation.free_inputs) < len(self.ids) or not relaxation.run.is_sharper_than(self.relaxation.run):
            return part
        root = InputProblem(self.case, relaxation, self._open(part), self.rules).root()
        return replace(root, depth=depth, choice=choice)

    def _allowed_below(self, subproblem: Subproblem) -> _Allowed:
        """The network and the objective, with the allowances for rounding that the part's intervals leave."""
        folded, objective = self.folded, self.objective
        if subproblem.depth % _LEVELS_BETWEEN_ALLOWANCES or not subproblem.depth or self._allowances is None:
            return cast(_Part, subproblem).allowed or (folded, objective)
        errors = self._allowances.errors(self.box(subproblem).upper)
        return folded._replace(error=errors[: folded.neurons]), objective._replace(error=errors[folded.neurons :])

    @cached_property
    def _allowances(self) -> PartAllowances | None:
        is_affordable = PartAllowances.are_affordable(self.relaxation)
        return PartAllowances(self.relaxation, self._aims, self.objective) if is_affordable else None

    def _bounded(self, state: np.ndarray, depth: int, choice: int, allowed: _Allowed) -> Subproblem:
        scratch, (folded, objective) = scratch_for(self._work_size), allowed
        bound, relaxed = bound_box.call(folded, self._polytope, objective, self._goal_start, scratch, state)
        state.setflags(write=False)
        spend(CALL, 4)
        if bound > 0:
            return _Part(self, state, bound, depth, False, choice)
        spend(CALL, 20)
        d = self.folded.inputs
        few = self._few_neurons
        if few and self.rules and self.rules.splitting == "inputs":  # no strategy can leave a kink that runs aslant
            few = min(max(few, depth // max(len(self.ids), 1)), _MOST_NEURONS)
        divisible = state[d : 2 * d] - state[:d] > (_NARROWEST if relaxed > few else np.inf)
        if len(self._integers):
            region = self._region(state)
            if (region.lower > region.upper).any():
                return _Part(self, state, 1.0, depth, False, choice)
            steps = (region.upper - region.lower)[self.relaxation.free_inputs[self._integers]]
            divisible[self._integers] = (steps > 0) & (relaxed > few or np.log2(steps + 1).sum() <= _FEW_HALVINGS)
        if not divisible.any():
            return _Part(self, state, bound, depth, False, choice)
        scores = input_scores(view_box(self.folded, state))
        mask = divisible & (scores >= _LEAST_SHARE * scores[divisible].max())
        return _Part(self, state, bound, depth, True, choice, candidate_mask=mask, relaxed=relaxed, allowed=allowed)

    def _region(self, state: np.ndarray) -> Region:
        box = view_box(self.folded, state)
        part = self.case.region.part(*self.relaxation.unfolded_box(box.least, box.most))
        return whole_numbers(part, self.case.integer)


def _can_split(dual: Subproblem, move: Split) -> bool:
    """Whether a split that was legal on a part still is in its dual form, whose intervals are its own."""
    if dual.others or not dual.needs_a_move:
        return False
    neurons = dual.neurons
    own = np.flatnonzero(neurons.id == move.candidate)
    return bool(len(own)) and (move.at is None or neurons.lower[own[0]] < move.at < neurons.upper[own[0]])
