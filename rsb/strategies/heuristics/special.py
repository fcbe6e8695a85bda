"""The schedule's part for where the bound's gains say nothing about which move is good.

On a goal that forces neurons, as a Boolean formula does, the bound stays at zero until a branch closes. There it
searches as DPLL does: propagate, then split where most will follow.
"""

from rsb.bounds.propagation import held_neurons, most_pressed
from rsb.compiled import Workspace, inlined, kernel, linked
from rsb.search.engine import (
    ATTACK,
    CUT,
    OPTIMISE,
    PROPAGATE,
    SPLIT,
    TIGHTEN,
    Node,
    Request,
    ask,
    ask_choice,
    folded_of,
    gap_of,
    has_stalled,
)

from .few_inputs import few_inputs_move

_FEWEST_HELD = 4
_LEAST_HELD_SHARE = 0.1  # of all neurons; a ReLU on a few outputs does not make a formula
_DECAY = 0.1
_LOSS = 0.3  # of the gap, that one move may add to it
_SPLITS, _GAIN = 4, 1.5  # so many splits should divide the gap by so much


@kernel
def is_forcing(node: Node, space: Workspace) -> bool:
    held = held_neurons(folded_of(node), node.frame.objective, node.state, space)
    return held >= max(_FEWEST_HELD, _LEAST_HELD_SHARE * node.frame.folded.neurons)


@linked
def special_move(node: Node, request: Request, may_propagate: bool, space: Workspace) -> bool:
    """False where the usual move will do. Whether the goal forces is found out at the root, and read from the path."""
    if few_inputs_move(node, request, space):
        return True
    if node.question.is_box or not may_propagate:
        return False
    history, made = node.history, node.history.made
    is_root = made[SPLIT] + made[OPTIMISE] + made[TIGHTEN] + made[CUT] + made[PROPAGATE] == 0
    if is_root or (history.last == SPLIT and history.before_last == PROPAGATE):
        return is_forcing(node, space) and ask(request, PROPAGATE, 0, 0)
    if history.last != PROPAGATE or not is_forcing(node, space):
        return False
    choice = most_pressed(folded_of(node), node.state, _DECAY, space)
    # With all settled and no conflict, the box has shrunk to about a counterexample.
    return ask_choice(node, request, choice) if choice >= 0 else ask(request, ATTACK, 0, 0)


@inlined
def is_lost(node: Node, splits: int) -> bool:
    """A split moves the lines of curves, and a child's few iterations may not make up for that.

    So this is whether the last move lost ground, or the last few of so many splits gained little.
    """
    history = node.history
    if history.last < SPLIT or history.last == OPTIMISE or not node.question.has_curves:
        return False
    return history.gain[history.last] < -_LOSS or has_stalled(history, splits, _SPLITS, _GAIN, gap_of(node))
