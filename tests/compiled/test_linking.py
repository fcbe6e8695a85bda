"""What is compiled, and when. Each program here starts with no kernel loaded."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rsb.support import Deadline, off_the_clock

PACKAGE = {
    "constants": "SHIFT = 1000\nUNREAD = 0",
    "records": "class Record(Struct):\n    size: int",
    "helpers": "@routine\ndef doubled(number): return 2 * number",
    "callees": "@linked\ndef callee(number: int): return number + 1",
    "copiers": "from .helpers import doubled\nfrom .constants import SHIFT\n"
    "@linked\ndef copier(number: int): return doubled(number) + SHIFT",
    "readers": "@linked\ndef reader(record): return record.size",
    "callers": "from .callees import callee\nfrom .copiers import copier\nfrom .readers import reader\n"
    "@kernel\ndef caller(record): return callee(1) + copier(10) + reader(record)",
}
EDITS = [  # one after the other: the file, the edit, the result, and what is compiled
    ("constants", "", "", 1122, "callee caller copier reader"),
    ("constants", "", "", 1122, ""),
    ("callees", "+ 1", "+ 2", 1123, "callee"),
    ("helpers", "2 *", "3 *", 1133, "copier"),
    ("constants", "1000", "2000", 2133, "copier"),
    ("constants", "UNREAD = 0", "UNREAD = 1", 2133, ""),
    ("records", "size: int", "first: int\n    size: int", 2133, "caller reader"),
    ("callees", "+ 2", "+ 2.5", 2133.5, "callee caller"),
    ("callees", "number: int", "number: float", 2133.5, "callee caller"),
]
AFTER_EACH_EDIT = """
import json, os, sys, time
from pathlib import Path
from rsb.compiled import jit
from rsb.support import Deadline

jit.njit(lambda number: number + 1)(1)  # numba sets itself up once, for all the forks
for name, old, new, *_ in json.loads(sys.argv[1]):
    path = Path(f"toy/{name}.py")
    if old:
        path.write_text(path.read_text().replace(old, new))
    if not os.fork():
        from toy.callers import caller
        from toy.records import Record

        start, deadline = time.perf_counter(), Deadline()
        result = caller.call(Record(size=100))
        share = deadline.elapsed() / (time.perf_counter() - start)
        missed = [name.rpartition(".")[2] for name, one in jit._kernels.items() if one._dispatcher.stats.cache_misses]
        print(json.dumps([result, " ".join(sorted(missed)), share]), flush=True)
        os._exit(0)
    os.wait()
"""
RUNS = [  # one after the other: the home, NUMBA_CACHE_DIR, the read-only folders, and what happens to the kernels
    ("home", "", "toy home", "compiled, unsaved"),
    ("file/home", "file/given", "toy", "compiled, unsaved"),
    ("home", "given", "toy home", "compiled"),
    ("home", "given", "toy home given", "loaded"),
    ("home", "", "toy", "compiled"),
    ("home", "", "toy home", "loaded"),
    ("new", "", "", "compiled"),
    ("new", "", "toy new", "loaded"),
    ("new", "other", "toy", "loaded"),
]
WITH_READ_ONLY_FOLDERS = """
import contextlib, errno, io, json, os, sys
from pathlib import Path
import numba
from rsb.compiled import jit

def refuse_writes(event, arguments):  # as a read-only mount does; file modes would not stop root
    if event in ("os.mkdir", "os.rename") or event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        if any(Path(str(arguments[0])).absolute().is_relative_to(Path.cwd() / name) for name in read_only.split()):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))

jit.njit(lambda number: number + 1)(1)
for home, numba.config.CACHE_DIR, read_only, _ in json.loads(sys.argv[1]):
    if os.fork():
        os.wait()
    else:
        os.environ["HOME"] = os.environ["XDG_CACHE_HOME"] = os.path.abspath(home)
        sys.addaudithook(refuse_writes)
        with contextlib.redirect_stderr(io.StringIO()) as said:
            from toy.kernels import caller, for_c

            assert (caller.call(1), for_c().ctypes(1)) == (4, 0)
        happened = "compiled" if "Compiling" in said.getvalue() else "loaded"
        print(json.dumps(happened + ", unsaved" * said.getvalue().count("Set NUMBA_CACHE_DIR")), flush=True)
        os._exit(0)
"""
TOY_KERNELS = """
from numba import int64
from rsb.compiled.jit import c_function, kernel, linked

@linked
def callee(number: int): return number + 1
@kernel
def caller(number: int): return 2 * callee(number)
def less_one(number): return number - 1
for_c = c_function(less_one, int64(int64))
"""
AFTER_THE_WARM_UP = """
import json
from importlib import import_module
from pathlib import Path
import rsb
from rsb.cli import main
from rsb.compiled.jit import _kernels
from rsb.search import Search
from rsb.warm_up import load_kernels
from curved import curved_model
from tiny import Tiny, case_of, dual_root

def forms():
    return {name: len(one._dispatcher.overloads) for name, one in _kernels.items()}

for path in (home := Path(rsb.__file__).parent).rglob("*.py"):
    if any(word in path.read_text() for word in ("@kernel", "@linked", "kernel(", "linked(")):
        import_module(".".join(path.relative_to(home.parent).with_suffix("").parts).removesuffix(".__init__"))
main(["compile"])
before = forms()
for model in Tiny.random(0, (12, 24, 24, 2)).model(), curved_model("attention"):
    for strategy in "learned", "schedule", "rsb", "strong":
        rsb.verify_box(model, -0.6, 0.6, [([1, 0], -1.5)], strategy=strategy, max_subproblems=20)
json.kept = Search([dual_root(case_of(Tiny.random(0).network(), [1, 0], 5))])  # it must go quietly at exit
print(json.dumps([name for name, count in forms().items() if not 0 < count == before.get(name)]))
"""


def printed_by(program, *arguments, folder=None):
    tests = Path(__file__).parents[1]
    paths = {"PYTHONPATH": os.pathsep.join(map(str, (tests.parent, tests)))}
    command = sys.executable, *["-B"] * bool(folder), "-c", program, *arguments
    ended = subprocess.run(command, cwd=folder, env=os.environ | paths, capture_output=True, text=True, check=False)
    assert not ended.returncode and "Traceback" not in ended.stderr, ended.stderr
    return list(map(json.loads, ended.stdout.splitlines()))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_an_edit_compiles_only_what_depends_on_it_and_off_the_clock(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, text in PACKAGE.items():
        (tmp_path / f"toy/{name}.py").write_text(f"from rsb.compiled import Struct, kernel, linked, routine\n{text}\n")
    found = printed_by(AFTER_EACH_EDIT, json.dumps(EDITS), folder=tmp_path)
    assert [(result, compiled) for result, compiled, _ in found] == [edit[3:] for edit in EDITS]
    assert found[0][2] < 0.5


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_kernels_load_from_a_read_only_folder_and_run_with_none_to_save_to(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/kernels.py").write_text(TOY_KERNELS)
    assert printed_by(WITH_READ_ONLY_FOLDERS, json.dumps(RUNS), folder=tmp_path) == [run[-1] for run in RUNS]
    assert {path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.nbc")} == {"given", "home", "toy"}


def test_the_warm_up_leaves_no_kernel_to_compile():
    assert printed_by(AFTER_THE_WARM_UP) == [[]]


def test_a_deadline_stands_still_off_the_clock_and_then_runs_again():
    deadline = Deadline()
    with pytest.raises(ZeroDivisionError), off_the_clock():
        start, before = time.perf_counter(), deadline.elapsed()
        with off_the_clock():
            time.sleep(0.01)
        time.sleep(0.01)
        assert deadline.elapsed() == before
        raise ZeroDivisionError
    time.sleep(0.01)
    assert 0.01 <= deadline.elapsed() - before < time.perf_counter() - start - 0.015
