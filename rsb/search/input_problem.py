"""Proving goals unreachable by splitting the input box, which suits networks with few inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from rsb.bounds import Effort, Relaxation
from rsb.bounds.kernel import Box, bound_box, box_size, input_scores, scratch_for, view, view_box, work_size
from rsb.compiled import CALL, aligned_zeros, spend
from rsb.formats import Case, Goal, Region, Witness, whole_numbers

from .budget import Budget
from .candidates import Candidates
from .driver import Search, plain_split
from .neuron_problem import NeuronProblem
from .problem import ITERATIONS, Children, Problem, Subproblem, no_candidate

_NARROWEST = 1e-7  # in folded inputs, where the whole box has the width 2
_FEW_NEURONS = 2  # with no more than this, splitting neurons ends sooner, and ends also where the margin is zero
_FEW_HALVINGS = 8  # of integer inputs, which cost less than a linear programme
_NEAR = 1e-6  # a value this small may be met in the file's own arithmetic
_LEAST_SHARE = 0.05  # of the best score, for a candidate: so even the worst rule makes progress
_MOST_SPLITS_IN_A_PART = 10_000


@dataclass(frozen=True, slots=True, eq=False)
class _Part(Subproblem):
    candidate_mask: np.ndarray | None = field(default=None, repr=False)  # None if no input is worth a split


class InputProblem(Problem):
    """A choice is the index of a folded input."""

    splits, weight_of_a_split = "inputs", 5

    def __init__(self, case: Case, relaxation: Relaxation, goals: Sequence[Goal]) -> None:
        super().__init__(case, relaxation, goals, relaxation.free_inputs)
        self._goal_start = np.cumsum([0] + [len(objective.bias) for objective in self.objectives])
        self._work_size = work_size(self.folded, len(self.objective.bias))
        self._integers = np.flatnonzero(case.integer[relaxation.free_inputs])

    def root(self) -> Subproblem:
        state = self.root_state = aligned_zeros(box_size(self.folded, len(self.goals)), float)
        box, dual = view_box(self.folded, state), view(self.folded, self.relaxation.prepared)
        box.least[:], box.most[:] = self.relaxation.folded_box(self.case.region.lower, self.case.region.upper)
        box.lower[:], box.upper[:] = dual.lower, dual.upper
        root = self._bounded(state, 0, -1)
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

    def optimise(self, subproblem: Subproblem, iterations: int) -> Subproblem:
        child = self._bounded(subproblem.state.copy(), subproblem.depth, subproblem.choice)
        return replace(child, idle=subproblem.idle + 1)

    def split(self, subproblem: Subproblem, choice: int, iterations: int = ITERATIONS) -> Children:
        d = self.folded.inputs
        if not 0 <= choice < len(self.ids):
            raise no_candidate(choice)
        if not self.candidates(subproblem)[choice]:
            raise no_candidate(self.ids.item(choice))
        above, below = subproblem.state.copy(), subproblem.state.copy()
        if choice in self._integers:
            region, index = self._region(subproblem.state), self.relaxation.free_inputs[choice]
            last = np.floor(region.lower[index] / 2 + region.upper[index] / 2)
            least, most = self.relaxation.folded_box(
                np.full_like(region.lower, last + 1), np.full_like(region.lower, last)
            )
            above[choice], below[d + choice] = least[choice], most[choice]
        else:
            above[choice] = below[d + choice] = (above[choice] + above[d + choice]) / 2
        return self._bounded(above, subproblem.depth + 1, choice), self._bounded(below, subproblem.depth + 1, choice)

    def look_for_witness(self, subproblem: Subproblem, moves: int) -> Witness | None:
        box = self.box(subproblem)
        return self.case.replay(self.relaxation.inputs_at(box.point)) if box.nearest[0] <= _NEAR else None

    def decide(self, subproblem: Subproblem, budget: Budget) -> Witness | bool:
        """Split the neurons that are left, on a relaxation of this part alone."""
        case = replace(self.case, region=self._region(subproblem.state))
        if (case.region.lower > case.region.upper).any():
            return True
        relaxation = Relaxation(case.network, case.region, Effort(0), self.relaxation, budget.deadline)
        goals = (goal for goal, bound in zip(self.goals, self.box(subproblem).bounds, strict=False) if not bound > 0)
        search = Search([NeuronProblem(case, relaxation, goal).root() for goal in goals], budget)
        search.run(plain_split, lambda: search.moves < _MOST_SPLITS_IN_A_PART)
        if search.witness:  # a narrow part may hold no number of the input type, so the whole case has the last word
            return self.case.replay(search.witness.inputs) or False
        return search.verdict == "unsat"

    def _bounded(self, state: np.ndarray, depth: int, choice: int) -> Subproblem:
        scratch = scratch_for(self._work_size)
        bound, relaxed = bound_box.call(self.folded, self.objective, self._goal_start, scratch, state)
        state.setflags(write=False)
        spend(CALL, 4)
        if bound > 0:
            return _Part(self, state, bound, depth, False, choice)
        spend(CALL, 20)
        d = self.folded.inputs
        divisible = state[d : 2 * d] - state[:d] > (_NARROWEST if relaxed > _FEW_NEURONS else np.inf)
        if len(self._integers):
            region = self._region(state)
            if (region.lower > region.upper).any():
                return _Part(self, state, 1.0, depth, False, choice)
            steps = (region.upper - region.lower)[self.relaxation.free_inputs[self._integers]]
            divisible[self._integers] = (steps > 0) & (
                relaxed > _FEW_NEURONS or np.log2(steps + 1).sum() <= _FEW_HALVINGS
            )
        if not divisible.any():
            return _Part(self, state, bound, depth, False, choice)
        scores = input_scores(view_box(self.folded, state))
        mask = divisible & (scores >= _LEAST_SHARE * scores[divisible].max())
        return _Part(self, state, bound, depth, True, choice, candidate_mask=mask)

    def _region(self, state: np.ndarray) -> Region:
        whole, box = self.case.region, view_box(self.folded, state)
        lower, upper = self.relaxation.unfolded_box(box.least, box.most)
        lower_open = None if whole.lower_open is None else whole.lower_open & (lower == whole.lower)
        upper_open = None if whole.upper_open is None else whole.upper_open & (upper == whole.upper)
        return whole_numbers(Region(lower, upper, whole.goals, lower_open, upper_open), self.case.integer)
