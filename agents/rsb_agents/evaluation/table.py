"""The comparison as text."""

import math
import re
from collections.abc import Sequence

from rsb.support import one_line

from .summary import Line

MARK = "†"
MEANING_OF_THE_MARK = (
    f"A figure marked {MARK} may leave out arithmetic in the method's own code, which cannot be counted."
)
_NAME_COLUMNS = 2
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$!]")
_LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {MARK: r"\dag{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}  # a line break would read the last two
)


def cells(lines: Sequence[Line], baseline: str) -> list[list[str]]:
    """The header, then a row for each line."""
    baseline = one_line(baseline)
    header = ["suite", "method", "solved", "seconds", "subproblems", "lookaheads"]
    header += [f"{cost} / {baseline}" for cost in ("subproblems", "time", "search time")]
    header += ["search work", f"search work / {baseline}", f"whole work / {baseline}", "arithmetic"]
    return [header] + [
        [
            one_line(line.suite),
            one_line(line.method),
            f"{round(line.solved, 1):g}/{line.instances}",
            f"{line.seconds:.1f}",
            f"{line.subproblems:,.0f}",
            f"{line.lookaheads:,.0f}",
            str(line.subproblem_ratio),
            str(line.time_ratio),
            str(line.search_ratio),
            "-" if math.isnan(line.work) else f"{line.work:.3g}{MARK * (not line.is_metered)}",
            str(line.work_ratio),
            str(line.whole_work_ratio),
            line.arithmetic,
        ]
        for line in lines
    ]


def as_plain_text(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < _NAME_COLUMNS else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in table
    )


def as_markdown(table: list[list[str]]) -> str:
    header, *rows = ([_MARKDOWN_SIGNS.sub(r"\\\g<0>", cell) for cell in row] for row in table)
    rule = ["---" if place < _NAME_COLUMNS else "---:" for place in range(len(header))]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def as_latex(table: list[list[str]]) -> str:
    """A bare `tabular`, which needs no package."""
    header, *rows = (" & ".join(cell.translate(_LATEX_SIGNS) for cell in row) + r" \\" for row in table)
    columns = "l" * _NAME_COLUMNS + "r" * (len(table[0]) - _NAME_COLUMNS)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def legend(max_subproblems: int | None, max_work: float | None = None) -> str:
    lines = [
        "Sums and geometric mean ratios (95% intervals) cover the instances that some method solved.",
        "Subproblem ratios cover only what both methods solved; --max-subproblems compares them fairly."
        if max_subproblems is None
        else f"An unsolved run is charged the cap of {max_subproblems:,} subproblems.",
        "Work ratios cover only what both methods solved; --max-work compares them fairly."
        if max_work is None
        else f"An unsolved run is charged the cap of {max_work:g} on the work of its search.",
        MEANING_OF_THE_MARK,
    ]
    if max_subproblems is not None or max_work is not None:
        lines.append("Under a cap, time ratios cover only what both methods solved.")
    return "\n".join(lines)
