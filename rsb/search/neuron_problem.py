"""Proving one goal unreachable by the dual bound."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rsb.bounds import Effort, Relaxation
from rsb.bounds.kernel import Dual, candidate_mask, intercepts_of, view
from rsb.certificates import own_notes
from rsb.compiled import workspace
from rsb.formats import Case, Goal, Witness, is_input_row
from rsb.support import Deadline

from . import certifying, engine
from .attempts import attempted
from .budget import Budget
from .candidates import Candidates
from .engine import Question, Request
from .input_rows import as_constraints, is_aim, other_rows, polytope_of
from .leaf import decide_leaf
from .moves import Attempt, IllegalMove, Move, Rebound, Tighten
from .problem import Children, Problem, Subproblem, goals_of, together
from .programme import solved
from .questions import Rules, question_about
from .translating import variables_of

_ITERATIONS, _ITERATIONS_OF_A_MIXTURE = 25, 100  # at a root; the weights of several rows settle slowly
_MANY_GOALS = 32


class NeuronProblem(Problem):
    """A choice is the index of a neuron in the folded network."""

    splits = "neurons"

    def __init__(self, case: Case, relaxation: Relaxation, goal: Goal, rules: Rules, shared: Question) -> None:
        self._is_constraint = is_input_row(goal) & bool(relaxation.folded.inputs)
        super().__init__(case, relaxation, (goal,), (other_rows(goal, self._is_constraint),), rules, shared)

    def root(self) -> Subproblem:
        iterations = _ITERATIONS if len(self.objective.bias) == 1 else _ITERATIONS_OF_A_MIXTURE
        node = self.hold(engine.new_dual.call(self.question, iterations, workspace()))
        self.question.root_state = node.state.copy()
        (goal,), node.label = self.goals, certifying.subject()
        premises = [(goal, is_aim(self._is_constraint), np.ones(()))]
        if self._is_constraint.any() and not node.bound > 0:
            polytope, scales = polytope_of(self.relaxation, goal, self._is_constraint)
            node = self.hold(engine.new_constrained.call(node, as_constraints(polytope), workspace()))
            premises.append((goal, self._is_constraint, scales))
        self.question.root_bound, root = node.bound, self.subproblem(node)
        certifying.note_premises(*premises)
        if root.closed and own_notes():
            dual = self.dual(root)
            certifying.note_closing(root, dual.weight[: len(self.objective.bias)], dual.multiplier)
        return root

    def dual(self, subproblem: Subproblem) -> Dual:
        """Views of a subproblem's intervals, multipliers and points."""
        return view(subproblem.folded, subproblem.state)

    def change(self, subproblem: Subproblem, move: Move, request: Request, deadline: Deadline) -> Children:
        if type(move) is Rebound:
            return (self._rebound(subproblem, move, deadline),)
        if type(move) is Tighten:
            from .on_device import tightened  # torch takes seconds to load

            return (tightened(subproblem, request.wanted, request.iterations, deadline),)
        return (solved(subproblem),)

    def _rebound(self, subproblem: Subproblem, move: Rebound, deadline: Deadline) -> Subproblem:
        if subproblem.depth:
            raise IllegalMove("Rebound is legal only before the first split")
        earlier, named = self.relaxation, None
        if move.candidates is not None:
            named = np.zeros(len(earlier.variable_of), bool)
            named[earlier.id_of[variables_of(self.relaxation, move.candidates)]] = True
        effort = Effort(int(move.iterations), int(move.leaves), earlier.is_thinner_unfolded(), self.rules.device, named)
        certifying.note_joining([subproblem, *subproblem.others])
        relaxation = Relaxation(earlier.network, earlier.region, effort, earlier, deadline, self.rules.threads)
        return roots_together(self.case, relaxation, goals_of([subproblem]), self.rules, deadline)

    def attempt(self, root: Subproblem, move: Attempt, deadline: Deadline) -> tuple[Subproblem, Witness | None]:
        return attempted(root, move, deadline)

    def decide(self, subproblem: Subproblem, budget: Budget) -> Witness | bool:
        return (engine.is_small.call(subproblem.node) and solved(subproblem).closed) or decide_leaf(subproblem, budget)

    def candidates(self, subproblem: Subproblem) -> np.ndarray:
        return candidate_mask(subproblem.folded, subproblem.state)[: len(self.ids)]

    def named_arrays(self, subproblem: Subproblem, choices: np.ndarray) -> Candidates:
        dual, ids = self.dual(subproblem), self.ids[choices]
        arrays = (
            dual.lower, dual.upper, dual.mean_z, dual.coefficient[self.folded.inputs :],
            intercepts_of(subproblem.folded, subproblem.state), dual.beta, self.relaxation.layer_position,
        )  # fmt: skip
        own: Any = (array[choices] for array in arrays)
        return Candidates(*own, subproblem.gap, subproblem.depth, ids, self.relaxation.layer_of(ids))  # type: ignore[call-arg]

    def neurons(self, subproblem: Subproblem) -> Candidates:
        return subproblem.candidates

    def inputs(self, subproblem: Subproblem) -> Candidates:
        relaxation, dual = self.relaxation, self.dual(subproblem)
        least, most = subproblem.folded.box.reshape(2, -1)[:, : len(relaxation.free_inputs)]
        own = np.flatnonzero(most - least > engine.NARROWEST_INPUT)
        ids, slope, zeros = relaxation.free_inputs[own], dual.coefficient[own], np.zeros((2, len(own)))
        lower, upper, value = (array[ids] for array in (*self.input_box(subproblem), self.promising_inputs(subproblem)))
        stake = abs(slope) * (most - least)[own] / 2
        arrays = lower, upper, value, slope / relaxation.radius[ids], stake, zeros[0], zeros[1]
        return Candidates(*arrays, subproblem.gap, subproblem.depth, ids, relaxation.layer_of(ids))

    def input_box(self, subproblem: Subproblem) -> tuple[np.ndarray, np.ndarray]:
        if not len(subproblem.node.box):
            return self.relaxation.region.lower, self.relaxation.region.upper
        return self.relaxation.unfolded_box(*subproblem.folded.box.reshape(2, -1).astype(float))

    def promising_inputs(self, subproblem: Subproblem) -> np.ndarray:
        return self.relaxation.inputs_at(self.dual(subproblem).point)

    def intervals(self, subproblem: Subproblem) -> np.ndarray:
        return subproblem.state[: 2 * subproblem.folded.neurons].reshape(2, -1)[:, : len(self.ids)]


def roots_of_goals(
    case: Case, relaxation: Relaxation, goals: Sequence[Goal], rules: Rules, deadline: Deadline
) -> list[Subproblem]:
    """Of many goals, those that the cheapest bounds exclude get none."""
    shared, roots, label = question_about(relaxation, rules), [], certifying.subject()
    if len(goals) >= _MANY_GOALS and not case.network.is_literal:
        goals = relaxation.not_excluded(goals, deadline) or goals[:1]
    for goal in goals:
        deadline.check()
        certifying.note_parting(label, goal)
        roots.append(NeuronProblem(case, relaxation, goal, rules, shared).root())
    return roots


def roots_together(
    case: Case, relaxation: Relaxation, goals: Sequence[Goal], rules: Rules, deadline: Deadline
) -> Subproblem:
    """One subproblem for the goals that a relaxation leaves open. It is closed if there are none."""
    roots = roots_of_goals(case, relaxation, goals, rules, deadline)
    return together([root for root in roots if not root.closed] or roots[:1])
