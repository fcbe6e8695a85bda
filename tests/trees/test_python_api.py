import json
import subprocess
import sys

import numpy as np
import pytest

from rsb import InputError
from rsb.cli import main
from rsb_trees import Result, Tick, Trace, load_tree
from tiny import Tiny
from tree_files import network, statement, tree_text, variable


def saved(folder, *parts, **sections):
    (folder / "t.tree").write_text(tree_text(*parts, **sections))
    return folder / "t.tree"


def counter(folder, claims="", step="(mod, (add, x, 1), 3)"):
    return saved(folder, variable("x", "[0, 2]", "0"), claims, statement("x", step))


def test_a_run_is_the_commands(tmp_path, capsys):
    path = counter(tmp_path, step="0, 1, 2")
    assert main(["tree", "run", str(path), "--ticks", "20", "--seed", "5", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)["ticks"]
    trace = load_tree(str(path)).run(np.int64(20), seed=np.int64(5))
    assert trace == Trace(tuple(Tick(one["nodes"], one["variables"], tuple(one["choices"])) for one in printed))
    assert trace != load_tree(path).run(20)


def test_results_carry_their_specifications_and_counterexamples(tmp_path):
    claims = "INVARSPEC { (lt, x,\n3) }\nINVARSPEC {(lt, x, 2)}\nLTLSPEC {(finally, (gt, x, 2))}"
    holds, violated, endless = load_tree(counter(tmp_path, claims)).verify()
    assert holds == Result(1, 12, "INVARSPEC", "(lt, x,\n3)", "holds", states=3)
    assert (violated.verdict, violated.trace.repeats_from) == ("violated", None)
    assert [tick.variables["x"] for tick in violated.trace.ticks] == [0, 1, 2]
    ticks, loop = endless.trace.ticks, endless.trace.repeats_from
    assert len(ticks) - loop == 3 and ticks[-1].variables == ticks[loop - 1].variables


def test_a_tick_that_fails_stops_a_run_and_ends_a_trace(tmp_path):
    tree = load_tree(counter(tmp_path, "INVARSPEC {True}", "(add, x, 1)"))
    with pytest.raises(InputError, match=r"t.tree, line \d+, in tick 3: x would be 3"):
        tree.run()
    (result,) = tree.verify()
    assert (result.verdict, result.trace.fails, len(result.trace.ticks)) == ("unknown", True, 3)
    assert "x would be 3" in result.reason


def test_the_timeout_and_the_method_reach_the_checker(tmp_path):
    tree = load_tree(counter(tmp_path, "INVARSPEC {(lt, x, 3)}"))
    results = [tree.verify(**how)[0] for how in ({}, {"timeout": 1e-9}, {"method": "contracts"})]
    assert [(one.verdict, one.states) for one in results] == [("holds", 3), ("unknown", None), ("holds", None)]


@pytest.mark.parametrize(
    ("kind", "first", "value"),
    [("INT", "0", np.int64(-3)), ("REAL", "0.5", 1e-7), ("BOOLEAN", "False", True), ("ENUM", "'a'", "it's")],
)
def test_constants_take_python_values(tmp_path, kind, first, value):
    path = saved(tmp_path, variable("x", kind, "k"), constants=f"k := {first}")
    assert load_tree(path, constants={"k": value}).run(0).ticks[0].variables == {"x": value}


def test_networks_are_found_in_the_given_folder(tmp_path):
    (tmp_path / "nets").mkdir()
    Tiny.random(0, (1, 2, 2)).save(tmp_path / "nets/n.onnx")
    path = saved(tmp_path, network("n", "classification {'a', 'b'} inputs {1}") + variable("x", "ENUM", "n"))
    assert load_tree(path, networks=str(tmp_path / "nets")).run(0).ticks[0].variables["x"] in ("a", "b")
    with pytest.raises(InputError, match=r"n\.onnx"):
        load_tree(path)


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda path: load_tree(path.with_name("none.tree")), "none.tree: No such file"),
        (lambda path: load_tree(path.parent), "Is a directory"),
        (lambda path: load_tree(None), "path must be"),
        (lambda path: load_tree(path, networks=3), "networks must be"),
        (lambda path: load_tree(path, constants=["k"]), "constants must map"),
        (lambda path: load_tree(path, constants={"k": 1}), "has no constant k"),
        (lambda path: load_tree(path, constants={"k": float("nan")}), "the constant k must be"),
        (lambda path: load_tree(path).run(-1), "ticks must be"),
        (lambda path: load_tree(path).run(seed="1"), "seed must be"),
        (lambda path: load_tree(path).verify(timeout=0), "timeout must be"),
        (lambda path: load_tree(path).verify(method="smt"), "method must be"),
        (lambda path: load_tree(path).draw("page.html"), "draw takes what run or verify gave"),
        (lambda path: load_tree(path).draw(Trace((Tick({}, {"y": 0}, ()),))), "other nodes or variables"),
        (lambda path: load_tree(path).draw(Trace((Tick({"n": "success"}, {"x": 0}, ()),))), "other nodes"),
        (lambda path: load_tree(path).draw(Result(1, 1, "INVARSPEC", "y", "holds")), "this file does not have"),
    ],
)
def test_bad_input_gets_its_cause(tmp_path, use, cause):
    with pytest.raises(InputError, match=cause):
        use(counter(tmp_path))


def test_the_package_loads_its_parts_on_first_use():
    program = "import sys, rsb_trees; print(*{'lark', 'numpy', 'py_trees', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
