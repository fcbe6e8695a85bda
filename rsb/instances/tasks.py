"""What a network must not do near a row of data: change its class, or stray from its outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from rsb.formats import Goal, Network, neuron_of
from rsb.support import InputError

from .dataset import Labels
from .neighbourhood import label_changes, output_strays, rival_wins
from .reading import Reading

_USUAL_TOLERANCE = 0.5  # of an output's standard deviation over the data
_POOR_CORRELATION = 0.5
_PROBES, _PROBED_SIZE = 16, 30.0
_NO_PROBABILITY = -0.01
_ADVICE = "; check the order of the features, and --mean and --deviation or --standardise"


@dataclass(frozen=True, eq=False)
class Task:
    goals_at: Callable[[int], tuple[Goal, ...]]  # by row
    is_usable: np.ndarray  # bool [rows]
    summary: str


def task_of(path: Path, network: Network, outputs: np.ndarray, labels: Labels | None, reading: Reading) -> Task:
    """`outputs` holds the network's for each row."""
    if reading.tolerance and reading.task == "classification":
        raise InputError("--tolerance is for --task regression")
    has_threshold = reading.threshold is not None
    if has_threshold and (reading.tolerance or reading.task == "regression"):
        raise InputError("--threshold is for --task classification")
    if reading.task:
        is_classifier = reading.task == "classification"
    else:
        is_classifier = has_threshold or (not reading.tolerance and _seems_a_classifier(network, labels))
    if is_classifier:
        threshold = threshold_of(network, outputs, reading.threshold)
        task = classification_of(network, outputs, labels, threshold, is_stated=bool(reading.task) or has_threshold)
        if labels and not task.is_usable.any():
            raise InputError(f"{labels.file}: the network gets none of the labels in {labels.name} right{_ADVICE}")
        return task
    if labels and labels.doubt:
        raise InputError(labels.doubt)
    return _regression(path, network, outputs, labels, reading)


def _seems_a_classifier(network: Network, labels: Labels | None) -> bool:
    if network.labels:
        return True
    if network.softmax or labels is None:
        return network.output_size > 1
    values = labels.values
    if values.dtype.kind not in "biuf" or _is_one_hot(values):
        return True
    if network.output_size == 1:
        return len(np.unique(values)) == 2
    return values.shape[1] == 1


def _is_one_hot(values: np.ndarray) -> bool:
    return values.shape[1] > 1 and bool(np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all())


def classification_of(
    network: Network, outputs: np.ndarray, labels: Labels | None, threshold: float | None, is_stated: bool = True
) -> Task:
    """The goals at a row are to leave the class that the network chooses there."""
    if network.labels:
        return _labelling(network, outputs, labels)
    chosen = outputs.argmax(axis=1) if threshold is None else (outputs[:, 0] > threshold).astype(int)

    def goals_at(row: int) -> tuple[Goal, ...]:
        if threshold is None:
            return rival_wins(chosen[row], network.output_size)
        side = 1.0 if chosen[row] else -1.0
        return (Goal(np.array([[side]]), np.array([side * threshold]), np.zeros(1, bool)),)

    kind = "a classifier" if threshold is None else f"a classifier with the threshold {threshold:g}"
    if labels is None:
        advice = "" if is_stated or network.softmax else " (if it is none, pass --task regression)"
        return Task(goals_at, np.ones(len(chosen), bool), f"{kind}{advice}, with no labels")
    return _checked(goals_at, kind, labels, _class_indices(labels, chosen, max(network.output_size, 2)), chosen)


def _labelling(network: Network, outputs: np.ndarray, labels: Labels | None) -> Task:
    """For a network that gives the class itself."""
    own, kind = network.labels, "a classifier"

    def goals_at(row: int) -> tuple[Goal, ...]:
        return label_changes(outputs[row], own)

    if labels is None:
        return Task(goals_at, np.ones(len(outputs), bool), f"{kind}, with no labels")
    if len(own) > 1:
        raise InputError(
            f"{labels.file}: the network gives {len(own)} labels, so {labels.name} cannot be checked; leave it out"
        )
    ((output, values),) = own.items()
    chosen = np.abs(outputs[:, [output]] - values).argmin(axis=1)
    given = labels.values
    if given.shape[1] == 1 and given.dtype.kind in "biuf" and np.isin(given, values).all():
        return _checked(goals_at, kind, labels, np.searchsorted(values, given[:, 0]), chosen)
    return _checked(goals_at, kind, labels, _class_indices(labels, chosen, len(values)), chosen)


def _checked(
    goals_at: Callable[[int], tuple[Goal, ...]], kind: str, labels: Labels, classes: np.ndarray, chosen: np.ndarray
) -> Task:
    """Only the rows on which the network chooses the class in the data are usable."""
    is_right = classes == chosen
    # Halfway from always naming the commonest class to making no mistake.
    is_convincing = is_right.mean() > (1 + np.bincount(classes).max() / len(classes)) / 2
    if labels.doubt and not is_convincing:
        raise InputError(labels.doubt)
    advice = "" if is_convincing or is_right.all() else _ADVICE
    summary = f"{kind} that gets {is_right.mean():.0%} of {labels.name} right{advice}"
    return Task(goals_at, is_right, summary)


def threshold_of(network: Network, outputs: np.ndarray, given: float | None) -> float | None:
    """None unless the network has a single score. `outputs` are its own, on the data."""
    if network.labels or network.output_size > 1:
        if given is not None:
            raise InputError(f"{network.source}: a threshold is for a network with a single score")
        return None
    if given is not None:
        return float(given)
    if _ends_in_a_sigmoid(network):
        return 0.5
    probes = _PROBED_SIZE * np.random.default_rng(0).standard_normal((_PROBES, network.input_size))
    if (outputs < _NO_PROBABILITY).any() or any(network.replay(probe) < _NO_PROBABILITY for probe in probes):
        return 0.0
    raise InputError(
        f"{network.source}: its output may be a logit or a probability; give the threshold between the classes, "
        "with --threshold or threshold="
    )


def _ends_in_a_sigmoid(network: Network) -> bool:
    weight = network.output.weight
    if weight.data.tolist() != [1] or network.output.bias.any():
        return False
    neuron = neuron_of(network.layers, weight.indices[0])
    return neuron is not None and neuron[0] == "sigmoid"


def _class_indices(labels: Labels, chosen: np.ndarray, classes: int) -> np.ndarray:
    """Labels that are no indices, such as words or -1 and 1, get the classes that suit the network's choices best."""
    place, values = f"{labels.file}: {labels.name}", labels.values
    if values.shape[1] > 1:
        if values.shape[1] != classes or not _is_one_hot(values):
            raise InputError(f"{place} must hold one class for each row, or mark one of {classes} with a 1")
        return values.argmax(axis=1)
    values = values[:, 0]
    if values.dtype.kind not in "biuf":
        values = np.array([str(word).casefold() for word in values], object)
    elif np.isin(values, range(classes)).all():
        return values.astype(int)
    names, indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(names) > classes:
        rarest = names.tolist()[counts.argmin()]
        raise InputError(f"{place} holds {len(names)} classes, the rarest {rarest!r}, but the network has {classes}")
    agreement = np.zeros((len(names), classes))
    np.add.at(agreement, (indices, chosen), 1)
    return linear_sum_assignment(agreement, maximize=True)[1][indices]


def _regression(path: Path, network: Network, outputs: np.ndarray, labels: Labels | None, reading: Reading) -> Task:
    size = network.output_size
    if network.softmax:
        raise InputError("the network ends in a Softmax, so it is no regression; export it without the Softmax")
    if len(reading.tolerance) not in (0, 1, size):
        raise InputError(f"--tolerance has {len(reading.tolerance)} values, but the network has {size} outputs")
    varies = np.ptp(outputs, axis=0) > 0
    if not (reading.tolerance or varies.any()):
        raise InputError(
            f"{path}: the network gives the same outputs for every row; check the data or pass --tolerance"
        )
    spread = outputs.std(axis=0)
    # With no room at all, an output that never changes would stray already.
    tolerance = np.array(reading.tolerance or _USUAL_TOLERANCE * np.where(varies, spread, spread.max()))
    span = " to ".join(dict.fromkeys(f"{end:.3g}" for end in (tolerance.min(), tolerance.max())))
    summary = f"a regression with the tolerance {span}{_fit_to(labels, outputs) if labels else ''}"
    return Task(lambda row: output_strays(outputs[row], tolerance), np.ones(len(outputs), bool), summary)


def _fit_to(labels: Labels, outputs: np.ndarray) -> str:
    """A correlation, because a network is often trained on scaled targets."""
    targets = labels.values
    if targets.dtype.kind not in "biuf" or targets.shape != outputs.shape:
        raise InputError(f"{labels.file}: {labels.name} must hold a number for each of the {outputs.shape[1]} outputs")
    pairs = [pair for pair in zip(outputs.T, targets.T.astype(float), strict=True) if all(map(np.ptp, pair))]
    if not pairs:
        return ""
    correlation = np.mean([np.corrcoef(pair)[0, 1] for pair in pairs])
    advice = _ADVICE if correlation < _POOR_CORRELATION else ""
    return f", whose correlation with {labels.name} is {correlation:.2f}{advice}"
