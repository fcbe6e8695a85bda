"""The part of the schedule for goals that force neurons, as a Boolean formula does.

There the bound stays at zero until a branch closes, so it says nothing about which move is good. This searches as DPLL
does instead: propagate, then split where most will follow.
"""

from rsb.bounds.propagation import held_neurons, most_pressed
from rsb.compiled import CALL, spend
from rsb.search import Attack, Move, Propagate, Split, Subproblem

_FEWEST_HELD = 4
_LEAST_HELD_SHARE = 0.1  # of all neurons; a ReLU on a few outputs does not make a formula
_DECAY = 0.1


def forcing_move(subproblem: Subproblem) -> Move | None:
    """None where the goal forces little. That is found out once, at the root, and then read from the path."""
    problem, last = subproblem.problem, subproblem.last
    if last is None:
        return Propagate() if is_forcing(subproblem) else None
    if type(last.move) is Split and last.earlier and type(last.earlier.move) is Propagate:
        return Propagate() if is_forcing(subproblem) else None
    if type(last.move) is not Propagate or not is_forcing(subproblem):
        return None
    spend(CALL, 3)
    choice = most_pressed(problem.folded, subproblem.state, problem.candidates(subproblem), _DECAY)
    # With all settled and no conflict, the box has shrunk to about a counterexample.
    return problem.move_of(choice) if choice >= 0 else Attack()


def is_forcing(subproblem: Subproblem) -> bool:
    problem = subproblem.problem
    if problem.splits == "inputs":
        return False
    spend(CALL, 2)
    held = held_neurons(problem.folded, problem.objective, subproblem.state)
    return held >= max(_FEWEST_HELD, _LEAST_HELD_SHARE * problem.folded.neurons)
