"""Sharing rows among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rsb.certificates import for_a_thread
from rsb.compiled import METER


def share_out(work: Callable[[np.ndarray], None], rows: np.ndarray, threads: int) -> None:
    """Call `work` on a share of the rows in each thread, and charge it all to this one."""

    def counted(share: np.ndarray) -> np.ndarray:
        before = METER.counts.copy()
        with noting():
            work(share)
        return METER.counts - before

    if threads == 1:
        work(rows)
    else:
        noting = for_a_thread()
        with ThreadPoolExecutor(threads) as pool:
            METER.counts += sum(pool.map(counted, [rows[first::threads] for first in range(threads)]))
