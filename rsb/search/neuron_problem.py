"""Proving one goal unreachable by splitting neurons."""

from dataclasses import replace
from typing import Any

import numpy as np

from rsb.bounds import Relaxation
from rsb.bounds.kernel import (
    BABSR_MAX,
    Dual,
    best_by_lookahead,
    best_candidates,
    bound_children,
    bound_further,
    bound_root,
    candidate_mask,
    descend,
    intercepts_of,
    view,
)
from rsb.compiled import CALL, FAR_BLOCK, METER, spend
from rsb.formats import Case, Goal, Witness

from .budget import Budget
from .candidates import Candidates
from .leaf import decide_leaf
from .problem import ITERATIONS, Batcher, Children, Problem, Subproblem, no_candidate

ROOT_ITERATIONS = 100
PACES = (1.0, 0.3, 2.0)  # by depth: with one step size the optimiser stalls on some subproblems, whose trees run away
_FURTHER_PACE = 0.3
_MOVES_BETWEEN_DESCENTS = 16


class NeuronProblem(Problem):
    """A choice is the index of a neuron in the folded network."""

    splits, weight_of_a_split = "neurons", 1

    def __init__(self, case: Case, relaxation: Relaxation, goal: Goal) -> None:
        super().__init__(case, relaxation, (goal,), relaxation.origin)

    def root(self, iterations: int = ROOT_ITERATIONS) -> Subproblem:
        state = self.root_state = np.zeros(self.state_size, np.float32)
        state[: len(self.relaxation.prepared)] = self.relaxation.prepared
        self.root_bound = bound_root(self.folded, self.objective, self.scratch, state, iterations)
        state.setflags(write=False)
        spend(CALL, 30)
        root = Subproblem(self, state, self.root_bound, 0)
        return root if root.closed or self.candidates(root).any() else replace(root, is_divisible=False)

    def dual(self, subproblem: Subproblem) -> Dual:
        """Views of a subproblem's intervals, multipliers and points."""
        return view(self.folded, subproblem.state)

    def split(self, subproblem: Subproblem, choice: int, iterations: int = ITERATIONS) -> Children:
        if not 0 <= choice < len(self.ids):  # the kernel takes the index on trust
            raise no_candidate(choice)
        states, depth = np.empty((2, self.state_size), np.float32), subproblem.depth + 1
        pace = PACES[subproblem.depth % len(PACES)]
        above, below, above_is_divisible, below_is_divisible = bound_children.call(
            self.folded, self.objective, self.scratch, subproblem.state, choice, iterations, pace, states
        )
        if above != above:
            raise no_candidate(self.ids.item(choice))
        states.setflags(write=False)
        return (
            Subproblem(self, states[0], above, depth, above_is_divisible, choice),
            Subproblem(self, states[1], below, depth, below_is_divisible, choice),
        )

    def optimise(self, subproblem: Subproblem, iterations: int) -> Subproblem:
        state = subproblem.state.copy()
        bound = bound_further(self.folded, self.objective, self.scratch, state, iterations, _FURTHER_PACE)
        state.setflags(write=False)
        return replace(subproblem, state=state, bound=bound, idle=subproblem.idle + 1)

    def look_for_witness(self, subproblem: Subproblem, moves: int) -> Witness | None:
        # Which subproblems get a descent depends on the order of the search, so each pays a share of one.
        spend(FAR_BLOCK, 3 * len(self.folded.rows.column) // _MOVES_BETWEEN_DESCENTS)
        if moves % _MOVES_BETWEEN_DESCENTS:
            return None
        scratch, unread_meter = self.scratch, np.zeros_like(METER.counts)
        if not descend.call(self.folded, self.objective, scratch, subproblem.state, unread_meter) <= 0:
            return None
        return self.case.replay(self.relaxation.inputs_at(view(self.folded, scratch.state).point))

    def decide(self, subproblem: Subproblem, budget: Budget) -> Witness | bool:
        return decide_leaf(subproblem, budget.deadline)

    def batcher(self, device: str) -> Batcher:
        from .torch_bounds import TorchBounds  # torch takes seconds to load

        return TorchBounds(self, device)

    def candidates(self, subproblem: Subproblem) -> np.ndarray:
        return candidate_mask(self.folded, subproblem.state)

    def named_arrays(self, subproblem: Subproblem, choices: np.ndarray) -> Candidates:
        dual, ids = self.dual(subproblem), self.ids[choices]
        intercepts = intercepts_of(self.folded, subproblem.state)
        arrays = (
            dual.lower, dual.upper, dual.mean_z, dual.coefficient[self.folded.inputs :], intercepts,
            dual.beta, self.relaxation.layer_position,
        )  # fmt: skip
        own: Any = (array[choices] for array in arrays)
        return Candidates(*own, subproblem.gap, subproblem.depth, ids, self.relaxation.layer_of(ids))  # type: ignore[call-arg]

    def intervals(self, subproblem: Subproblem) -> np.ndarray:
        return subproblem.state[: 2 * self.folded.neurons].reshape(2, -1)

    def plain_choice(self, subproblem: Subproblem) -> int:
        return self.shortlist(subproblem, 1).item(0)

    def shortlist(self, subproblem: Subproblem, count: int, by_other: int = 0, other: int = BABSR_MAX) -> np.ndarray:
        """The best candidates by intercept, followed by the best by another score that are not among them."""
        chosen, bias = np.empty(count + by_other, np.int32), self.relaxation.own_bias
        found = best_candidates.call(self.folded, self.scratch, subproblem.state, bias, count, by_other, other, chosen)
        return chosen[:found]

    def best_by_score(self, subproblem: Subproblem, score: int) -> int:
        return self.shortlist(subproblem, 0, 1, score).item(0)

    def best_by_lookahead(self, subproblem: Subproblem, by_intercept: int, by_babsr: int, reduction: int) -> int:
        return best_by_lookahead.call(
            self.folded, self.objective, self.scratch, subproblem.state, self.relaxation.own_bias,
            by_intercept, by_babsr, reduction, np.empty(by_intercept + by_babsr, np.int32),
        )  # fmt: skip
