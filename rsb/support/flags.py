"""Checked values for command-line flags, and a parser whose complaints take one line."""

import argparse
import math
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from .errors import InputError


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # a flag added later would break an abbreviation
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf$)")  # argparse takes -1e-3 for a flag

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {one_line(message)}\n")


def one_line(message: object) -> str:
    """Text from users' files may hold line breaks and terminal escapes."""
    return "".join(letter if letter.isprintable() else "?" for letter in " ".join(str(message).split()))


def describe(error: Exception) -> str:
    """One line for a user. Only a fault of ours needs the name of its type."""
    if isinstance(error, OSError) and error.filename:
        return one_line(f"{error.filename}: {error.strerror}")
    return one_line(error if isinstance(error, InputError) else f"{type(error).__name__}: {error}")


def exit_status(program: str, work: Callable[[], int | None], how_to_go_on: str = "") -> int:
    """Do a command's work, and turn an error or Ctrl-C into one line."""
    try:
        return work() or 0
    except Exception as error:
        print(f"{program}: {describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{program}: interrupted{how_to_go_on and f'; {how_to_go_on}'}", file=sys.stderr)
        return 130


def whole_number(least: int, most: float = math.inf) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
            raise argparse.ArgumentTypeError(f"must be a whole number {span}, not {text!r}")
        return int(text)

    return parse


def _real_number(wanted: str, accepts: Callable[[float], bool]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and accepts(value)):
            raise argparse.ArgumentTypeError(f"must be {wanted}, not {text!r}")
        return value

    return parse


finite_number = _real_number("a finite number", lambda value: True)
positive_number = _real_number("a finite number above 0", lambda value: value > 0)
fraction = _real_number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
