"""The names that numba does not promise and `rsb.compiled` relies on. Run this before raising its upper bound."""

import inspect
from importlib import import_module

import numba
import pytest


def _plus_one(number):
    return number + 1


def _cache():
    return import_module("numba.core.caching").FunctionCache(_plus_one)


def _target():
    return import_module("numba.core.registry").cpu_target


def _cgutils():
    return import_module("numba.core.cgutils")


def _takes(function, count):
    return len(inspect.signature(function).parameters) == count


def _has_the_processor_second():
    codegen = _target().target_context.codegen()
    return _cache()._index_key((), codegen)[1] == codegen.magic_tuple()


def _has_an_address():
    compiled = numba.njit((numba.int64,))(_plus_one).overloads[numba.int64,]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name) != 0


CACHE, READY = "jit.py, to cache a kernel by all its sources", "jit.py, to tell whether the kernels are compiled"
OPTION, LANES = "jit.py, as an option of every compiled function", "lanes.py, to emit vector instructions"
ADDRESS = "../strategies/stretches, to call a kernel by its address"
RELIED_ON = {
    "Dispatcher._cache": (CACHE, lambda: hasattr(numba.njit(_plus_one)._cache, "load_overload")),
    "FunctionCache._index_key": (CACHE, lambda: _takes(_cache()._index_key, 2)),
    "FunctionCache.load_overload": (CACHE, lambda: _takes(_cache().load_overload, 2)),
    "FunctionCache._load_overload": (CACHE, lambda: _takes(_cache()._load_overload, 2)),
    "FunctionCache._guard_against_spurious_io_errors": (
        CACHE,
        lambda: hasattr(_cache()._guard_against_spurious_io_errors(), "__enter__"),
    ),
    "FunctionCache._cache_file._load_index": (READY, lambda: _cache()._cache_file._load_index() == {}),
    "cpu_target.target_context.codegen().magic_tuple": (READY, _has_the_processor_second),
    **{
        option: (OPTION, lambda option=option: hasattr(_target().options, option))
        for option in ("_nrt", "no_cfunc_wrapper", "no_cpython_wrapper", "forceinline")
    },
    "ccallback.CFunc": (
        "jit.py, to cache linked code by all its sources",
        lambda: hasattr(import_module("numba.core.ccallback").CFunc(_plus_one, ((), numba.int64), {}, {}), "_cache"),
    ),
    "Dispatcher.compile": (
        "direct.py, to call the entry point that it returns",
        lambda: numba.njit(_plus_one).compile((numba.int64,))(1) == 2,
    ),
    "types.Array.copy(readonly=)": (
        "direct.py, to compile once for arrays of both kinds",
        lambda: not numba.float32[::1].copy(readonly=True).mutable,
    ),
    "CompileResult.library, .fndesc": (ADDRESS, _has_an_address),
    "call_conv.call_function": (ADDRESS, lambda: hasattr(_target().target_context.call_conv, "call_function")),
    "tuple_setitem": (ADDRESS, lambda: hasattr(import_module("numba.cpython.unsafe.tuple"), "tuple_setitem")),
    **{
        f"cgutils.{name}": (LANES, lambda name=name: hasattr(_cgutils(), name))
        for name in ("get_or_insert_function", "intp_t", "true_bit", "alloca_once")
    },
    **{
        f"BaseContext.{name}": (LANES, lambda name=name: hasattr(_target().target_context, name))
        for name in ("make_array", "get_value_type", "get_dummy_value", "cast")
    },
}


@pytest.mark.parametrize("name", RELIED_ON)
def test_numba_still_has(name):
    use, holds = RELIED_ON[name]
    cause = f"numba {numba.__version__} has dropped or changed {name}, which is used in rsb/compiled/{use}"
    try:
        assert holds(), cause
    except (AttributeError, ImportError, TypeError, IndexError) as error:
        pytest.fail(f"{cause}: {error}")
