"""The steps of a certificate that Python makes. Each function does nothing unless this thread is noting."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rsb import certificates
from rsb.certificates import EVERY_GOAL, new_label, note, own_notes
from rsb.formats import Case, Goal

from .problem import Subproblem


class _Goals(NamedTuple):
    labels: dict[Goal, int]
    rows: dict[Goal, np.ndarray]  # among those of the region's step, in which goals share equal ones


def turn_to(label: int) -> None:
    if notes := own_notes():
        notes.subject = label


def subject() -> int:
    return notes.subject if (notes := own_notes()) else 0


def note_region(case: Case) -> int:
    """Returns its label."""
    if not (notes := own_notes()):
        return 0
    region, table, rows = case.region, dict[bytes, int](), {}
    reads_inputs = any(goal.inputs is not None for goal in region.goals)
    for goal in region.goals:
        inputs = np.zeros((len(goal.limits), len(region.lower) * reads_inputs)) if goal.inputs is None else goal.inputs
        numbers = np.column_stack([goal.limits, goal.outputs, inputs]) + 0.0
        rows[goal] = np.array([table.setdefault(row.tobytes(), len(table)) for row in numbers], int)
    members, box = np.zeros((len(rows), len(table)), bool), np.stack([region.lower, region.upper])
    for label, own in enumerate(rows.values()):
        members[label, own] = True
    if case.network.rounding:  # the tape allows for the inputs that are fixed
        near = case.network.rounded(box)
        ends = np.concatenate([box, near, near * (np.abs(near) >= np.finfo(case.network.inputs[0].dtype).tiny)])
        box = np.where(box[0] == box[1], (ends.min(axis=0), ends.max(axis=0)), box)
    notes.certificate.region, notes.subject = _Goals({one: at for at, one in enumerate(rows)}, rows), new_label(notes)
    note(certificates.REGION, 0, box, np.frombuffer(b"".join(table)).reshape(-1, numbers.shape[1]), members)
    return notes.subject


def note_halves(label: int, parts: Sequence[Case]) -> list[int]:
    """The label of each part of a region. Of two, the upper comes first."""
    if not (notes := own_notes()) or len(parts) == 1:
        return [label] * len(parts)
    upper, lower = (part.region for part in parts)
    notes.subject, halved = label, np.argmax(upper.lower - lower.lower + upper.upper - lower.upper)
    note(certificates.SPLIT, new := new_label(notes), np.array([halved, upper.lower[halved]]))
    return [new, label]


def labels_of(goals: Iterable[Goal]) -> np.ndarray:
    notes = own_notes()
    return np.array([notes.certificate.region.labels[goal] for goal in goals] if notes else [], np.int64)


def note_parting(label: int, goal: Goal) -> None:
    """The goal leaves that subproblem for a new one, which becomes the subject."""
    if notes := own_notes():
        notes.subject, new = label, new_label(notes)
        note(certificates.PART, new, labels_of([goal]))
        notes.subject = new


def note_joining(roots: Sequence[Subproblem]) -> None:
    """The first takes the goals of the others, and becomes the subject."""
    if notes := own_notes():
        notes.subject = roots[0].node.label
        for root in roots[1:]:
            note(certificates.JOIN, root.node.label)


def note_premises(*parts: tuple[Goal, np.ndarray, np.ndarray | float]) -> None:
    """Of the subject. Each part is a goal, a mask of its rows, and their scales."""
    if notes := own_notes():
        rows = notes.certificate.region.rows
        chosen = [np.column_stack(np.broadcast_arrays(rows[goal][mask], scales)) for goal, mask, scales in parts]
        note(certificates.ASSUME, 0, np.vstack(chosen))


def note_closing(subproblem: Subproblem, weights: np.ndarray, multipliers: np.ndarray) -> None:
    """The multipliers are those of the neurons, and then of any cuts."""
    if notes := own_notes():
        notes.subject, plain = subproblem.node.label, subproblem.problem.folded.neurons
        cuts = multipliers[plain:][: len(subproblem.problem.frame_of(subproblem.node).sizes)].clip(0)
        row = np.concatenate([weights, cuts, multipliers[:plain]])
        note(certificates.NARROW, EVERY_GOAL, row, np.array([0, -1, 0, 0]))
