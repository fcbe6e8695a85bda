"""What a certificate needs to know of a move, besides the bounds that note themselves."""

import numpy as np

from rsb.certificates import (
    ALLOW,
    CUT,
    EVERY_GOAL,
    SPLIT,
    begin,
    begin_array,
    begin_narrowing,
    claim_closed,
    end,
    end_with_claims,
    new_label,
    new_row,
    notes_of,
)
from rsb.compiled import WIDTH, Blocks, Workspace, borrow, linked, pointer

from .nodes import Node, dual_of


@linked
def turn_to(node: Node, space: Workspace) -> None:
    """Make it the subject of the next steps."""
    notes, question = notes_of(pointer(space.meter, 0)), node.question
    notes.subject, notes.aims, notes.neurons = node.label, len(node.frame.objective.bias), question.frame.folded.neurons
    notes.cuts = len(question.polytope.bias) if question.is_box else len(node.frame.sizes)
    notes.goals, notes.has_closed = question.goal_labels, False


@linked
def note_split(upper: Node, variable: int, at: float, space: Workspace) -> None:
    """The upper child gets a new label, and the lower one keeps its parent's."""
    notes = notes_of(pointer(space.meter, 0))
    notes.subject, upper.label = upper.label, new_label(notes)
    begin(notes, SPLIT, upper.label)
    begin_array(notes, 8, 2)
    row = new_row(notes, np.float64)
    row[0], row[1] = variable, at
    end(notes)


@linked
def note_allowances(node: Node, space: Workspace) -> None:
    notes = notes_of(pointer(space.meter, 0))
    notes.subject = node.label
    begin(notes, ALLOW, 0)
    end(notes)


@linked
def note_closing(node: Node, space: Workspace) -> None:
    """By the multipliers in its state."""
    notes, dual = notes_of(pointer(space.meter, 0)), dual_of(node, space)
    turn_to(node, space)
    begin_narrowing(notes, EVERY_GOAL, 4)
    claim_closed(notes)
    row = new_row(notes, np.float32)
    for aim in range(notes.aims):
        row[aim] = dual.weight[aim]
    for cut in range(notes.cuts):
        row[notes.aims + cut] = max(dual.multiplier[notes.neurons + cut], np.float32(0))
    for k in range(notes.neurons):
        row[notes.aims + notes.cuts + k] = dual.multiplier[k]
    end_with_claims(notes)
    notes.has_closed = False


@linked
def note_cuts(node: Node, kept: np.ndarray, rows: Blocks, owners: np.ndarray, space: Workspace) -> None:
    """The rows are the cuts that it keeps, and then new ones, whose slopes are all, none or one share of a weight."""
    notes, folded = notes_of(pointer(space.meter, 0)), node.frame.folded
    begin(notes, CUT, 0)
    begin_array(notes, 4, notes.aims + len(kept))
    premises = new_row(notes, np.float32)
    for place in range(notes.aims + len(kept)):
        premises[place] = place if place < notes.aims else notes.aims + kept[place - notes.aims]
    shares = borrow(space, (len(owners), 2), np.float64)
    begin_array(notes, 4, 1)
    for row in range(len(kept), len(owners)):
        first, shares[row, 0], shares[row, 1] = folded.exact_rows.start[owners[row]], 0, 0
        for block in range(folded.exact_rows.start[owners[row] + 1] - first):
            weights, own = pointer(folded.exact_rows.values, (first + block) * WIDTH), rows.start[row] + block
            for lane in range(WIDTH):
                slope = -rows.values[own * WIDTH + lane]
                if slope != 0:
                    new_row(notes, np.float32)[0] = 2 * (rows.column[own] + lane) + (slope != weights[lane])
                    shares[row, 0] = shares[row, 0] if slope == weights[lane] else slope / weights[lane]
                    shares[row, 1] += 1
    begin_array(notes, 8, 3)
    for row in range(len(kept), len(owners)):
        numbers = new_row(notes, np.float64)
        numbers[0], numbers[1], numbers[2] = folded.inputs + owners[row], shares[row, 0], shares[row, 1]
    end(notes)
