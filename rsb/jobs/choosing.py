"""Running jobs in local processes or on a Ray cluster."""

import argparse
import os
from contextlib import AbstractContextManager, closing

from rsb.support import whole_number

from .base import Workers


def cores() -> int:
    """That this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def declare_workers(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--workers",
        type=whole_number(1, 1024),
        default=cores(),
        metavar="N",
        help="processes; default: one for each core",
    )
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster, whose nodes must see the same files")


def open_workers(processes: int, ray_address: str | None = None) -> AbstractContextManager[Workers]:
    from .cluster import Cluster  # `rsb verify` should not wait for multiprocessing
    from .local import Processes

    return closing(Cluster(ray_address) if ray_address else Processes(processes))
