"""The names that numba does not promise and `rsb.compiled` relies on. Run this before raising its upper bound."""

import inspect
from functools import cache
from importlib import import_module

import numba
import pytest


def _plus_one(number):
    return number + 1


def _caching():
    return import_module("numba.core.caching")


def _cache():
    return _caching().FunctionCache(_plus_one)


def _index():
    return _caching().IndexDataCacheFile("no folder", "name", "stamp")


def _has_three_locators():
    kinds = _caching().CompileResultCacheImpl._locator_classes[:3]
    return all(
        name in kind.__name__
        and _takes(kind.from_function, 2)
        and _takes((locator := kind(_plus_one, __file__)).ensure_cache_path, 0)
        and locator.get_cache_path()
        for name, kind in zip(("UserProvided", "InTree", "UserWide"), kinds, strict=True)
    )


def _target():
    return import_module("numba.core.registry").cpu_target


def _cgutils():
    return import_module("numba.core.cgutils")


def _takes(function, count):
    return len(inspect.signature(function).parameters) == count


def _has_an_address():
    compiled = _compiled()
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name) != 0


@cache
def _compiled():
    return numba.njit((numba.int64,))(_plus_one).overloads[numba.int64,]


def _has_a_final_module():
    compiled = _compiled()
    return compiled.fndesc.llvm_func_name in [function.name for function in compiled.library._final_module.functions]


def _compiles_by_its_attribute():
    dispatcher, seen = numba.njit(_plus_one), []
    dispatcher.compile = lambda kinds, inner=dispatcher.compile: seen.append(kinds) or inner(kinds)
    return dispatcher(1) == 2 and seen


def _typed_by_its_attribute():
    return numba.typeof(type("Typed", (), {"_numba_type_": numba.int8})()) == numba.int8


CACHE, LINKING = "jit.py, to cache a kernel by all its sources", "jit.py, to call a kernel by its symbol or address"
OPTION, LANES = "jit.py, as an option of every compiled function", "lanes.py, to emit vector instructions"
STRUCTS = "structs.py, to read and write fields"
RELIED_ON = {
    "Dispatcher._cache": (CACHE, lambda: hasattr(numba.njit(_plus_one)._cache, "load_overload")),
    "FunctionCache._py_func": (CACHE, lambda: _cache()._py_func is _plus_one),
    "FunctionCache._index_key": (CACHE, lambda: _takes(_cache()._index_key, 2)),
    "FunctionCache.load_overload": (CACHE, lambda: _takes(_cache().load_overload, 2)),
    "FunctionCache.save_overload": (CACHE, lambda: _takes(_cache().save_overload, 2)),
    "IndexDataCacheFile.load": (CACHE, lambda: _index().load("no key") is None),
    "IndexDataCacheFile.save": (CACHE, lambda: _takes(_index().save, 2)),
    "FunctionCache._impl_class": (CACHE, lambda: _cache()._impl_class is _caching().CompileResultCacheImpl),
    "FunctionCache._impl.filename_base": (CACHE, lambda: "_plus_one" in _cache()._impl.filename_base),
    "FunctionCache._impl.reduce": (CACHE, lambda: _takes(_cache()._impl.reduce, 1)),
    "FunctionCache._impl.rebuild": (CACHE, lambda: _takes(_cache()._impl.rebuild, 2)),
    "CacheImpl._locator_classes": (CACHE, _has_three_locators),
    "CompileResult.codegen": (CACHE, lambda: _compiled().codegen is _target().target_context.codegen()),
    "CodeLibrary._final_module": ("jit.py, to find the kernels that one calls", _has_a_final_module),
    "Dispatcher.compile, as what a first call uses": ("jit.py, to stop the clock", _compiles_by_its_attribute),
    **{
        option: (OPTION, lambda option=option: hasattr(_target().options, option))
        for option in ("_nrt", "no_cfunc_wrapper", "no_cpython_wrapper", "forceinline")
    },
    "ccallback.CFunc": (
        "jit.py, to cache linked code by all its sources",
        lambda: hasattr(import_module("numba.core.ccallback").CFunc(_plus_one, ((), numba.int64), {}, {}), "_cache"),
    ),
    "Dispatcher.compile": (
        "jit.py, to call the entry point that it returns",
        lambda: numba.njit(_plus_one).compile((numba.int64,))(1) == 2,
    ),
    "types.Array.copy(readonly=)": (
        "jit.py, to compile once for arrays of both kinds",
        lambda: not numba.float32[::1].copy(readonly=True).mutable,
    ),
    "CompileResult.library, .fndesc": (LINKING, _has_an_address),
    "_numba_type_": (LINKING, _typed_by_its_attribute),
    **{
        f"call_conv.{name}": (LINKING, lambda name=name: hasattr(_target().target_context.call_conv, name))
        for name in ("get_function_type", "call_function", "return_status_propagate")
    },
    **{
        f"templates.{name}": (use, lambda name=name: hasattr(import_module("numba.core.typing.templates"), name))
        for name, use in {"AbstractTemplate": LINKING, "AttributeTemplate": STRUCTS, "infer_getattr": STRUCTS}.items()
    },
    **{
        f"cgutils.{name}": (LINKING, lambda name=name: hasattr(_cgutils(), name))
        for name in ("if_unlikely", "unpack_tuple")
    },
    **{
        f"cgutils.{name}": (STRUCTS, lambda name=name: hasattr(_cgutils(), name))
        for name in ("is_not_null", "raw_memcpy", "alloca_once_value")
    },
    **{
        f"BaseContext.{name}": (STRUCTS, lambda name=name: hasattr(_target().target_context, name))
        for name in ("populate_array", "make_tuple", "get_data_type", "pack_value", "unpack_value")
    },
    **{
        f"PythonAPI.{name}": (STRUCTS, lambda name=name: hasattr(import_module("numba.core.pythonapi").PythonAPI, name))
        for name in ("alloca_buffer", "get_buffer", "release_buffer")
    },
    "StructProxy._getvalue": (STRUCTS, lambda: hasattr(_cgutils().ValueStructProxy, "_getvalue")),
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
