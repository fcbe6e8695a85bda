"""Reading back the JSON of `rsb tree run` and `rsb tree verify`, for the tree that it was made from."""

import hashlib
import json
from pathlib import Path
from typing import Any

from rsb.support import NEVER, InputError

from .checking import Runner
from .model import Model
from .results import Result, Trace, results_from, trace_from
from .runtime import TRACE_FORMAT, script_of


def digest_of(model: Model) -> str:
    """Of all that a verdict depends on."""
    total = hashlib.sha256(model.source.encode())
    for path in (path for network in model.networks for path in network.files()):
        with open(path, "rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]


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
                digest = digest_of(model)
                return results_from(model, [_as_it_stands(verdict, digest) for verdict in saved])
        elif _is_run_of(runner, saved):
            return trace_from(saved)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path}: not the JSON of `rsb tree verify` or `rsb tree run`") from None
    raise InputError(f"{path}: does not fit {model.path}; it is for another tree, other constants or other networks")


def _as_it_stands(verdict: dict[str, Any], digest: str) -> dict[str, Any]:
    """A verdict is shown beside today's formula, so one from before an edit must not pass for today's."""
    if verdict["verdict"] == "unknown" or verdict.get("digest") == digest:
        return verdict
    if "digest" not in verdict:
        return verdict | {"reason": "as saved, with no record of the tree and networks that it was for"}
    reason = f"saved as {verdict['verdict']}, but the tree, its constants or its networks have changed since"
    return verdict | {"verdict": "unknown", "reason": reason}


def _is_run_of(runner: Runner, trace: dict[str, Any]) -> bool:
    ticks = trace["ticks"]
    has_bad_loop = "repeats_from" in trace and trace["repeats_from"] not in range(1, len(ticks))
    if trace["format"] != TRACE_FORMAT or not ticks or has_bad_loop:
        raise ValueError
    return runner.replayed(script_of(trace))["trace"]["ticks"] == ticks
