from . import plan, report, results, running, summary, table
from .plan import Plan, named_methods, named_suites
from .plots import cactus
from .ratios import Ratio
from .report import REPORT_FILE, write_report
from .results import RESULTS_FILE, Row, discard_results, read_rows, write_rows
from .running import run_plan
from .summary import BASELINE, Line, summarise
from .table import as_markdown, as_plain_text, cells

__all__ = [
    "BASELINE",
    "REPORT_FILE",
    "RESULTS_FILE",
    "Line",
    "Plan",
    "Ratio",
    "Row",
    "as_markdown",
    "as_plain_text",
    "cactus",
    "cells",
    "discard_results",
    "run_plan",
    "named_methods",
    "named_suites",
    "plan",
    "read_rows",
    "report",
    "results",
    "running",
    "summarise",
    "summary",
    "table",
    "write_report",
    "write_rows",
]
