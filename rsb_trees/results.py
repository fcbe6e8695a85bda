"""What running and verifying a tree give to a Python program."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from rsb.formats import Arithmetic, checked_arithmetic

from .model import Model


@dataclass(frozen=True)
class Tick:
    """One tick of a run, or its start.

    Attributes:
        nodes: `success`, `failure` or `running` for each node that was ticked, by name. The second use of a name is
            `name#2`. It is empty at the start, and while `tick_prerequisite` is false.
        variables: The value of each stored variable after the tick. An array's element is `name[0]`, and a leaf's
            local variable `leaf.name`.
        choices: The values that were chosen where the model offers several, in order.
    """

    nodes: Mapping[str, str]
    variables: Mapping[str, bool | int | float | str]
    choices: tuple[bool | int | float | str, ...]


@dataclass(frozen=True)
class Trace:
    """A run of a tree.

    Attributes:
        ticks: The start, and then each tick, so that `ticks[n]` is tick n.
        repeats_from: For an endless run, the tick that follows the last one. Otherwise None.
        fails: Whether the run goes on into a tick that fails. `ticks` leaves that one out.
    """

    ticks: tuple[Tick, ...]
    repeats_from: int | None = None
    fails: bool = False


@dataclass(frozen=True)
class Result:
    """The verdict on one specification.

    Attributes:
        number: Its place among the file's specifications, from 1.
        line: The line in which it starts.
        logic: `INVARSPEC`, `CTLSPEC` or `LTLSPEC`.
        formula: Its text, as in the file.
        verdict: `holds`, `violated` or `unknown`.
        reason: Why the verdict is `unknown`, in one sentence. It is None for any other verdict.
        trace: The counterexample, for `violated`. For `unknown`, a run in which a tick or the specification fails,
            if that is the reason. Otherwise None.
        states: The number of reachable states, if all were listed.
        arithmetic: `rounded` if the verdict speaks of the networks as they run, or `exact` if it was asked with no
            room for rounding.
    """

    number: int
    line: int
    logic: str
    formula: str
    verdict: Literal["holds", "violated", "unknown"]
    reason: str | None = None
    trace: Trace | None = None
    states: int | None = None
    arithmetic: Arithmetic = "rounded"


def trace_from(saved: Mapping[str, Any]) -> Trace:
    """From the form that the commands print as JSON."""
    played = [record for record in saved["ticks"] if "nodes" in record]
    ticks = tuple(Tick(record["nodes"], record["variables"], tuple(record["choices"])) for record in played)
    return Trace(ticks, saved.get("repeats_from"), len(played) < len(saved["ticks"]))


def results_from(model: Model, verdicts: list[dict[str, Any]]) -> list[Result]:
    """From the form that `rsb tree verify` prints as JSON."""
    return [
        Result(
            number,
            specification.line,
            specification.logic,
            specification.text,
            verdict["verdict"],
            verdict.get("reason"),
            trace_from(verdict["trace"]) if "trace" in verdict else None,
            verdict.get("states"),
            checked_arithmetic(verdict.get("arithmetic", "exact")),  # a saved verdict that names none promised no more
        )
        for number, (specification, verdict) in enumerate(zip(model.specifications, verdicts, strict=True), 1)
    ]
