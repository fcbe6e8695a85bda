"""What kernels are written with: vectors, sparse blocks, structs, the compiler and the work meter."""

from . import blocks
from .balls import Confined, in_a_cone, in_lanes, least_in_ball, move_into_ball, one_function, point_in_ball
from .blocks import Blocks, add_row, add_rows, charge_rows, clear, copy, densify
from .heap import Shared, Workspace, allocate, borrow, fetch_add, new, release, retain, swap, workspace
from .jit import call_at, inlined, kernel, linked, routine
from .lanes import (
    WIDTH,
    Lanes,
    Pointer,
    aligned_zeros,
    bits,
    floor,
    load,
    lowest_bit,
    maximum,
    minimum,
    narrowed,
    padded,
    pointer,
    power_of_two,
    recast,
    splat,
    sqrt,
    store,
    total,
    where,
    widen,
    with_lane,
)
from .linking import Service, Table, stack_memory
from .structs import (
    Doubles,
    Floats,
    Indices,
    Like,
    Row,
    Struct,
    Within,
    Words,
    address_of,
    on_stack,
    place_of,
    struct_at,
)
from .work import (
    BLOCK,
    CURVE,
    CUT,
    EXACT_BLOCK,
    EXACT_CURVE,
    FAR_BLOCK,
    FAR_EXACT_BLOCK,
    LOOKAHEAD,
    METER,
    NOTES,
    PRICES,
    PRODUCT,
    ROW,
    STEP,
    STREAM,
    TIGHTENED,
    VECTOR,
    WORK,
    charge,
    lookaheads_done,
    spend,
    work_done,
)
