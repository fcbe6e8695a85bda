"""Proving one goal unreachable by splitting neurons."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from rsb.bounds import Effort, Relaxation
from rsb.bounds.kernel import (
    BABSR_MAX,
    Dual,
    best_by_lookahead,
    best_candidates,
    bound_children,
    bound_root,
    candidate_mask,
    descend,
    intercepts_of,
    view,
)
from rsb.compiled import CALL, FAR_BLOCK, METER, spend
from rsb.formats import Case, Goal, Witness
from rsb.support import NEVER, Deadline

from .budget import Budget
from .candidates import Candidates
from .cutting import add_cuts
from .dual_problem import DualProblem
from .input_constraints import with_input_constraints
from .leaf import decide_leaf
from .moves import Cut, IllegalMove, Move, Optimise, Propagate, Rebound, Split, Tighten
from .problem import ITERATIONS, Children, Rules, Subproblem, no_candidate, together
from .programme import EXACT_ITERATIONS, is_small, solved
from .propagating import forced_corner, propagate_intervals
from .splitting import NARROWEST_INPUT, split_anywhere
from .tightening import tighten_intervals

ROOT_ITERATIONS = 100
PACES = (1.0, 0.3, 2.0)  # by depth: with one step size the optimiser stalls on some subproblems, whose trees run away
REBOUND_ITERATIONS = 10
MOVES_BETWEEN_DESCENTS = 16


class NeuronProblem(DualProblem):
    """A choice is the index of a neuron in the folded network."""

    splits, weight_of_a_split = "neurons", 1

    def root(self, iterations: int = ROOT_ITERATIONS) -> Subproblem:
        state = self.root_state = np.zeros(self.state_size, np.float32)
        state[: len(self.relaxation.prepared)] = self.relaxation.prepared
        self.root_bound = bound_root(self.folded, self.objective, self.scratch, state, iterations)
        spend(CALL, 30)
        return self.subproblem(state, self.root_bound, 0, -1)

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

    def change(self, subproblem: Subproblem, move: Move, deadline: Deadline) -> Children:
        if type(move) is Split:
            return split_anywhere(self, subproblem, move)
        if type(move) is Rebound:
            return (self._rebound(subproblem, move.leaves, deadline),)
        twin, state = self.twin(), subproblem.state.copy()
        if type(move) is Tighten:
            bound = tighten_intervals(twin, state, subproblem.bound, move, deadline)
        elif type(move) is Cut:
            state, bound = add_cuts(twin, state, subproblem.bound, move)
        elif type(move) is Propagate:
            bound = propagate_intervals(twin, state)
        elif self._is_exact(cast(Optimise, move)):
            bound = solved(twin, state, subproblem.bound)
        else:
            bound = twin.optimised(state, int(cast(Optimise, move).iterations))
        return (twin.subproblem(state, bound, subproblem.depth, subproblem.choice),)

    def _rebound(self, subproblem: Subproblem, leaves: int, deadline: Deadline) -> Subproblem:
        if subproblem.depth:
            raise IllegalMove("Rebound is legal only before the first split")
        assert self.rules
        earlier, effort = (
            self.relaxation,
            Effort(REBOUND_ITERATIONS, int(leaves), self.relaxation.is_thinner_unfolded(), self.rules.device),
        )
        relaxation = Relaxation(earlier.network, earlier.region, effort, earlier, deadline, self.rules.threads)
        return roots_together(self.case, relaxation, goals_of([subproblem]), self.rules, deadline)

    @property
    def blocks_for_a_descent(self) -> int:
        """Which subproblems get a descent depends on the order of the search, so each pays this share of one."""
        return 3 * len(self.folded.rows.column) // MOVES_BETWEEN_DESCENTS

    def look_for_witness(self, subproblem: Subproblem, moves: int) -> Witness | None:
        if witness := forced_corner(self, subproblem):
            return witness
        spend(FAR_BLOCK, self.blocks_for_a_descent)
        if moves % MOVES_BETWEEN_DESCENTS:
            return None
        scratch, unread_meter = self.scratch, np.zeros_like(METER.counts)
        if not descend.call(self.folded, self.objective, scratch, subproblem.state, unread_meter) <= 0:
            return None
        return self.case.replay(self.relaxation.inputs_at(view(self.folded, scratch.state).point))

    def decide(self, subproblem: Subproblem, budget: Budget) -> Witness | bool:
        if self.rules and is_small(self) and solved(self, subproblem.state.copy(), subproblem.bound) > 0:
            return True
        return decide_leaf(self.without_cuts(subproblem), budget)

    def may_wait(self, subproblem: Subproblem, move: Move) -> bool:
        """Whether the move is `rough_children` and then the optimiser, which a batch can run for many."""
        if self.rules is None:
            return self.is_usual_split(move)
        is_optimised = type(move) in (Split, Cut) or (type(move) is Optimise and not self._is_exact(move))
        return is_optimised and not subproblem.others

    def rough_children(self, subproblem: Subproblem, move: Move) -> Children:
        """Bounded with their parent's multipliers, and not yet on its path."""
        if type(move) is Cut:
            return self.change(subproblem, replace(move, iterations=1), NEVER)
        if type(move) is not Split:
            return (replace(subproblem),)
        if self.is_usual_split(move):
            return self.split(subproblem, self.choice_of(move), 0)
        return split_anywhere(self, subproblem, move, 0)

    def _is_exact(self, move: Optimise) -> bool:
        return move.iterations >= EXACT_ITERATIONS and is_small(self)

    def candidates(self, subproblem: Subproblem) -> np.ndarray:
        return candidate_mask(self.folded, subproblem.state)

    def named_arrays(self, subproblem: Subproblem, choices: np.ndarray) -> Candidates:
        dual, ids = self.dual(subproblem), self.ids[choices]
        intercepts = intercepts_of(self.folded, subproblem.state)
        arrays = (
            dual.lower, dual.upper, dual.mean_z, dual.coefficient[self.folded.inputs :], intercepts,
            dual.beta, self.layer_position,
        )  # fmt: skip
        own: Any = (array[choices] for array in arrays)
        return Candidates(*own, subproblem.gap, subproblem.depth, ids, self.relaxation.layer_of(ids))  # type: ignore[call-arg]

    def neurons(self, subproblem: Subproblem) -> Candidates:
        return subproblem.candidates

    def inputs(self, subproblem: Subproblem) -> Candidates:
        relaxation, dual = self.relaxation, self.dual(subproblem)
        least, most = self.folded.box.reshape(2, -1)[:, : len(relaxation.free_inputs)]
        own = np.flatnonzero(most - least > NARROWEST_INPUT)
        ids, slope, zeros = relaxation.free_inputs[own], dual.coefficient[own], np.zeros((2, len(own)))
        lower, upper, value = (array[ids] for array in (*self.input_box(subproblem), self.promising_inputs(subproblem)))
        arrays = (
            lower,
            upper,
            value,
            slope / relaxation.radius[ids],
            abs(slope) * (most - least)[own] / 2,
            zeros[0],
            zeros[1],
        )
        return Candidates(*arrays, subproblem.gap, subproblem.depth, ids, relaxation.layer_of(ids))

    def input_box(self, subproblem: Subproblem) -> tuple[np.ndarray, np.ndarray]:
        if self.folded.box is self.relaxation.folded.box:
            return self.relaxation.region.lower, self.relaxation.region.upper
        return self.relaxation.unfolded_box(*self.folded.box.reshape(2, -1).astype(float))

    def promising_inputs(self, subproblem: Subproblem) -> np.ndarray:
        return self.relaxation.inputs_at(self.dual(subproblem).point)

    def intervals(self, subproblem: Subproblem) -> np.ndarray:
        return subproblem.state[: 2 * self.folded.neurons].reshape(2, -1)[:, : self.relaxation.folded.neurons]

    def plain_choice(self, subproblem: Subproblem) -> int:
        return self.shortlist(subproblem, 1).item(0)

    def shortlist(self, subproblem: Subproblem, count: int, by_other: int = 0, other: int = BABSR_MAX) -> np.ndarray:
        """The best candidates by intercept, followed by the best by another score that are not among them."""
        chosen, bias = np.empty(count + by_other, np.int32), self.own_bias
        found = best_candidates.call(self.folded, self.scratch, subproblem.state, bias, count, by_other, other, chosen)
        return chosen[:found]

    def best_by_score(self, subproblem: Subproblem, score: int) -> int:
        return self.shortlist(subproblem, 0, 1, score).item(0)

    def best_by_lookahead(self, subproblem: Subproblem, by_intercept: int, by_babsr: int, reduction: int) -> int:
        return best_by_lookahead.call(
            self.folded, self.objective, self.scratch, subproblem.state, self.own_bias,
            by_intercept, by_babsr, reduction, np.empty(by_intercept + by_babsr, np.int32),
        )  # fmt: skip


def goals_of(roots: Sequence[Subproblem]) -> list[Goal]:
    return [goal for root in roots for one in (root, *root.others) for goal in one.problem.goals]


def roots_together(
    case: Case, relaxation: Relaxation, goals: Sequence[Goal], rules: Rules, deadline: Deadline
) -> Subproblem:
    """One subproblem for the goals that a relaxation leaves open. It is closed if there are none."""
    roots = []
    for goal in goals:
        deadline.check()
        roots.append(NeuronProblem(case, relaxation, goal).root())
    return under_rules([root for root in roots if not root.closed] or roots[:1], rules)


def under_rules(roots: Sequence[Subproblem], rules: Rules) -> Subproblem:
    """Open the roots of one relaxation to all moves."""
    twins = []
    for root in roots:
        twin = cast(NeuronProblem, root.problem).twin()
        twin.rules = rules
        twins.append(with_input_constraints(twin, root))
    return together([twin for twin in twins if not twin.closed] or twins[:1])
