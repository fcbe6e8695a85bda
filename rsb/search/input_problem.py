"""Proving goals unreachable by splitting the input box, which suits networks with few inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsb.bounds import Effort, Relaxation
from rsb.bounds.kernel import Box, Objective, bound_box, box_size, scratch_for, view, view_box, work_size
from rsb.compiled import aligned_zeros
from rsb.formats import Case, Goal, Region, Witness, whole_numbers
from rsb.support import Deadline

from .neuron_problem import NeuronProblem
from .problem import Problem, Subproblem
from .search import Search

_NARROWEST = 1e-7  # in folded inputs, where the whole box has the width 2
_FEW_NEURONS = 2  # with no more than this, splitting neurons ends sooner, and ends also where the margin is zero
_FEW_HALVINGS = 8  # of integer inputs, which cost less than a linear programme
_NEAR = 1e-6  # a value this small may be met in the file's own arithmetic
_SLOPE_WEIGHT = 0.1  # keeps a choice sensible where no neuron is relaxed
_LEAST_SHARE = 0.05  # of the best score, for a candidate: so even the worst rule makes progress
_MOST_SPLITS_IN_A_PART = 10_000


@dataclass(slots=True, eq=False)
class _Part(Subproblem):
    divisible: np.ndarray | None = None  # bool [folded inputs]; None if no input is worth a split


class InputProblem(Problem):
    """A choice is the index of a folded input. The first child has the upper half of its interval."""

    def __init__(self, case: Case, relaxation: Relaxation, goals: Sequence[Goal]) -> None:
        self.case, self.relaxation, self.goals, self.folded = case, relaxation, tuple(goals), relaxation.folded
        objectives = [relaxation.objective(goal) for goal in goals]
        self.objective = Objective(*(np.concatenate(parts) for parts in zip(*objectives, strict=True)))
        self._goal_start = np.cumsum([0] + [len(objective.bias) for objective in objectives])
        self._work_size = work_size(self.folded, len(self.objective.bias))
        self._integers = np.flatnonzero(case.integer[relaxation.free_inputs])

    def root(self) -> Subproblem:
        state = aligned_zeros(box_size(self.folded, len(self.goals)), float)
        box, dual = view_box(self.folded, state), view(self.folded, self.relaxation.prepared)
        box.least[:], box.most[:] = self.relaxation.folded_box(self.case.region.lower, self.case.region.upper)
        box.lower[:], box.upper[:] = dual.lower, dual.upper
        root = self._bounded(state, 0)
        self.root_bound = root.bound
        return root

    def box(self, subproblem: Subproblem) -> Box:
        """Views of a subproblem's box, scores and intervals."""
        return view_box(self.folded, subproblem.state)

    def candidates(self, subproblem: Subproblem) -> np.ndarray:
        assert isinstance(subproblem, _Part)
        return np.zeros(self.folded.inputs, bool) if subproblem.divisible is None else subproblem.divisible

    def has_candidate(self, subproblem: Subproblem) -> bool:
        return isinstance(subproblem, _Part) and subproblem.divisible is not None

    def plain_choice(self, subproblem: Subproblem) -> int:
        """The input that the relaxations' cost to the bound owes most to."""
        return int(np.where(self.candidates(subproblem), self.scores(subproblem.state), -1).argmax())

    def split(self, subproblem: Subproblem, choice: int) -> tuple[Subproblem, Subproblem]:
        d = self.folded.inputs
        if not (0 <= choice < d and self.candidates(subproblem)[choice]):
            raise ValueError(f"the branching rule chose input {choice}, which is no candidate")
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
        first, second = self._bounded(above, subproblem.depth + 1), self._bounded(below, subproblem.depth + 1)
        first.choice = second.choice = int(choice)
        return first, second

    def look_for_witness(self, subproblem: Subproblem, splits: int) -> Witness | None:
        box = self.box(subproblem)
        return self.case.replay(self.relaxation.inputs_at(box.point)) if box.nearest[0] <= _NEAR else None

    def decide(self, subproblem: Subproblem, deadline: Deadline) -> Witness | bool:
        """Split the neurons that are left, on a relaxation of this part alone."""
        case = replace(self.case, region=self._region(subproblem.state))
        if (case.region.lower > case.region.upper).any():
            return True
        relaxation = Relaxation(case.network, case.region, Effort(0), self.relaxation, deadline)
        goals = (goal for goal, bound in zip(self.goals, self.box(subproblem).bounds, strict=False) if not bound > 0)
        search = Search([NeuronProblem(case, relaxation, goal).root() for goal in goals], deadline)
        while not search.finished and search.subproblems < 2 * _MOST_SPLITS_IN_A_PART:
            deadline.check()
            search.split(search.current.problem.plain_choice(search.current))
        if search.witness:  # a narrow part may hold no number of the input type, so the whole case has the last word
            return self.case.replay(search.witness.inputs) or False
        return search.verdict == "unsat"

    def _bounded(self, state: np.ndarray, depth: int) -> Subproblem:
        memory, d = scratch_for(self._work_size).exact, self.folded.inputs
        bound, relaxed = bound_box(self.folded, self.objective, self._goal_start, memory, state)
        if bound > 0:
            return _Part(self, state, bound, depth)
        divisible = state[d : 2 * d] - state[:d] > (_NARROWEST if relaxed > _FEW_NEURONS else np.inf)
        if len(self._integers):
            region = self._region(state)
            if (region.lower > region.upper).any():
                return _Part(self, state, 1.0, depth)
            steps = (region.upper - region.lower)[self.relaxation.free_inputs[self._integers]]
            divisible[self._integers] = (steps > 0) & (
                relaxed > _FEW_NEURONS or np.log2(steps + 1).sum() <= _FEW_HALVINGS
            )
        if not divisible.any():
            return _Part(self, state, bound, depth)
        scores = self.scores(state)
        return _Part(
            self, state, bound, depth, divisible=divisible & (scores >= _LEAST_SHARE * scores[divisible].max())
        )

    def scores(self, state: np.ndarray) -> np.ndarray:
        box = view_box(self.folded, state)
        return np.fmax(box.blame + _SLOPE_WEIGHT * box.slope, 0)

    def _region(self, state: np.ndarray) -> Region:
        whole, box = self.case.region, view_box(self.folded, state)
        lower, upper = self.relaxation.unfolded_box(box.least, box.most)
        lower_open = None if whole.lower_open is None else whole.lower_open & (lower == whole.lower)
        upper_open = None if whole.upper_open is None else whole.upper_open & (upper == whole.upper)
        return whole_numbers(Region(lower, upper, whole.goals, lower_open, upper_open), self.case.integer)
