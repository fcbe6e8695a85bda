"""Structs, which Python and compiled code share, and the memory that compiled code allocates."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, NamedTuple

import numpy as np
import pytest

from rsb.compiled import (
    Doubles,
    Floats,
    Like,
    Pointer,
    Row,
    Shared,
    Struct,
    Within,
    Workspace,
    address_of,
    allocate,
    borrow,
    fetch_add,
    kernel,
    new,
    on_stack,
    place_of,
    release,
    retain,
    swap,
    workspace,
)


class Pair(NamedTuple):
    count: int
    table: np.ndarray


class Inner(Struct):
    flag: bool
    row: Annotated[Pointer, Row(float, 3)]


class Outer(Shared):
    flag: bool
    whole: int
    real: float
    floats: Floats
    doubles: Doubles
    pair: Annotated[Pair, Like(Pair(0, np.zeros((0, 0), np.int32)))]
    apart: Inner
    within: Annotated[Inner, Within]


def filled():
    pair, apart = Pair(7, np.arange(6, dtype=np.int32).reshape(2, 3)), Inner(flag=True, row=(1, 2, 3))
    return Outer(whole=-(2**40), real=0.1, floats=np.ones(2, np.float32), pair=pair, apart=apart)


@kernel
def exchange(outer: Outer) -> tuple[int, float, int, int]:
    read = outer.whole, outer.real, outer.pair.count + outer.pair.table[1, 2], len(outer.doubles)
    outer.flag, outer.whole, outer.real = True, swap(place_of(outer, "whole"), 0) + 1, 3
    outer.floats[1] = 5
    outer.within = outer.apart
    outer.apart.row[2] = on_stack(Inner).row[2]
    outer.doubles = allocate(outer, 1000, np.float64)
    for place in range(1000):
        outer.doubles[place] = place
    outer.pair = Pair(8, allocate(outer, (3, 5), np.int32))
    outer.pair.table[2, 1] = 9
    return read


@kernel
def count_references(outer: Outer, times: int) -> tuple[int, int]:
    made = retain(new(Outer))
    counts = made.references, made.whole + len(made.floats) + address_of(made.apart)
    release(made)
    release(made)
    for _ in range(times):
        fetch_add(place_of(retain(outer), "whole"), 1)
        release(outer)
    return counts


@kernel
def borrow_ever_more(space: Workspace, rounds: int) -> bool:
    first, is_whole = borrow(space, (3, 5), np.int64), True
    first[2, 4] = -1
    for size in range(rounds):
        later = borrow(space, 1 << size, np.int8)
        is_whole &= later.ctypes.data % 64 == 0
        for place in range(len(later)):
            later[place] = 0
    return is_whole and first[2, 4] == -1


@kernel
def allocate_too_much(outer: Outer) -> None:
    outer.floats = allocate(outer, 1 << 59, np.float32)


def test_each_side_reads_what_the_other_wrote():
    floats = (outer := filled()).floats
    assert exchange(outer) == (-(2**40), 0.1, 12, 0)
    assert (outer.flag, outer.whole, outer.real) == (True, 1 - 2**40, 3)
    assert (outer.floats is floats, floats.tolist()) == (True, [1, 5])
    assert (outer.within.flag, outer.within.row[:], outer.apart.row[:]) == (True, [1, 2, 3], [1, 2, 0])
    assert (outer.pair.count, outer.pair.table.shape, outer.pair.table[2, 1]) == (8, (3, 5), 9)
    assert outer.doubles.ctypes.data % 64 == 0


def test_a_struct_keeps_what_python_put_into_it_and_a_view_keeps_its_struct():
    exchange(outer := filled())
    doubles, watched = outer.doubles, [weakref.ref(one) for one in (outer, outer.floats, outer.apart)]
    del outer
    gc.collect()
    assert all(one() is not None for one in watched)
    assert doubles.tolist() == list(range(1000))
    del doubles
    assert all(one() is None for one in watched)


def test_a_changed_copy_leaves_the_original_alone():
    twin = (outer := filled()).changed(whole=1, floats=np.zeros(4, np.float32))
    assert (outer.whole, len(outer.floats), twin.whole, len(twin.floats)) == (-(2**40), 2, 1, 4)
    assert twin.pair is outer.pair


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("floats", np.zeros(2)),
        ("floats", np.zeros((2, 2), np.float32)),
        ("floats", np.zeros(4, np.float32)[::2]),
        ("pair", Pair(0, np.zeros((1, 1)))),
        ("pair", (0,)),
    ],
)
def test_a_field_refuses_what_compiled_code_would_misread(name, value):
    with pytest.raises(TypeError, match=name):
        Outer(**{name: value})


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_no_copy_is_made_that_would_free_the_same_memory(duplicate):
    with pytest.raises(TypeError, match="holds addresses"):
        duplicate(filled())


def test_references_are_counted_across_threads():
    outer = Outer()
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(count_references, [outer] * 3, [100_000] * 3)) == {(2, 0)}
    assert (outer.references, outer.whole) == (1, 300_000)


def test_what_was_borrowed_stays_where_it_is_while_the_workspace_grows():
    space = Workspace()
    assert borrow_ever_more(space, 18)
    assert space.size >= space.used > 1 << 18
    start, space.used = space.start, 0
    assert borrow_ever_more(space, 18)
    assert space.start == start


def test_each_thread_has_a_workspace_of_its_own():
    borrow_ever_more(mine := workspace(), 2)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(workspace).result()
    assert (workspace() is mine, mine.used) == (True, 0)
    assert other.meter.ctypes.data != mine.meter.ctypes.data


def test_memory_that_cannot_be_had_is_an_error():
    with pytest.raises(MemoryError):
        allocate_too_much(Outer())
