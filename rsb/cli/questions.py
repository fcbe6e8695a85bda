"""`rsb accuracy`, `rsb radius` and `rsb range`."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from rsb.formats import Arithmetic
from rsb.support import InputError, exit_status, finite_number, positive_number, whole_number

from .instances import declare_reading, distance, reading_of
from .verify import declare_shape, listed, shape_of

if TYPE_CHECKING:
    from rsb.questions import Bracket, Classifier, Verifier


def declare_accuracy(parser: argparse.ArgumentParser) -> None:
    _declare_common(parser, "for each row")
    _declare_data(parser)
    add = parser.add_argument
    add("--radius", type=_radius, required=True, metavar="R", help="in the data's units, such as 0.1 or 2/255")
    add("--limit", type=whole_number(1), metavar="N", help="take only the first rows")
    add("--out", type=Path, metavar="DIR", help="for the rows and the counterexamples; the same command resumes there")
    add("--overwrite", action="store_true", help="start that folder again")
    parser.set_defaults(run=_run_accuracy)


def declare_radius(parser: argparse.ArgumentParser) -> None:
    _declare_common(parser, "in all")
    _declare_data(parser)
    parser.add_argument("--row", type=whole_number(0), default=0, metavar="K", help="the input, from 0; default: 0")
    _declare_tolerance(parser)
    parser.set_defaults(run=_run_radius)


def declare_range(parser: argparse.ArgumentParser) -> None:
    _declare_common(parser, "in all")
    add = parser.add_argument
    add("--output", type=whole_number(0), default=0, metavar="K", help="among the flat outputs, from 0; default: 0")
    add("--lower", nargs="+", metavar="X", help="one number, one for each input, or an .npy file")
    add("--upper", nargs="+", metavar="X", help="likewise")
    add("--centre", "--center", nargs="+", metavar="X", help="of a ball; likewise")
    add("--radius", type=_radius, metavar="R", help="of that ball")
    _declare_tolerance(parser)
    parser.set_defaults(run=_run_range)


def _declare_common(parser: argparse.ArgumentParser, timed: str) -> None:
    add = parser.add_argument
    add("network", type=Path, metavar="NETWORK", help="an .onnx or .onnx.gz file")
    add("--norm", type=lambda text: text.lower().removeprefix("l"), choices=("1", "2", "inf"), default="inf")
    add("--timeout", type=positive_number, default=60.0, metavar="S", help=f"seconds {timed}; default: 60")
    add("--max-work", type=positive_number, metavar="W", help="of each search, such as 1e10; default: no limit")
    add("--strategy", metavar="NAME_OR_FUNCTION", help="learned (default), a rule, a policy, or FILE.py:FUNCTION")
    add("--threads", type=whole_number(1, 256), metavar="N", help="default: one for each core")
    add("--arithmetic", choices=get_args(Arithmetic), default="rounded", help="rounded: as the network runs")
    declare_shape(parser)
    add("--json", action="store_true", help="print the result as JSON")


def _declare_data(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="its inputs and labels, as .csv, .npy or .npz")
    add("--scale", type=distance, nargs="+", default=[], help="how far each feature or channel moves at a radius of 1")
    add("--classes", nargs="+", metavar="LABEL", help="in the order of the outputs; default: the file's, or 0 1 2 ...")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--clip", type=float, nargs=2, metavar=("LOW", "HIGH"), help="default: 0 1 for images in [0, 1], else none")
    add("--no-clip", action="store_false", dest="clip", default=None, help="let images leave [0, 1]")
    declare_reading(parser)


def _declare_tolerance(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--tolerance", type=positive_number, default=1e-3, dest="width", metavar="T", help="default: 0.001")


def _radius(text: str) -> float:
    above, is_quotient, below = text.partition("/")
    return distance(above) / (positive_number(below) if is_quotient else 1)


def _opened(flags: argparse.Namespace) -> tuple["Classifier", "Verifier"]:
    from rsb.questions import Classifier, Verifier

    verifier = Verifier(flags.strategy, flags.timeout, flags.max_work, flags.threads, flags.arithmetic)
    options = reading_of(flags), flags.norm, flags.clip, flags.classes, shape_of(flags.shape)
    return Classifier(flags.network, flags.data, None, *options, verifier), verifier


def _run_accuracy(flags: argparse.Namespace) -> int:
    from rsb.questions import accuracy_of

    def work() -> None:
        found = accuracy_of(*_opened(flags), flags.radius, flags.limit, flags.out, flags.overwrite)
        shares = {name: getattr(found, name) for name in ("certified", "unbroken", "clean", "counts")}
        rows = [{name: value for name, value in vars(row).items() if name != "witness"} for row in found.rows]
        print(json.dumps(shares | {"rows": rows}) if flags.json else found, flush=True)
        if failed := [row for row in found.rows if row.status == "error"]:
            raise InputError(f"{len(failed):,} of the rows failed, first row {failed[0].row}: {failed[0].reason}")

    return exit_status("rsb", work, "the same command resumes" if flags.out else "")


def _run_radius(flags: argparse.Namespace) -> None:
    from rsb.questions import radius_of

    found = radius_of(*_opened(flags), flags.row, flags.width)
    text = f"safe radius: {found}{' (misclassified)' * (found.witnessed == 0)}"
    print(json.dumps(_plain(found)) if flags.json else text)


def _run_range(flags: argparse.Namespace) -> None:
    from rsb.questions import output_range

    names = "output", "radius", "norm", "timeout", "max_work", "strategy", "threads", "arithmetic"
    options = {name: getattr(flags, name) for name in names}
    options |= {name: _values(name, getattr(flags, name)) for name in ("lower", "upper", "centre")}
    found = output_range(flags.network, tolerance=flags.width, shape=shape_of(flags.shape), **options)
    print(json.dumps({name: _plain(end) for name, end in vars(found).items()}) if flags.json else found)


def _values(flag: str, words: list[str] | None) -> Any:
    from rsb.instances import checked_numbers, read_npy

    if words and len(words) == 1 and words[0].lower().endswith(".npy"):
        return checked_numbers(read_npy(Path(words[0])), f"{words[0]}: the array")
    try:
        return words and list(map(finite_number, words))
    except argparse.ArgumentTypeError as error:
        raise InputError(f"--{flag} takes an .npy file, or each value {error}") from None


def _plain(bracket: "Bracket") -> dict[str, Any]:
    import numpy as np

    ends = {name: listed(np.array(getattr(bracket, name))) for name in ("proved", "witnessed")}
    witness = bracket.witness and {name: listed(values) for name, values in vars(bracket.witness).items()}
    return vars(bracket) | ends | {"witness": witness}
