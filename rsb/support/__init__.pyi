from .deadline import NEVER, Deadline, OutOfTime, off_the_clock
from .errors import InputError
from .files import append_to_file, replace_file, writing
from .flags import Parser, describe, exit_status, finite_number, fraction, one_line, positive_number, whole_number
from .lock import locked
from .plugins import blamed_on, code_of, files_of, is_plugin, load_function, load_plugin, source_of
from .progress import progress_bar
from .tables import csv_lines, csv_records

__all__ = [
    "NEVER",
    "Deadline",
    "InputError",
    "OutOfTime",
    "Parser",
    "append_to_file",
    "blamed_on",
    "code_of",
    "csv_lines",
    "csv_records",
    "describe",
    "exit_status",
    "files_of",
    "finite_number",
    "fraction",
    "is_plugin",
    "load_function",
    "load_plugin",
    "locked",
    "off_the_clock",
    "one_line",
    "positive_number",
    "progress_bar",
    "replace_file",
    "source_of",
    "whole_number",
    "writing",
]
