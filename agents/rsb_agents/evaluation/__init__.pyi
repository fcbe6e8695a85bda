from . import plan, report, results, running, summary, table
from .agents import as_rule, methods_of
from .api import Evaluation, evaluate
from .benchmark import PROTOCOLS, Entry, Estimate, Leaderboard, profiles, protocol_named, score_methods
from .plan import Method, Plan, named_methods, named_suites, suite_named
from .plots import cactus
from .ratios import Ratio
from .report import REPORT_FILE, drawn, write_report
from .results import RESULTS_FILE, Row, discard_results, read_rows, write_rows
from .running import run_plan
from .summary import ALL_SUITES, BASELINE, Costs, Line, summarise
from .table import as_markdown, as_plain_text, cells

__all__ = [
    "ALL_SUITES",
    "BASELINE",
    "PROTOCOLS",
    "REPORT_FILE",
    "RESULTS_FILE",
    "Costs",
    "Entry",
    "Estimate",
    "Evaluation",
    "Leaderboard",
    "Line",
    "Method",
    "Plan",
    "Ratio",
    "Row",
    "as_markdown",
    "as_plain_text",
    "as_rule",
    "cactus",
    "cells",
    "discard_results",
    "drawn",
    "evaluate",
    "methods_of",
    "named_methods",
    "named_suites",
    "plan",
    "profiles",
    "protocol_named",
    "read_rows",
    "report",
    "results",
    "run_plan",
    "running",
    "score_methods",
    "suite_named",
    "summarise",
    "summary",
    "table",
    "write_report",
    "write_rows",
]
