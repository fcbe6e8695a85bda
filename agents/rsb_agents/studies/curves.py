"""Learning curves, from the logs of a variant's runs."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import t
from tensorboard.compat.proto.event_pb2 import Event

from rsb_agents.training import VALIDATION, RunFolder

RATIO, REGRET = f"{VALIDATION}/ratio", f"{VALIDATION}/regret"
ERROR, BIAS = "calibration/error", "calibration/bias"
TAGS = RATIO, REGRET, ERROR, BIAS


class Curve(NamedTuple):
    """The mean of the seeds, with its 95% band. That of the ratio is geometric."""

    steps: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def curves_of(runs: Sequence[RunFolder]) -> dict[str, Curve]:
    """By tag, for the tags that all runs have. Their k-th points are put together."""
    logs, curves = list(map(_scalars, runs)), {}
    for tag in TAGS:
        if length := min(len(log[tag]) for log in logs):
            steps, values = np.array([sorted(log[tag].items())[:length] for log in logs]).transpose(2, 0, 1)
            values, count = np.log(values) if tag == RATIO else values, len(logs)
            half = t.ppf(0.975, count - 1) * values.std(0, ddof=1) / count**0.5 if count > 1 else 0
            band = values.mean(0), values.mean(0) - half, values.mean(0) + half
            curves[tag] = Curve(steps.mean(0), *(np.exp(band) if tag == RATIO else band))
    return curves


def _scalars(run: RunFolder) -> dict[str, dict[int, float]]:
    """What a resumed run logged again replaces the earlier value."""
    found: dict[str, dict[int, float]] = defaultdict(dict)
    for event in (event for file in run.event_files() for event in _events(file)):
        for value in event.summary.value:
            found[value.tag][event.step] = value.simple_value
    return found


def _events(file: Path) -> Iterator[Event]:
    """Those that may hold one of the tags. TensorBoard's reader takes a second for the checksums of a few pictures."""
    content, start, tags = file.read_bytes(), 0, [tag.encode() for tag in TAGS]
    while start + 16 <= len(content) and (end := start + 12 + struct.unpack_from("<Q", content, start)[0]) < len(
        content
    ):
        if any(tag in content[start : start + 100] for tag in tags):
            yield Event.FromString(content[start + 12 : end])
        start = end + 4
