"""What an evaluation leaves for publishing: one HTML page, tables and plots."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from matplotlib import rc_context
from matplotlib.figure import Figure

from rsb.support import replace_file

from . import plots, table
from .plan import Plan
from .results import Row, read_plan
from .summary import Line, summarise

REPORT_FILE = "report.html"
_DRAWING: Any = {"svg.fonttype": "none", "pdf.fonttype": 42, "text.usetex": False}  # publishers refuse Type 3 fonts


def report_on(plan: Plan, rows: Sequence[Row], baseline: str, folder: Path) -> list[Line]:
    """Writes the report of a plan that has run, and returns the lines of its table."""
    lines = summarise(rows, plan.max_subproblems, baseline=baseline, max_work=plan.max_work)
    write_report(folder, rows, table.cells(lines, baseline), baseline)
    return lines


def write_report(folder: Path, rows: Sequence[Row], cells: list[list[str]], baseline: str) -> None:
    plan, pictures = read_plan(folder), {}
    cap = plan["max_subproblems"]
    replace_file(folder / "table.md", table.as_markdown(cells))
    replace_file(folder / "table.tex", table.as_latex(cells))
    for name, draw in ("cactus", lambda: plots.cactus(rows)), ("scatter", lambda: plots.scatter(rows, baseline, cap)):
        for_print, for_page = drawn(draw, "pdf", "svg")
        replace_file(folder / f"{name}.pdf", for_print)
        pictures[name] = base64.b64encode(for_page).decode()
    template = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True).get_template(REPORT_FILE)
    legend = table.legend(cap, plan["max_work"])
    page = template.render(cells=cells, legend=legend, baseline=baseline, rows=rows, plan=plan, **pictures)
    replace_file(folder / REPORT_FILE, page)


def drawn(draw: Callable[[], Figure], *kinds: str) -> list[bytes]:
    contents = [io.BytesIO() for _ in kinds]
    with rc_context(_DRAWING), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # of a name in a script that matplotlib's font lacks
        figure = draw()
        for content, kind in zip(contents, kinds, strict=True):
            figure.savefig(content, format=kind)
    return [content.getvalue() for content in contents]
