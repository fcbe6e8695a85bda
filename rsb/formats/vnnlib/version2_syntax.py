"""Gets VNN-LIB 2.0 syntax trees from the `vnnlib` package.

Its parser cannot be interrupted, so it is given the declarations with one batch of asserts at a time.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import vnnlib

from rsb.support import Deadline

from . import limits
from .refusal import Refusal, line_at, quoted

_BATCH_CHARACTERS = 250_000
_LANDMARK = re.compile(r';[^\n]*|"[^"\n]*"|\(\s*assert\b')
_COMMENT = re.compile(r'("[^"\n]*")|;[^\n]*')
_FOREIGN_CHARACTER = re.compile(r"[^\t\n\f -~]")
_CAPITAL_REAL = re.compile(r"\bReal(?=\s*\[)")
_SYNTAX_ERROR = re.compile(r"at line (\d+), column \d+: '(.*)'", re.DOTALL)


def syntax_trees(text: str, deadline: Deadline) -> Iterator[tuple[Any, str, int]]:
    """Each batch's `vnnlib.Query`, the declarations, and what to add to a line of its asserts for the file's line."""
    starts = _assert_starts(text, deadline)
    start = next(starts)
    header = _checked(text[:start], 1)
    header_lines = header.count("\n")
    if start == len(text):
        raise Refusal("there is no assert, so the inputs have no bounds", line_at(header, len(header.rstrip())))
    skipped_lines = 0
    for end in starts:
        if end - start < max(_BATCH_CHARACTERS, len(header)) and end < len(text):
            continue
        batch = _checked(text[start:end], header_lines + skipped_lines + 1)
        yield _parsed(header, batch, skipped_lines), header, skipped_lines
        skipped_lines += batch.count("\n")
        start = end


def _assert_starts(text: str, deadline: Deadline) -> Iterator[int]:
    """Where each assert starts, and then the end of the text."""
    previous = 0
    for landmark in _LANDMARK.finditer(text):
        deadline.check()
        if landmark[0][0] == "(":
            _check_length(text, previous, landmark.start())
            previous = landmark.start()
            yield previous
    _check_length(text, previous, len(text))
    yield len(text)


def _check_length(text: str, start: int, end: int) -> None:
    if end - start > limits.MAX_VERSION2_COMMAND:
        cause = f"a VNN-LIB 2.0 command is longer than {limits.MAX_VERSION2_COMMAND:,} characters"
        raise Refusal(cause, line_at(text, start))


def _checked(text: str, first_line: int) -> str:
    """The text without comments. The package ignores all that follows a NUL, and recurses on nested lists."""
    text = _COMMENT.sub(r"\1", text) if ";" in text else text
    if foreign := _FOREIGN_CHARACTER.search(text):
        raise Refusal(f"unexpected character {quoted(foreign[0])}", first_line - 1 + line_at(text, foreign.start()))
    characters = np.frombuffer(text.encode(), dtype=np.uint8)
    steps = (characters == ord("(")).astype(np.int32) - (characters == ord(")"))
    too_deep = np.cumsum(steps, dtype=np.int32) > limits.MAX_NESTING + 1  # the assert itself does not count
    if too_deep.any():
        line = first_line - 1 + line_at(text, int(too_deep.argmax()))
        raise Refusal(f"parentheses nest more than {limits.MAX_NESTING:,} deep", line)
    return text


def _parsed(header: str, batch: str, skipped_lines: int) -> Any:
    # The package lets `Real` pass as a type that it does not know, but not after a constant in a comparison.
    if (lowered := _CAPITAL_REAL.sub("real", header)) != header:
        with suppress(vnnlib.VNNLibException, IndexError, ValueError):
            return vnnlib.parse_query_string(header + batch)
    try:
        return vnnlib.parse_query_string(lowered + batch)
    except vnnlib.VNNLibException as error:
        cause, line = _explained(str(error))
        raise Refusal(cause, line + skipped_lines if line > header.count("\n") else line) from None
    except (IndexError, ValueError):  # how C++ reports a failed number conversion
        raise Refusal("a number is too large or too small for the VNN-LIB 2.0 parser") from None


def _explained(report: str) -> tuple[str, int]:
    """One line of cause from the package's report, and the line that it names (0 if none)."""
    if syntax := _SYNTAX_ERROR.search(report):
        cause = f"VNN-LIB 2.0 syntax error at {quoted(syntax[2]) if syntax[2] else 'the end of a command'}"
        if re.fullmatch(r"[eE][0-9]*", syntax[2]):
            cause += "; write numbers without an exponent"
        elif syntax[2] == "(declare-network":
            cause += "; the file must start with (vnnlib-version <2.0>), and declare networks before asserts"
        return cause, int(syntax[1])
    try:
        first = json.loads(report)["errors"][0]
        cause, line = f"{first['message']}: {first['offendingSymbol']}. {first['hint']}", first.get("line", 0)
    except (ValueError, LookupError):
        cause, line = report, 0
    return " ".join(cause.split())[:300], max(line, 0)
