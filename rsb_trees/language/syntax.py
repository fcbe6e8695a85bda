"""Parsing, and errors that know their line."""

from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from rsb.support import InputError

FILE_BYTES = 1 << 21
NESTING = 60
NO_HYPERSAFETY = "hypersafety is not supported, so a variable cannot name a trace"

Syntax = Any  # a lark Tree or Token; the grammar says which


class Mistake(Exception):
    def __init__(self, place: Syntax, cause: str) -> None:
        super().__init__(f"line {line_of(place)}: {cause}")


def line_of(place: Syntax) -> int:
    if isinstance(place, int):
        return place
    return (place.line or 1) if isinstance(place, Token) else getattr(place.meta, "line", 1)


def word(syntax: Syntax) -> str:
    """Of a rule that is one keyword."""
    return str(syntax.children[0])


def bare_word(syntax: Syntax) -> str | None:
    """Of an expression that is one name or one quoted word."""
    if syntax.data == "name" and not any(syntax.children[1:]):
        return word(syntax)
    return word(syntax)[1:-1] if syntax.data == "string" else None


def parse(text: str, start: str = "start") -> Syntax:
    try:
        tree = _parser().parse(text, start)
    except UnexpectedCharacters as error:
        is_comment = text.startswith("#{", error.pos_in_stream)
        raise Mistake(error.line, "this comment never ends" if is_comment else f"unexpected {error.char!r}") from None
    except UnexpectedToken as error:
        if error.token in ("monitor", "monitor_statement"):
            raise Mistake(error.token, "monitors are not supported") from None
        found = "the end of the file" if error.token.type == "$END" else f"{str(error.token)!r:.60}"
        terminals = map(_shown, error.accepts or error.expected)
        wanted = sorted(shown for shown in terminals if not shown.startswith(("'end_", "'trace'")))
        raise Mistake(error.token, f"found {found}, but expected {' or '.join(wanted)}") from None
    level: list[Tree[Token]] = [tree]
    for _ in range(NESTING):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise Mistake(level[0], f"nested more than {NESTING} deep")
    for place in tree.find_data("trace"):
        raise Mistake(place, NO_HYPERSAFETY)
    return tree


def read_text(path: Path) -> str:
    if path.stat().st_size > FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {FILE_BYTES >> 20} MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not text in UTF-8") from None


def _shown(terminal: str) -> str:
    named = {"NAME": "a name", "NUMBER": "a number", "STRING": "a quoted word", "$END": "the end of the file"}
    return named.get(terminal) or repr(_parser().get_terminal(terminal).pattern.value)


@cache
def _parser() -> Lark:
    grammar = str(Path(__file__).with_name("grammar.lark"))
    return Lark.open(grammar, parser="lalr", start=["start", "expression"], propagate_positions=True)
