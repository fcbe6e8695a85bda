"""The schedule's part for networks with few inputs: it changes the kind of split when the present one has stalled."""

import numpy as np

from rsb.compiled import CALL, spend
from rsb.search import EXACT_ITERATIONS, FEW_INPUTS, InputProblem, Move, Optimise, Split, Subproblem, Tighten, is_small

from .outlook import has_stalled

_SPLITS_FOR_EACH_INPUT = 2  # in the stretch of the path that is judged
_BOX_GAIN = 8.0  # by which such a stretch divides the gap, unless it runs along a kink
_FEW_RELAXED = 12
_DUAL_STRETCH, _DUAL_GAIN = 3, 2.0
_SPLIT_GAIN = 1.2


def few_inputs_move(subproblem: Subproblem) -> Move | None:
    """None where the usual move will do."""
    problem = subproblem.problem
    if len(problem.relaxation.free_inputs) > FEW_INPUTS or problem.rules is None:
        return None
    if isinstance(problem, InputProblem):
        return _leave_the_box(problem, subproblem, may_split_neurons=problem.rules.splitting == "auto")
    return _narrow_the_dual(subproblem, may_split_inputs=problem.rules.splitting == "auto")


def _leave_the_box(problem: InputProblem, part: Subproblem, may_split_neurons: bool) -> Move | None:
    """Boxes never fit a kink that runs aslant, whereas one split of its neuron does."""
    stretch = _SPLITS_FOR_EACH_INPUT * len(problem.relaxation.free_inputs)
    has_few, has_jumps = problem.relaxed(part) <= _FEW_RELAXED, may_split_neurons and problem.has_jumps
    if not (has_few or has_jumps) or not has_stalled(part, stretch, _BOX_GAIN, _is_split):
        return None
    spend(CALL, 30)
    if has_jumps and (jump := problem.on_a_jump(part)) is not None:
        return Split(jump)
    if not has_few:
        return None
    if may_split_neurons and len((neurons := part.neurons).id):
        return Split(neurons.id.item(np.argmax(np.minimum(-neurons.lower, neurons.upper))))
    return Optimise(EXACT_ITERATIONS)


def _narrow_the_dual(subproblem: Subproblem, may_split_inputs: bool) -> Move | None:
    """A split narrows only its own interval, though with few inputs it says much about all others."""
    problem, last = subproblem.problem, subproblem.last
    if last is None or subproblem.others:
        return None
    if type(last.move) is not Split:
        return None
    was_input = last.move.candidate < problem.case.network.input_size
    if not was_input and is_small(problem) and last.gap < _SPLIT_GAIN * subproblem.gap and not _is_overdue(subproblem):
        return Optimise(EXACT_ITERATIONS)
    if not (was_input or _is_overdue(subproblem)):
        return None
    spend(CALL, 30)
    inputs = subproblem.inputs
    if may_split_inputs and not was_input and len(inputs.id):
        return Split(inputs.id.item(np.argmax((inputs.upper - inputs.lower) / problem.relaxation.radius[inputs.id])))
    return Tighten(np.concatenate([inputs.id, subproblem.neurons.id]), 20)


def _is_overdue(subproblem: Subproblem) -> bool:
    """Whether the last few splits of neurons, with no narrowing between them, gained little."""
    inputs = subproblem.problem.case.network.input_size

    def narrows_nothing(move: Move) -> bool:
        return type(move) is Optimise or (type(move) is Split and move.candidate >= inputs)

    return has_stalled(subproblem, _DUAL_STRETCH, _DUAL_GAIN, narrows_nothing)


def _is_split(move: Move) -> bool:
    return type(move) is Split
