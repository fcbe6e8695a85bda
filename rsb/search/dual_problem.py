"""What the moves on neurons work on: a folded network with its box and its cuts, and the starts of tightened ends."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rsb.bounds import Relaxation
from rsb.bounds.kernel import bound_again, bound_further, candidate_mask, state_size, view
from rsb.bounds.narrowing import (
    NO_CONSTRAINTS,
    Constraints,
    Groups,
    Starts,
    constrained,
    constraint_groups,
    grouped,
    resized,
)
from rsb.formats import Case, Goal

from .moves import IllegalMove
from .problem import Problem, Subproblem

FURTHER_PACE = 0.3


class DualProblem(Problem):
    """A move that changes any of those parts makes a twin for its child, so subtrees share nothing that changes."""

    groups: Groups | None = None  # of `folded`; made by the first tightening on the path that needs them
    plain_groups: Groups | None = None  # the same without the cuts
    cuts = NO_CONSTRAINTS
    starts: Starts | None = None
    path_bytes = 0  # that the cuts and starts on the path to here may keep alive

    def __init__(self, case: Case, relaxation: Relaxation, goal: Goal) -> None:
        super().__init__(case, relaxation, (goal,), relaxation.origin)

    def twin(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def own_box(self) -> np.ndarray:
        """Give a twin a box that it may narrow."""
        self.folded = self.folded._replace(box=self.folded.box.copy())
        return self.folded.box

    def subproblem(self, state: np.ndarray, bound: float, depth: int, choice: int) -> Subproblem:
        state.setflags(write=False)
        return Subproblem(
            self, state, bound, depth, bound > 0 or bool(candidate_mask(self.folded, state).any()), choice
        )

    def refit(self, state: np.ndarray) -> float:
        """Fit the lines of a new state to its narrowed intervals, and bound it in place."""
        weights = view(self.folded, state).weight[: len(self.objective.bias)].copy()
        return bound_again(self.folded, self.objective, self.scratch, state, weights)

    def optimised(self, state: np.ndarray, iterations: int, pace: float = FURTHER_PACE) -> float:
        """Raise the bound of a new state in place."""
        return bound_further(self.folded, self.objective, self.scratch, state, iterations, pace)

    def variables_of(self, ids: ArrayLike) -> np.ndarray:
        """The folded variables of some inputs and neurons, in order."""
        try:
            ids = np.asarray(ids).ravel()
        except ValueError:
            raise IllegalMove("ids must be a list of whole numbers") from None
        table = self.relaxation.variable_of
        if not len(ids):
            return np.zeros(0, table.dtype)
        if ids.dtype.kind not in "iu":
            raise IllegalMove(f"ids must be whole numbers, not {ids.dtype}")
        variables = table.take(ids, mode="clip")
        if variables.min() < 0 or ids.min() < 0 or ids.max() >= len(table):  # `take` wraps the largest ids around
            is_unknown = (variables < 0) | (ids < 0) | (ids >= len(table))
            raise IllegalMove(f"{ids[is_unknown][0]} is no free input and no unstable neuron")
        variables.sort()
        return variables

    def own_groups(self) -> Groups:
        """On a twin."""
        if self.plain_groups is None:
            plain = self.relaxation.folded
            self.plain_groups = grouped(plain.exact_rows, plain.inputs + plain.neurons)
        if self.groups is None:
            self.groups = (
                constraint_groups(self.folded, self.plain_groups) if len(self.cuts.bias) else self.plain_groups
            )
            self.path_bytes += 2 * self.groups.exact_entries.nbytes
        return self.groups

    def set_cuts(self, cuts: Constraints) -> None:
        """On a twin."""
        plain, relaxation = self.relaxation.folded._replace(box=self.folded.box), self.relaxation
        self.cuts, self.groups = cuts, None
        self.folded, self.objective = constrained(plain, self.objectives[0], cuts)
        self.state_size, spare = (
            state_size(self.folded, len(self.objective.bias)),
            np.zeros(len(self.folded.cut_owner), np.float32),
        )
        self.own_bias, self.layer_position = (
            np.append(relaxation.own_bias, spare),
            np.append(relaxation.layer_position, spare),
        )
        self.path_bytes += 2 * self.folded.exact_rows.values.nbytes

    def without_cuts(self, subproblem: Subproblem) -> Subproblem:
        if self.folded is self.relaxation.folded:
            return subproblem
        twin, plain = self.twin(), self.relaxation.folded
        twin.folded, twin.objective, twin.cuts = plain, self.objectives[0], NO_CONSTRAINTS
        state = resized(subproblem.state, self.folded, plain, plain.neurons, len(self.objective.bias))
        old, new, variables = view(self.folded, subproblem.state), view(plain, state), plain.inputs + plain.neurons
        new.coefficient[:], new.point[:], new.weight[:] = old.coefficient[:variables], old.point[:variables], old.weight
        return replace(subproblem, problem=twin, state=state)
