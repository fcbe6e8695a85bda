"""Reading back the JSON of `rsb tree run` and `rsb tree verify`, for the tree that it was made from."""

import json
from pathlib import Path
from typing import Any

from rsb.support import NEVER, InputError

from .checking import Runner
from .model import Model
from .results import Result, Trace, results_from, trace_from
from .runtime import TRACE_FORMAT, script_of


def read_saved(model: Model, path: Path) -> Trace | list[Result]:
    """Each trace is played again, so that one from before an edit is never shown as a run of this tree."""
    runner = Runner(model, NEVER)
    try:
        saved = json.loads(path.read_bytes())
        if isinstance(saved, list):
            asked = [(specification.line, specification.logic) for specification in model.specifications]
            answered = [(verdict["line"], verdict["logic"]) for verdict in saved]
            traces = [verdict["trace"] for verdict in saved if "trace" in verdict]
            if answered == asked and all(_is_run_of(runner, trace) for trace in traces):
                return results_from(model, saved)
        elif _is_run_of(runner, saved):
            return trace_from(saved)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path}: not the JSON of `rsb tree verify` or `rsb tree run`") from None
    raise InputError(f"{path}: does not fit {model.path}; it is for another tree, other constants or other networks")


def _is_run_of(runner: Runner, trace: dict[str, Any]) -> bool:
    ticks = trace["ticks"]
    has_bad_loop = "repeats_from" in trace and trace["repeats_from"] not in range(1, len(ticks))
    if trace["format"] != TRACE_FORMAT or not ticks or has_bad_loop:
        raise ValueError
    return runner.replayed(script_of(trace))["trace"]["ticks"] == ticks
