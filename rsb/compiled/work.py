"""The work meter. Kernels count what they do, and each kind of step has a fixed price in multiply-adds.

The prices come from `benchmarks/work.py --fit`. To change one is to change the verifier's version.
"""

import threading

import numpy as np

from .jit import inlined
from .lanes import WIDTH, Pointer, aligned_zeros

WORK, LOOKAHEAD = 0, 1  # the sum of all prices; and children that a strategy bounded or estimated in order to choose
BLOCK, FAR_BLOCK = 2, 3  # sixteen float32 weights, of a matrix that fits the processor's cache or does not
EXACT_BLOCK, FAR_EXACT_BLOCK = 4, 5  # the same in float64
ROW = 6  # finding a row's blocks
STREAM = 7  # one plain operation on a vector
VECTOR = 8  # fitting, relaxing or scoring a vector of neurons
CURVE = 9  # one evaluation of a curve such as the sigmoid, on a float32 vector
EXACT_CURVE = 10  # the same on one float64 number
PRODUCT = 11  # a weight times a vector, in a dense product that keeps its sums in registers
STEP = 12  # one subproblem of the loop: its memory, its history and its place in the queue

TIGHTENED, CUT = 13, 14  # ends that were narrowed, and cuts that were added; they have no price of their own
NOTES = 15  # no count: the address at which this thread notes the steps of a certificate, or zero

PRICES = (0, 0, WIDTH, 25, 35, 68, 113, 21, 197, 168, 140, 10, 4_000, 0, 0)


class _Meter(threading.local):
    def __init__(self) -> None:
        self.counts = aligned_zeros(WIDTH, np.int64)
        self.readings = self.counts.data  # gives plain integers, faster than the array does


METER = _Meter()


@inlined
def charge(meter: Pointer, kind: int, count: int) -> None:
    meter[WORK] += PRICES[kind] * count
    meter[kind] += count


def spend(kind: int, count: int) -> None:
    """`charge` for the kernels of a library, such as numpy, on this thread's meter. Python itself is free."""
    readings = METER.readings
    readings[WORK] += PRICES[kind] * count
    readings[kind] += count


def work_done() -> int:
    """By this thread so far. Only differences mean anything."""
    return METER.readings[WORK]


def lookaheads_done() -> int:
    return METER.readings[LOOKAHEAD]
