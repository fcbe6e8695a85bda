"""A parser for VNN-LIB 1.0.

Declarations and plain bounds make up nearly all of a real file, so runs of them are matched and converted in bulk.
Everything else, and any run with a fault in it, is read token by token.
"""

import math
import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rsb.support import Deadline

from . import limits
from .formula import BOUND_KIND, BOUND_KINDS, MIRRORED, FormulaBuilder, Specification
from .linear import NUMBER, OPERATORS, Linear, Operation, read_constant, read_float
from .products import ProductTable
from .refusal import Refusal, line_at, quoted

_CONNECTIVES = ("and", "or", "not")
_RELATIONS = (*BOUND_KIND, "=")
_SETTINGS = ("set-logic", "set-info", "set-option", "get-info", "get-model", "get-value", "echo")
_QUERY_ENDS = ("check-sat", "exit")

_TOKEN = re.compile(r"""\s*+([()]|[^\s();"|]++|;[^\n]*+|"[^"]*+"|\|[^|]*+\||["|]|\Z)""")
_VARIABLE = re.compile(r"[XY]_(?:0|[1-9][0-9]{0,8})")
_NOT_FINITE = re.compile(r"[-+]?(?:nan|inf|infinity)", re.IGNORECASE)
_COMMENT = re.compile(r";[^\n]*")

_GAP = r"\s*+(?:;[^\n]*+\n\s*+){0,8}"
_DIGITS = r"[0-9]{1,400}+\.?+[0-9]{0,400}+(?:[eE][-+]?+[0-9]{1,3}+|)"
_BOUND = rf"\([<>]=?+\s++X_[0-9]++\s++(?:-?+{_DIGITS}|\(- {_DIGITS}\))\s*+\)"
_RUN = "(?:" + _GAP + "%s){1,2048}"  # short enough to look at the deadline in between
_INPUT_DECLARATIONS = re.compile(_RUN % r"\(declare-const\s++X_(?:0|[1-9][0-9]{0,8}+)\s++Real\s*+\)")
_ASSERTED_BOUNDS = re.compile(_RUN % rf"\(assert\s*+{_BOUND}\s*+\)")
_BARE_BOUNDS = re.compile(_RUN % _BOUND)
_PLAIN_OPERANDS = re.compile(rf"\s++(?:([XY]_[0-9]++)\s++(-?{_DIGITS})|(-?{_DIGITS})\s++([XY]_[0-9]++))\s*+\)")


def parse_version1(text: str, deadline: Deadline) -> Specification:
    parser = _Parser(text, deadline)
    try:
        return parser.parse()
    except Refusal as refusal:
        refusal.line = refusal.line or line_at(text, parser.position)
        raise


@dataclass(slots=True)
class _OpenList:
    head: str
    position: int
    operands: int = 0


class _Parser:
    def __init__(self, text: str, deadline: Deadline) -> None:
        self.position = 0
        self._text = text
        self._deadline = deadline
        self._builder = FormulaBuilder()
        self._table = ProductTable()
        self._variables: dict[str, int] = {}  # numbered as in Linear
        self._integers: list[int] = []
        self._faulty_run_end = 0

    def parse(self) -> Specification:
        ended_by = None
        while True:
            if not ended_by and (self._read_bounds(_ASSERTED_BOUNDS, 4) or self._read_input_declarations()):
                continue
            token = self._next()
            if not token:
                return self._specification()
            if token != "(":
                raise Refusal(f"expected '(' to start a command, found {quoted(token)}")
            token = self._next()
            command = token.lower()
            if command == "assert":
                if ended_by:
                    raise Refusal(f"an assert after '{ended_by}' starts a second query; keep one to a file")
                self._read_assert()
            elif command in ("declare-const", "declare-fun"):
                self._read_declaration(command)
            elif command in _SETTINGS or command in _QUERY_ENDS:
                self._skip_command(command)
                ended_by = command if command in _QUERY_ENDS else ended_by
            else:
                raise Refusal(f"expected a supported command such as 'assert', found {quoted(token)}")

    def _next(self) -> str:
        """The next token that is not a comment; empty at the end of the text."""
        while True:
            self._deadline.check()
            match = _TOKEN.match(self._text, self.position)
            assert match is not None  # every character starts some token
            token = match[1]
            if token:
                self.position = match.end()
            if token[:1] != ";":
                return token

    def _expect(self, expected: str, where: str) -> None:
        token = self._next()
        if token != expected:
            raise Refusal(f"expected '{expected}' {where}, found {quoted(token)}")

    def _match_run(self, pattern: re.Pattern[str]) -> tuple[list[str], int] | None:
        """The words of the run that starts here, and its end."""
        match = pattern.match(self._text, self.position) if self.position >= self._faulty_run_end else None
        if match is None:
            return None
        self._deadline.check()
        run = _COMMENT.sub("", match[0]) if ";" in match[0] else match[0]
        return run.replace("(- ", "-").replace("(", " ").replace(")", " ").split(), match.end()

    def _read_input_declarations(self) -> bool:
        if not (run := self._match_run(_INPUT_DECLARATIONS)):
            return False
        words, end = run
        names = words[1::3]
        declared = {name: int(name[2:]) for name in names}
        too_many = max(len(self._variables) + len(names), max(declared.values()) + 1) > limits.MAX_VARIABLES
        repeated = len(declared) < len(names) or not self._variables.keys().isdisjoint(names)
        if too_many or repeated:
            self._faulty_run_end = end
            return False
        self._variables.update(declared)
        self.position = end
        return True

    def _read_bounds(self, pattern: re.Pattern[str], words_per_bound: int) -> int:
        """Reads a run of bounds, each of which ends in relation, name and number. Returns how many."""
        if not (run := self._match_run(pattern)):
            return 0
        words, end = run
        relations, names, numbers = (words[words_per_bound - back :: words_per_bound] for back in (3, 2, 1))
        values = list(map(float, numbers))
        variables = self._variables
        if not all(map(variables.__contains__, names)) or any(map(math.isinf, values)):
            self._faulty_run_end = end
            return 0
        pairs = zip(names, relations, strict=True)
        self._builder.add_bounds([BOUND_KINDS * variables[name] + BOUND_KIND[kind] for name, kind in pairs], values)
        self.position = end
        return len(values)

    def _read_declaration(self, command: str) -> None:
        token = self._next()
        name = token.upper()
        if not _VARIABLE.fullmatch(name):
            raise Refusal(f"expected a variable named like X_0 or Y_0, found {quoted(token)}")
        if name in self._variables:
            raise Refusal(f"{name} is declared twice")
        index = int(name[2:])
        if max(index, len(self._variables)) >= limits.MAX_VARIABLES:
            raise Refusal(f"{name} is past the limit of {limits.MAX_VARIABLES:,} variables")
        if command == "declare-fun":
            self._expect("(", f"after {name}")
            self._expect(")", f"as {name} may take no arguments")
        sort = self._next()
        is_input = name[0] == "X"
        if is_input and sort.lower() == "int":
            self._integers.append(index)
        elif sort.lower() != "real":
            raise Refusal(f"{name} must be {'Real or Int' if is_input else 'Real'}, found {quoted(sort)}")
        self._expect(")", f"after the sort of {name}")
        self._variables[name] = index if is_input else ~index

    def _skip_command(self, command: str) -> None:
        start, depth = self.position, 1
        while depth:
            token = self._next()
            # A lost parenthesis or quote here must not swallow the asserts that follow.
            if not token or token.lower() == "assert" or "(assert" in token.lower():
                raise Refusal(f"'({command}' is never closed", line_at(self._text, start))
            depth += (token == "(") - (token == ")")

    def _read_assert(self) -> None:
        builder = self._builder
        stack = [_OpenList("assert", self.position)]
        while stack:
            innermost = stack[-1]
            if innermost.head == "and" and not builder.negated:
                while count := self._read_bounds(_BARE_BOUNDS, 3):
                    innermost.operands += count
            token = self._next()
            if token == ")":
                if not innermost.operands:
                    raise Refusal(f"'{innermost.head}' is empty")
                stack.pop()
                if stack:
                    builder.close()
                continue
            head = self._next() if token == "(" else token
            keyword = head.lower()
            if not head or keyword == "assert":
                raise Refusal(f"'({innermost.head}' is never closed", line_at(self._text, innermost.position))
            innermost.operands += 1
            if innermost.operands > 1 and innermost.head in ("assert", "not"):
                raise Refusal(f"'{innermost.head}' takes one formula, found a second at {quoted(head)}")
            if token != "(":
                if keyword not in ("true", "false"):
                    raise Refusal(f"expected a formula in parentheses, found {quoted(token)}")
                builder.add_truth(keyword == "true")
            elif keyword in _RELATIONS:
                self._read_comparison(keyword, len(stack))
            elif keyword in _CONNECTIVES:
                _check_nesting(len(stack))
                stack.append(_OpenList(keyword, self.position))
                builder.open(keyword)
            else:
                raise Refusal(f"{quoted(head)} is not supported in a formula; use and, or, not, <=, <, >=, > or =")

    def _read_comparison(self, relation: str, depth: int) -> None:
        builder = self._builder
        if relation != "=" and (plain := _PLAIN_OPERANDS.match(self._text, self.position)):
            self.position = plain.end()
            variable, value = self._variable(plain[1] or plain[4]), read_float(plain[2] or plain[3])
            builder.compare_variable(variable, relation if plain[1] else MIRRORED[relation], value)
            return
        terms = self._read_terms(depth)
        if len(terms) < 2:
            raise Refusal(f"'{relation}' has too few operands")
        if len(terms) == 2:
            builder.compare(terms[0], relation, terms[1])
            return
        builder.open("and")
        for left, right in pairwise(terms):
            self._deadline.check()
            builder.compare(left, relation, right)
        builder.close()

    def _read_terms(self, depth: int) -> list[Linear]:
        """The operands of a comparison, up to its closing parenthesis."""
        terms: list[Linear] = []
        stack: list[Operation] = []
        operands = 0
        while True:
            token = self._next()
            if token == "(":
                operator = self._next()
                if operator not in OPERATORS:
                    raise Refusal(f"{quoted(operator)} is not supported in a term; use +, -, * or /")
                stack.append(Operation(operator, self._table.multiply))
                _check_nesting(depth + len(stack))
                continue
            if token == ")":
                if not stack:
                    return terms
                term = (operation := stack.pop()).result()
                term = self._table.magnitude(term) if operation.operator == "abs" else term
            else:
                operands += 1
                if operands > limits.MAX_OPERANDS:
                    raise Refusal(f"a comparison has more than {limits.MAX_OPERANDS:,} operands")
                term = read_constant(token) if NUMBER.fullmatch(token) else Linear({self._variable(token): 1})
            if stack:
                stack[-1].take(term)
            else:
                terms.append(term)

    def _variable(self, token: str) -> int:
        name = token.upper()
        if name in self._variables:
            return self._variables[name]
        if _VARIABLE.fullmatch(name):
            raise Refusal(f"{name} is not declared")
        if _NOT_FINITE.fullmatch(token):
            raise Refusal(f"the number {quoted(token)} is not finite")
        raise Refusal(f"expected a number or a variable, found {quoted(token)}")

    def _specification(self) -> Specification:
        inputs = {variable for variable in self._variables.values() if variable >= 0}
        outputs = {~variable for variable in self._variables.values() if variable < 0}
        for letter, role, indices in (("X", "input", inputs), ("Y", "output", outputs)):
            if not indices:
                raise Refusal(f"no {role} is declared; expected (declare-const {letter}_0 Real)")
            if max(indices) >= len(indices):
                missing = next(index for index in range(len(indices)) if index not in indices)
                last = f"{letter}_{max(indices)}"
                raise Refusal(f"{last} is declared but {letter}_{missing} is not", self._declaration_line(last))
        integer = np.zeros(len(inputs), dtype=bool)
        integer[self._integers] = True
        return Specification(
            self._builder.formula, integer, len(outputs), self._input_declaration, self._table.products
        )

    def _input_declaration(self, index: int) -> tuple[str, int]:
        return f"X_{index}", self._declaration_line(f"X_{index}")

    def _declaration_line(self, name: str) -> int:
        match = re.search(rf"(?im)^[^;\n]*?declare-(?:const|fun){_GAP}{name}\b", self._text)
        return line_at(self._text, match.end() if match else 0)


def _check_nesting(depth: int) -> None:
    if depth > limits.MAX_NESTING:
        raise Refusal(f"parentheses nest more than {limits.MAX_NESTING:,} deep")
