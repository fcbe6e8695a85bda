"""Proving goals unreachable by splitting the input box, which suits networks with few inputs."""

import threading
from collections.abc import Sequence

import numpy as np

from rsb.bounds import Effort, Relaxation, has_part_allowances, part_allowances
from rsb.bounds.kernel import Box, bound_box, box_size, candidate_mask, input_scores, view, view_box, work_size
from rsb.certificates import mark, rewind
from rsb.compiled import METER, workspace
from rsb.formats import Case, Goal, Region, Witness, shared_input_rows, whole_numbers
from rsb.support import Deadline

from . import certifying, engine, reasons
from .attempts import attempted
from .budget import Budget, running_budget
from .candidates import Candidates
from .close_calls import hopeless_point
from .driver import Search
from .engine import Request
from .input_rows import is_aim, other_rows, polytope_of
from .moves import Attempt, Move, Optimise, Split, is_whole
from .neuron_problem import roots_together
from .plans import plain_split
from .problem import Children, Problem, Subproblem, in_place_of, no_candidate
from .programme import solved
from .questions import Rules, question_about

_MOST_MOVES_IN_A_PART = 10_000
_ALLOWING = threading.Lock()


class InputProblem(Problem):
    """A choice is the index of a folded input."""

    splits = "inputs"

    def __init__(self, case: Case, relaxation: Relaxation, goals: Sequence[Goal], rules: Rules) -> None:
        shared = shared_input_rows(goals)
        self._aims = list(map(other_rows, goals, shared))
        super().__init__(case, relaxation, goals, self._aims, rules, question_about(relaxation, rules))
        self._counted: dict[Subproblem, Subproblem] = {}  # dual forms, between the counting of a move and its making
        question, region = self.question, relaxation.region
        question.lower, question.upper = (ends[self.ids].astype(float) for ends in (region.lower, region.upper))
        question.integers, question.goal_labels = np.flatnonzero(case.integer[self.ids]), certifying.labels_of(goals)
        question.polytope, scales = polytope_of(relaxation, goals[0], shared[0])
        self._premises = [(goal, is_aim(own), np.ones(())) for goal, own in zip(goals, shared, strict=True)]
        self._premises.append((goals[0], shared[0], scales))
        question.work_size = work_size(self.folded, len(self.objective.bias), len(question.polytope.bias))
        question.has_norms, question.wants_allowances = relaxation.run.has_norms, has_part_allowances(relaxation)

    def root(self) -> Subproblem:
        state, region = np.zeros(box_size(self.folded, len(self.goals))), self.relaxation.region
        box, dual = view_box(self.folded, state), view(self.folded, self.relaxation.prepared)
        box.least[:], box.most[:] = self.relaxation.folded_box(region.lower, region.upper)
        box.lower[:], box.upper[:] = dual.lower, dual.upper
        certifying.note_premises(*self._premises)
        root = self.subproblem(self.hold(engine.new_part.call(self.question, state, certifying.subject(), workspace())))
        self.question.root_bound = root.bound
        return root

    def box(self, subproblem: Subproblem) -> Box:
        """Views of a subproblem's box, scores and intervals."""
        return view_box(self.folded, subproblem.state)

    def candidates(self, subproblem: Subproblem) -> np.ndarray:
        return subproblem.node.shares >= 0

    def named_arrays(self, subproblem: Subproblem, choices: np.ndarray) -> Candidates:
        box, ids, zeros = self.box(subproblem), self.ids[choices], np.zeros(len(choices))
        lower, upper = (ends[ids] for ends in self.input_box(subproblem))
        value, slope = self.relaxation.inputs_at(box.point)[ids], box.slope[choices] / (upper - lower)
        arrays = lower, upper, value, slope, input_scores(box.blame, box.slope)[choices], zeros, zeros.copy()
        return Candidates(*arrays, subproblem.gap, subproblem.depth, ids, self.relaxation.layer_of(ids))

    def intervals(self, subproblem: Subproblem) -> np.ndarray:
        box = self.box(subproblem)
        return np.stack([box.lower, box.upper])

    def input_box(self, subproblem: Subproblem) -> tuple[np.ndarray, np.ndarray]:
        region = self._region(subproblem)
        return region.lower, region.upper

    def neurons(self, subproblem: Subproblem) -> Candidates:
        lower, upper = self.intervals(subproblem)
        own = np.flatnonzero(candidate_mask(self.folded, np.concatenate([lower, upper], dtype=np.float32)))
        lower, upper, ids, zeros = lower[own], upper[own], self.relaxation.origin[own], np.zeros((3, len(own)))
        arrays = lower, upper, lower / 2 + upper / 2, zeros[0], zeros[1], zeros[2], self.relaxation.layer_position[own]
        return Candidates(*arrays, subproblem.gap, subproblem.depth, ids, self.relaxation.layer_of(ids))

    def inputs(self, subproblem: Subproblem) -> Candidates:
        is_wide = [engine.is_wide.call(subproblem.node, i) for i in range(len(self.ids))]
        return self.named_arrays(subproblem, np.flatnonzero(is_wide))

    def promising_inputs(self, subproblem: Subproblem) -> np.ndarray:
        return self.relaxation.inputs_at(self.box(subproblem).point)

    def subproblems_in(self, subproblem: Subproblem, move: Move) -> int:
        if not self._splits_a_neuron(move):
            return super().subproblems_in(subproblem, move)
        self.request_for(subproblem, move)  # an illegal move is refused before any work
        dual = self._counted[subproblem] = self._dual_form(subproblem, running_budget().deadline)
        return 2 if _can_split(dual, move) else 0

    def children_of(self, parent: Subproblem, move: Move, request: Request) -> Children:
        children = super().children_of(parent, move, request)
        return (
            tuple(map(self._with_sharper_root, children))
            if self.question.has_norms and len(children) == 2
            else children
        )

    def make(self, subproblem: Subproblem, request: Request, deadline: Deadline) -> bool:
        if super().make(subproblem, request, deadline):
            return True
        with _ALLOWING:  # compiled code may be reading them, so they are made only once
            if self.question.wants_allowances and subproblem.depth and not self.question.has_allowances:
                self.question.allowances = part_allowances(self.relaxation, self._aims, self.objective)
                self.question.has_allowances = 1
        return super().make(subproblem, request, deadline)

    def change(self, subproblem: Subproblem, move: Move, request: Request, deadline: Deadline) -> Children:
        if type(move) is Split:
            if move.candidate not in self.neurons(subproblem).id:
                raise no_candidate(move.candidate)
            dual = self._counted.pop(subproblem, None) or self._dual_form(subproblem, deadline)
            return dual.problem.apply(dual, move, deadline)[0] if _can_split(dual, move) else (dual,)
        before, dual = mark(), self._dual_form(subproblem, deadline)  # the move is the linear programme
        if not all(
            root.closed or (engine.is_small.call(root.node) and solved(root).closed) for root in (dual, *dual.others)
        ):
            rewind(before)
            return self.apply(subproblem, Optimise(), deadline)[0]
        (proved := self.copy_of(subproblem)).bound = 1.0
        return (self.subproblem(proved),)

    def attempt(self, root: Subproblem, move: Attempt, deadline: Deadline) -> tuple[Subproblem, Witness | None]:
        return attempted(root, move, deadline)

    def decide(self, subproblem: Subproblem, budget: Budget) -> Witness | bool:
        """Split the neurons that are left, on a relaxation of this part alone."""
        if (point := hopeless_point(subproblem, budget.deadline)) is not None:
            budget.close_call, budget.reason = point, reasons.UNCONFIRMED
            return self.case.replay(point) or False
        search = Search([self._dual_form(subproblem, budget.deadline)], budget)
        search.pause_at_moves = _MOST_MOVES_IN_A_PART
        search.run(plain_split, lambda: search.moves < _MOST_MOVES_IN_A_PART and budget.close_call is None)
        if search.waiting and not search.witness:
            budget.reason = reasons.PART
        return search.witness or search.verdict == "unsat"

    def _open(self, subproblem: Subproblem) -> list[Goal]:
        return [goal for goal, bound in zip(self.goals, self.box(subproblem).bounds, strict=False) if not bound > 0]

    def _relaxation_on(self, subproblem: Subproblem, deadline: Deadline) -> Relaxation:
        certifying.turn_to(subproblem.node.label)
        return Relaxation(self.case.network, self._region(subproblem), Effort(0), self.relaxation, deadline)

    def _dual_form(self, subproblem: Subproblem, deadline: Deadline) -> Subproblem:
        """The same part as a subproblem whose neurons can be split. Witnesses are still those of the whole case."""
        relaxation = self._relaxation_on(subproblem, deadline)
        return in_place_of(
            subproblem, roots_together(self.case, relaxation, self._open(subproblem), self.rules, deadline)
        )

    def _splits_a_neuron(self, move: Move) -> bool:
        return type(move) is Split and is_whole(move.candidate) and move.candidate >= self.case.network.input_size

    def _with_sharper_root(self, part: Subproblem) -> Subproblem:
        """Where the root's allowance for a norm keeps a part open, it gets a root of its own."""
        if part.closed or part.depth % engine.LEVELS_BETWEEN_ROOTS:
            return part
        question, (folded, objective) = (
            self.question,
            (one._replace(error=0 * one.error) for one in (self.folded, self.objective)),
        )
        memory = part.state.copy(), np.empty(question.work_size), METER.counts
        if bound_box.call(folded, question.polytope, objective, question.goal_start, *memory)[0] < -part.gap / 2:
            return part
        relaxation = self._relaxation_on(part, running_budget().deadline)
        if len(relaxation.free_inputs) < len(self.ids) or not relaxation.run.is_sharper_than(self.relaxation.run):
            return part
        return in_place_of(part, InputProblem(self.case, relaxation, self._open(part), self.rules).root())

    def _region(self, subproblem: Subproblem) -> Region:
        box = self.box(subproblem)
        part = self.case.region.part(*self.relaxation.unfolded_box(box.least, box.most))
        return whole_numbers(part, self.case.integer)


def _can_split(dual: Subproblem, move: Move) -> bool:
    """Whether a split that was legal on a part still is in its dual form, whose intervals are its own."""
    if dual.others or not dual.needs_a_move or type(move) is not Split:
        return False
    neurons = dual.neurons
    own = np.flatnonzero(neurons.id == move.candidate)
    return bool(len(own)) and (move.at is None or neurons.lower[own[0]] < move.at < neurons.upper[own[0]])
