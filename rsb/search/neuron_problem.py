"""Proving one goal unreachable by splitting neurons."""

import operator

import numpy as np

from rsb.bounds import Relaxation
from rsb.bounds.kernel import (
    Dual,
    Scratch,
    any_candidate,
    bound_children,
    bound_root,
    descend,
    is_candidate,
    mark_candidates,
    scores,
    scratch_for,
    state_size,
    view,
)
from rsb.compiled import Direct
from rsb.formats import Case, Goal, Witness
from rsb.support import Deadline

from .leaf import decide_leaf
from .problem import Problem, Subproblem

ROOT_ITERATIONS = 100
ITERATIONS = 8
PACES = (1.0, 0.3, 2.0)  # by depth: with one step size the optimiser stalls on some subproblems, whose trees run away
_SPLITS_BETWEEN_DESCENTS = 16

_any_candidate, _is_candidate = Direct(any_candidate), Direct(is_candidate)
_bound_children, _best_candidates = Direct(bound_children), Direct(scores.best_candidates)


class NeuronProblem(Problem):
    """A choice is the index of a neuron in the folded network. The first child has the upper part of its interval."""

    def __init__(self, case: Case, relaxation: Relaxation, goal: Goal) -> None:
        self.case, self.relaxation, self.goal, self.goals = case, relaxation, goal, (goal,)
        self.folded, self.objective = relaxation.folded, relaxation.objective(goal)
        self.state_size = state_size(self.folded, len(self.objective.bias))

    @property
    def scratch(self) -> Scratch:
        return scratch_for(self.state_size)

    def root(self, iterations: int = ROOT_ITERATIONS) -> Subproblem:
        state = np.zeros(self.state_size, np.float32)
        state[: len(self.relaxation.prepared)] = self.relaxation.prepared
        self.root_bound = bound_root(self.folded, self.objective, self.scratch, state, iterations)
        self.root_state = state
        return Subproblem(self, state, self.root_bound, 0)

    def dual(self, subproblem: Subproblem) -> Dual:
        """Views of a subproblem's intervals, multipliers and points."""
        return view(self.folded, subproblem.state)

    def candidates(self, subproblem: Subproblem) -> np.ndarray:
        mask = np.empty(self.folded.neurons, bool)
        mark_candidates(self.folded, subproblem.state, mask)
        return mask

    def has_candidate(self, subproblem: Subproblem) -> bool:
        return _any_candidate.call(self.folded, subproblem.state)

    def shortlist(
        self, subproblem: Subproblem, by_intercept: int, by_other: int = 0, other: int = scores.BABSR_MAX
    ) -> np.ndarray:
        """The best candidates by intercept, followed by the best by another score that are not among them."""
        chosen, bias = np.empty(by_intercept + by_other, np.int32), self.relaxation.own_bias
        count = _best_candidates.call(
            self.folded, self.scratch, subproblem.state, bias, by_intercept, by_other, other, chosen
        )
        return chosen[:count]

    def plain_choice(self, subproblem: Subproblem) -> int:
        return int(self.shortlist(subproblem, 1)[0])

    def split(self, subproblem: Subproblem, choice: int, iterations: int = ITERATIONS) -> tuple[Subproblem, Subproblem]:
        choice = operator.index(choice)
        if not 0 <= choice < self.folded.neurons or not _is_candidate.call(self.folded, subproblem.state, choice):
            raise ValueError(f"the branching rule chose neuron {choice}, which is no candidate")
        states, depth = np.empty((2, self.state_size), np.float32), subproblem.depth + 1
        pace = PACES[subproblem.depth % len(PACES)]
        above, below = _bound_children.call(
            self.folded, self.objective, self.scratch, subproblem.state, choice, iterations, pace, states
        )
        return Subproblem(self, states[0], above, depth, choice), Subproblem(self, states[1], below, depth, choice)

    def look_for_witness(self, subproblem: Subproblem, splits: int) -> Witness | None:
        if splits % _SPLITS_BETWEEN_DESCENTS:
            return None
        scratch = self.scratch
        if not descend(self.folded, self.objective, scratch, subproblem.state) <= 0:
            return None
        return self.case.replay(self.relaxation.inputs_at(view(self.folded, scratch.state).point))

    def decide(self, subproblem: Subproblem, deadline: Deadline) -> Witness | bool:
        return decide_leaf(self, subproblem, deadline)
