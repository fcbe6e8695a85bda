"""Behaviour trees for Python programs."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Literal

from rsb.formats import Arithmetic, checked_arithmetic
from rsb.support import InputError, describe

from .export import program_of
from .language import read_tree
from .model import Model
from .results import Result, Trace, results_from, trace_from
from .runtime import Fault, play


class Tree:
    """A behaviour tree with its surroundings and its specifications, as `load_tree` gives it. It never changes."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __repr__(self) -> str:
        return f"<Tree from {str(self._model.path)!r}>"

    def run(self, ticks: int = 10, *, seed: int = 0) -> Trace:
        """Tick the tree from its start, as `rsb tree run` does.

        Args:
            ticks: How many ticks to make.
            seed: Decides the choices that the model leaves open.

        Raises:
            InputError: For an argument that cannot be used, and if a tick fails.
        """
        for name, value in ("ticks", ticks), ("seed", seed):
            if not (isinstance(value, Integral) and value >= 0):
                raise InputError(f"{name} must be a whole number of at least 0, not {value!r}")
        try:
            return trace_from({"ticks": list(play(program_of(self._model), int(ticks), int(seed)))})
        except Fault as fault:
            raise InputError(f"{self._model.path}, {fault}") from None

    def verify(
        self,
        *,
        timeout: float | None = None,
        method: Literal["auto", "states", "contracts"] = "auto",
        arithmetic: Arithmetic = "rounded",
    ) -> list[Result]:
        """Decide each specification, as `rsb tree verify` does. The results are in the file's order.

        Args:
            timeout: The limit in seconds for all of them together. What is then open is `unknown`.
            method: `states` lists the reachable states, `contracts` covers them with boxes, and `auto` chooses.
            arithmetic: With `rounded`, `holds` is true of the networks as they run. With `exact`, contracts speak of
                real numbers, and leave no room for rounding, overflow or integers that wrap.

        Raises:
            InputError: For an argument or a specification that cannot be used.
        """
        from .checking import verify_model  # running should not wait for the verifier

        if not (timeout is None or (isinstance(timeout, Real) and 0 < timeout < math.inf)):
            raise InputError(f"timeout must be a finite number of seconds above 0, not {timeout!r}")
        if method not in ("auto", "states", "contracts"):
            raise InputError(f"method must be auto, states or contracts, not {method!r}")
        return results_from(self._model, verify_model(self._model, method, timeout, checked_arithmetic(arithmetic)))

    def draw(self, shown: Trace | Result | Sequence[Result] = ()) -> str:
        """The text of an HTML page that draws the tree. It needs no other file, and is all ASCII.

        Args:
            shown: A run, or results with their counterexamples, to step through on the tree.

        Raises:
            InputError: If `shown` is something else, or does not fit this tree.
        """
        from .drawing import page_text

        if isinstance(shown, Result):
            shown = [shown]
        are_results = isinstance(shown, Sequence) and all(isinstance(one, Result) for one in shown)
        if not (are_results or isinstance(shown, Trace)):
            raise InputError(f"draw takes what run or verify gave, not {shown!r:.60}")
        return page_text(self._model, shown)


def load_tree(
    path: str | Path,
    *,
    networks: str | Path | None = None,
    constants: Mapping[str, bool | int | float | str] | None = None,
) -> Tree:
    """Read a `.tree` file and its networks.

    Args:
        path: The file.
        networks: The folder where the networks' paths start. The default is the file's own.
        constants: Other values for some of the file's constants. A string is a word, without its quotes.

    Raises:
        InputError: For a file or an argument that cannot be used.
    """
    if not (constants is None or isinstance(constants, Mapping)):
        raise InputError(f"constants must map names to values, not {constants!r:.60}")
    written = {name: _as_written(name, value) for name, value in (constants or {}).items()}
    folder = None if networks is None else _path("networks", networks)
    try:
        return Tree(read_tree(_path("path", path), folder, written))
    except OSError as error:
        raise InputError(describe(error)) from None


def _path(name: str, value: object) -> Path:
    if not isinstance(value, str | PathLike):
        raise InputError(f"{name} must be a string or a Path, not {value!r:.60}")
    return Path(value)


def _as_written(name: str, value: object) -> str:
    if isinstance(value, str) and not {"'", '"'} <= set(value):
        return f'"{value}"' if "'" in value else f"'{value}'"
    if isinstance(value, Integral) or (isinstance(value, Real) and math.isfinite(value)):
        return str(value if isinstance(value, Integral) else float(value))
    raise InputError(f"the constant {name} must be a truth value, a finite number or a word, not {value!r:.60}")
