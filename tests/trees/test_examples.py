import csv
import json
import shutil
from itertools import product
from pathlib import Path

import pytest

from rsb.cli import main
from rsb_trees.checking.verdicts import verify_model
from rsb_trees.language.reader import read_tree
from tree_files import EXAMPLES, model_of, network, statement, tree_text, variable

MOVES = {"We": (-1, 0), "Ea": (1, 0), "No": (0, 1), "So": (0, -1)}
GRID_NETWORKS = {  # unsafe states, and violated contracts with whole and with real goals
    "1000__6_18_0__0100_1": (0, 0, 20),
    "0995__6_18_0__200_1": (3, 3, 21),
    "0996__6_18_0__200_1": (7, 4, 15),
}


def verdicts(path, *arguments, **constants):
    return [one["verdict"] for one in verify_model(read_tree(path, *arguments, constants=constants))]


@pytest.mark.parametrize(("name", "expected"), [("robot", "holds holds violated"), ("cruise", "holds holds violated")])
def test_the_small_examples(name, expected):
    assert verdicts(EXAMPLES / f"{name}.tree") == expected.split()


def test_the_planner_keeps_out_of_the_walls_on_part_of_its_grid():
    assert verify_model(read_tree(EXAMPLES / "a_star.tree", constants={"edge": "19"})) == [
        {"line": 40, "logic": "INVARSPEC", "arithmetic": "rounded", "verdict": "holds", "states": 20**4}
    ]


@pytest.mark.parametrize(
    "constants",
    [
        {},
        {"spread": "50", "own_most": "505", "intruder_least": "695"},
        {"spread": "75.0", "turn": "2.0", "own_most": "505.0", "intruder_least": "695.0"},
    ],
    ids=["small", "medium", "real"],
)
def test_the_acas_xu_cascade(shared, constants):
    assert verdicts(EXAMPLES / "acas_xu.tree", shared / "vnncomp/acasxu/onnx", **constants) == ["holds"] * 5 + [
        "violated"
    ]


def test_a_violation_replays_in_the_runner(shared, tmp_path, capsys):
    courier = str(shared / "leaves/courier.tree")
    assert main(["tree", "verify", courier, "--json"]) == 0
    (tmp_path / "v.json").write_text(printed := capsys.readouterr().out)
    assert [one["verdict"] for one in json.loads(printed)] == ["violated", "holds"]
    assert main(["tree", "run", courier, "--replay", str(tmp_path / "v.json")]) == 0
    assert capsys.readouterr().out.splitlines()[1].endswith("col=3 row=3 depot_col=3 depot_row=3 heading='south'")
    assert main(["tree", "run", courier, "--replay", str(tmp_path / "v.json"), "--specification", "2"]) == 1


def test_a_trace_of_format_1_replays(capsys):
    trace = Path(__file__).parents[1] / "samples/trace-1.json"
    assert main(["tree", "run", str(EXAMPLES / "robot.tree"), "--replay", str(trace), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(trace.read_text())


@pytest.mark.parametrize("name", GRID_NETWORKS)
def test_the_published_grid_networks(shared, tmp_path, name):
    shutil.copy(shared / f"leaves/{name}.onnx", tmp_path / "n.onnx")
    with open(shared / "leaves/obstacles.csv") as file:
        walls = {(int(row["x"]), int(row["y"])) for row in csv.DictReader(file)}
    free = sorted(set(product(range(7), repeat=2)) - walls)
    contracts = [
        f"(and, (eq, x, {x}), (eq, y, {y}), (eq, net at 0, '{move}'))"
        for (x, y), (move, (dx, dy)) in product(free, MOVES.items())
        if (x + dx, y + dy) in walls
    ]
    classes = "'We', 'Ea', 'No', 'So', 'XX'"
    net = network("net", f"classification {{{classes}}} inputs {{x, y, gx, gy}}")

    def checked(variables, claims, updates="", method="auto"):
        specifications = "".join(f"INVARSPEC {{(not, {claim})}}" for claim in claims)
        return verify_model(
            model_of(tmp_path, tree_text(variables + net, specifications, updates, enumerations=classes)), method
        )

    def anywhere(edge):
        ends = {"x": 6, "y": 6, "gx": edge, "gy": edge}
        return "".join(variable(key, f"[0, {end}]", f"(between, 0, {end})", "FROZENVAR") for key, end in ends.items())

    def violated(results):
        assert {one["verdict"] for one in results} <= {"holds", "violated"}
        return sum(one["verdict"] == "violated" for one in results)

    unsafe, whole, real = GRID_NETWORKS[name]
    assert len(contracts) == 38
    assert checked(anywhere(6), [f"(or, {', '.join(contracts)})"])[0].get("violating_states", 0) == unsafe
    assert (
        violated(checked(anywhere(6), contracts))
        == violated(checked(anywhere(6), contracts, method="contracts"))
        == whole
    )
    assert violated(checked(anywhere(6.0), contracts)) == real

    start = "".join(variable(key, "[0, 6]", first) for key, first in {"x": 3, "y": 0, "gx": 3, "gy": 0}.items())
    start += variable("move", f"{{{classes}}}", "'XX'") + variable("new", "BOOLEAN", "False")
    updates = statement("new", "(and, (eq, x, gx), (eq, y, gy))") + statement("move", "(if, new, 'XX', net)")
    for key, less, more in ("x", "We", "Ea"), ("y", "So", "No"):
        updates += (
            f"variable_statement {{ g{key} assign {{ case {{new}} result {{(between, 0, 6)}} result {{g{key}}} }} }}"
        )
        step = f"(sub, (count, (eq, move, '{more}')), (count, (eq, move, '{less}')))"
        updates += statement(key, f"(max, 0, (min, 6, (add, {key}, {step})))")
    on_a_wall = f"(or, {', '.join(f'(and, (eq, x, {x}), (eq, y, {y}))' for x, y in walls)})"
    assert violated(checked(start, [on_a_wall], updates)) == bool(unsafe)
