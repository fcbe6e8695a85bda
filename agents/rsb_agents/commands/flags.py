"""Flags that several commands share."""

import argparse
from typing import get_args

from rsb.formats import Arithmetic


def declare_arithmetic(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--arithmetic",
        choices=get_args(Arithmetic),
        help="rounded speaks of a network as it runs; default: exact for built-in suites, and rounded for your own",
    )
