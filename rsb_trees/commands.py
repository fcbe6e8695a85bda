"""What the `rsb tree` commands do."""

import argparse
import json
import sys
import time
from pathlib import Path

from rsb.formats.onnx import read_model
from rsb.support import NEVER, InputError, one_line, replace_file

from .api import Tree
from .export import program_of, program_text
from .language import read_tree
from .model import Model
from .runtime import FOR_EVER, Fault, as_line, play, read_trace, script_of, show


def run(flags: argparse.Namespace) -> None:
    model = _model(flags)
    try:
        trace = read_trace(flags.replay, flags.specification) if flags.replay else None
    except Fault as fault:
        raise InputError(str(fault)) from None
    try:
        show(play(program_of(model), flags.ticks, flags.seed, script_of(trace) if trace else None), flags.json, trace)
    except Fault as fault:
        raise InputError(f"{model.path}, {fault}") from None


def verify(flags: argparse.Namespace) -> None:
    from .checking import verify_model  # the runner should not wait for the verifier
    from .saved import digest_of

    model = _model(flags)
    digest = digest_of(model)
    verdicts = verify_model(model, flags.method, _time_left(flags), flags.arithmetic)
    if flags.json:
        print(json.dumps([verdict | {"digest": digest} for verdict in verdicts]))
        return
    for number, verdict in enumerate(verdicts, 1):
        counts = (
            f"{verdict[key]:,} {key.replace('_', ' ')}"
            for key in ("violating_states", "states", "contracts")
            if key in verdict
        )
        remark = one_line(verdict.get("reason") or ", ".join(counts))
        head = f"{number}. {verdict['logic']} in line {verdict['line']}: {verdict['verdict']}"
        print(f"{head}{f' ({remark})' if remark else ''}, {verdict['arithmetic']} arithmetic")
        trace = verdict.get("trace", {})
        for record in trace.get("ticks", []):
            print(f"     {as_line(record)}" if "nodes" in record else f"     tick {record['tick']} fails")
        if "repeats_from" in trace:
            print(f"     {FOR_EVER.format(trace['repeats_from'])}")


def draw(flags: argparse.Namespace) -> None:
    from .saved import read_saved  # it loads the checker, and does so before the time that is left is read

    model = _model(flags)
    _protect_inputs(flags.out, model, *filter(None, [flags.replay]))
    tree = Tree(model)
    if flags.verify:
        results = tree.verify(timeout=_time_left(flags), method=flags.method, arithmetic=flags.arithmetic)
        _write(flags.out, tree.draw(results))
    else:
        _write(flags.out, tree.draw(read_saved(model, flags.replay) if flags.replay else ()))


def export(flags: argparse.Namespace) -> None:
    model, out = _model(flags), flags.out
    if flags.bundle and not (flags.to == "python" and out):
        raise InputError("--bundle needs --to python and --out")
    if flags.encoding and flags.to != "smv":
        raise InputError("--encoding needs --to smv")
    _protect_inputs(out, model)
    if flags.to == "smv":
        from .export import smv_text

        text, notes = smv_text(model, flags.encoding)
        for note in notes:
            print(note if note.isprintable() else one_line(note), file=sys.stderr)
    else:
        places = _bundled(model, out) if flags.bundle else {}
        text = program_text(
            model, lambda network: places.get(network.path, network.path), out.parent if out else Path()
        )
    _write(out, text)


def _protect_inputs(out: Path | None, model: Model, *others: Path) -> None:
    inputs = model.path, *(path for network in model.networks for path in network.files()), *others
    if out and out.exists() and any(map(out.samefile, inputs)):
        raise InputError(f"{out}: the output would overwrite an input")


def _write(out: Path | None, text: str) -> None:
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        replace_file(out, text)
    else:
        sys.stdout.write(text)


def _time_left(flags: argparse.Namespace) -> float:
    """Loading the program and reading the file count too."""
    return max(flags.timeout - (time.perf_counter() - flags.start), 1e-9)


def _model(flags: argparse.Namespace) -> Model:
    return read_tree(flags.file, flags.networks, dict(flags.set))


def _bundled(model: Model, program: Path) -> dict[Path, Path]:
    """Copy each network beside the program, with its weights inside it."""
    folder = program.with_name(f"{program.stem}_networks")
    paths = dict.fromkeys(network.path for network in model.networks)
    places = {path: folder / f"{place}_{path.name.partition('.')[0]}.onnx" for place, path in enumerate(paths)}
    for copy in places.values():
        _protect_inputs(copy, model)
    for path, copy in places.items():
        folder.mkdir(parents=True, exist_ok=True)
        replace_file(copy, read_model(path, NEVER).SerializeToString())
    return places
