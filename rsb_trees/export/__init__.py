"""A model as a Python program and as SMV."""

from .python import program_of, program_text
from .smv import smv_text
from .starts import check_starts
