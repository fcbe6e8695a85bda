"""Reading back the JSON of `rsb tree run` and `rsb tree verify`, for the tree that it was made from."""

import json
from pathlib import Path
from typing import Any

from rsb.support import InputError

from .export import program_of
from .model import Model
from .results import Result, Trace, results_from, trace_from
from .runtime import TRACE_FORMAT, Fault, Program, play, script_of


def read_saved(model: Model, path: Path) -> Trace | list[Result]:
    """Each trace is played again, so that one from before an edit is never shown as a run of this tree."""
    program = program_of(model)
    try:
        saved = json.loads(path.read_bytes())
        if isinstance(saved, list):
            logics = [specification.logic for specification in model.specifications]
            traces = [verdict["trace"] for verdict in saved if "trace" in verdict]
            if [verdict["logic"] for verdict in saved] == logics and all(_is_run_of(program, one) for one in traces):
                return results_from(model, saved)
        elif _is_run_of(program, saved):
            return trace_from(saved)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path}: not the JSON of `rsb tree verify` or `rsb tree run`") from None
    raise InputError(f"{path}: does not fit {model.path}; it is for another tree, other constants or other networks")


def _is_run_of(program: Program, trace: dict[str, Any]) -> bool:
    ticks, played = trace["ticks"], list[dict[str, Any]]()
    if trace["format"] != TRACE_FORMAT or not ticks:
        raise ValueError
    if "repeats_from" in trace and trace["repeats_from"] not in range(1, len(ticks)):
        raise ValueError
    script = script_of(trace)
    try:
        for record in play(program, 0, 0, script):
            played.append(record)
    except Fault:
        played.append({"tick": len(played), "choices": script[len(played)]})
    return played == ticks
