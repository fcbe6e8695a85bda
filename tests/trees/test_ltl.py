import json
import random

import pytest

from ltl_formulas import is_true_on, random_formula, written
from rsb import InputError
from rsb.cli import main
from rsb_trees.checking import ltl, tableau, ticks
from rsb_trees.checking.verdicts import verify_model
from rsb_trees.export.python import program_of
from rsb_trees.export.smv import smv_text
from rsb_trees.runtime import play
from tree_files import RandomTree, by_logic, model_of, nusmv, statement, tree_text, variable, verdicts_of

ATOMS = {
    "flag": lambda tick: tick["variables"]["flag"],
    "(lt, x, 1)": lambda tick: tick["variables"]["x"] < 1,
    "(eq, y, 0)": lambda tick: tick["variables"]["y"] == 0,
    "(success, n0)": lambda tick: tick["nodes"].get("n0") == "success",
    "(running, n0)": lambda tick: tick["nodes"].get("n0") == "running",
}


def claims(*formulas):
    return "\n".join(f"LTLSPEC {{{formula}}}" for formula in formulas)


def counter(step, *formulas, most=3):
    return tree_text(variable("v", f"[0, {most}]", "0"), claims(*formulas), statement("v", step))


def random_case(seed, folder, count):
    source = random.Random(seed)
    formulas = [random_formula(source, [*ATOMS], source.choice([2, 3, 3])) for _ in range(count)]
    tree = RandomTree(seed, folder).text(depth=1).partition("specifications {")[0]
    return model_of(folder, f"{tree}specifications {{ {claims(*map(written, formulas))} }}"), formulas


@pytest.mark.parametrize("seed", range(6))
def test_nusmv_agrees_on_random_formulas(seed, tmp_path):
    model, _ = random_case(seed, tmp_path, 20)
    assert nusmv(smv_text(model)[0], tmp_path) == by_logic(verify_model(model))


@pytest.mark.parametrize("seed", range(10))
def test_a_counterexample_loops_and_breaks_its_formula(seed, tmp_path):
    model, formulas = random_case(seed, tmp_path, 40)
    traces = [(f, one["trace"]) for f, one in zip(formulas, verify_model(model), strict=True) if "trace" in one]
    assert traces
    for formula, trace in traces:
        records, start = trace["ticks"], trace.get("repeats_from", len(trace["ticks"]) - 1)
        letters = [{atom for atom, holds in ATOMS.items() if holds(record)} for record in records]
        assert not is_true_on(formula, letters[1:start], letters[start:])
        if "repeats_from" in trace:
            endless = records + 2 * records[start:]
            played = play(program_of(model), 0, 0, [record["choices"] for record in endless])
            assert [one | {"tick": 0} for one in played] == [one | {"tick": 0} for one in endless]


@pytest.mark.parametrize("seed", range(10))
def test_on_a_model_with_one_run_the_verdict_is_the_value_on_that_run(seed, tmp_path):
    source, atoms = random.Random(seed), ["p", "q", "r"]
    length = source.randint(2, 9)
    start, run = source.randrange(length), [set(source.sample(atoms, source.randint(0, 3))) for _ in range(length)]
    variables = variable("t", f"[-1, {length}]", "-1")
    for atom in atoms:
        times = "".join(f", (eq, t, {time})" for time in range(length) if atom in run[time])
        variables += variable(atom, "BOOLEAN", f"(or, False{times})", "DEFINE")
    formulas = [random_formula(source, atoms, source.randint(2, 4)) for _ in range(60)]
    step = statement("t", f"(if, (lt, t, {length - 1}), (add, t, 1), {start})")
    assert verdicts_of(tmp_path, tree_text(variables, claims(*map(written, formulas)), step)) == [
        "holds" if is_true_on(formula, run[:start], run[start:]) else "violated" for formula in formulas
    ]


def test_a_loop_meets_each_of_many_premises_of_fairness(tmp_path):
    fair = "(and, (loop, i, [1, 40] such_that True, (globally, (finally, (eq, v, i)))))"
    formulas = [f"(implies, {fair}, (finally, (eq, v, {value})))" for value in (7, 0)]
    holds, violated = verify_model(model_of(tmp_path, counter("(between, 0, 40)", *formulas, most=40)))
    trace = violated["trace"]
    assert holds["verdict"] == "holds"
    assert {tick["variables"]["v"] for tick in trace["ticks"][trace["repeats_from"] :]} == {*range(1, 41)}


def test_wide_windows(tmp_path):
    formulas = [
        f"(globally, (implies, (eq, v, 199), ({name}_bounded, [0, {ticks}], (eq, v, {goal}))))"
        for name, goal in (("finally", 198), ("once", 1))
        for ticks in (10**12, 197)
    ]
    text = counter("(mod, (add, v, 1), 200)", *formulas, most=199)
    assert verdicts_of(tmp_path, text) == ["holds", "violated"] * 2


def test_a_looping_counterexample_is_short_and_replays(tmp_path, capsys):
    model = model_of(tmp_path, counter("(if, (eq, v, 3), 2, (add, v, 1))", "(finally, (globally, (eq, v, 3)))"))
    assert main(["tree", "verify", str(model.path), "--json"]) == 0
    (tmp_path / "v.json").write_text(printed := capsys.readouterr().out)
    trace = json.loads(printed)[0]["trace"]
    assert ([tick["variables"]["v"] for tick in trace["ticks"]], trace["repeats_from"]) == ([0, 1, 2, 3, 2], 3)
    replay = ["tree", "run", str(model.path), "--replay", str(tmp_path / "v.json")]
    assert main([*replay, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == trace
    assert main(replay) == 0
    assert capsys.readouterr().out.endswith("v=2\nand so on from tick 3, for ever\n")

    model_of(tmp_path, counter("(min, 3, (add, v, 1))"))
    assert main(replay) == 0
    assert "for ever" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [(ltl, "MOST_EDGES", "steps together"), (tableau, "MOST_WORK", "too large"), (ticks, "KEPT_TICKS", "3 ticks")],
)
def test_a_limit_gives_unknown_with_its_cause(tmp_path, monkeypatch, module, limit, cause):
    monkeypatch.setattr(module, limit, 3)
    text = counter("(min, 3, (add, v, 1))", "(finally, (globally, (eq, v, 3)))", "(globally, (lt, v, 4))")
    limited, invariant = verify_model(model_of(tmp_path, text))
    assert (limited["verdict"], invariant["verdict"]) == ("unknown", "holds")
    assert cause in limited["reason"]


def test_a_loop_found_before_a_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(ltl, "MOST_EDGES", 20)
    text = counter("v, (min, 99, (add, v, 1))", "(finally, (eq, v, 99))", most=99)
    assert verdicts_of(tmp_path, text) == ["violated"]


def test_a_tree_that_can_fail_satisfies_no_formula(tmp_path):
    assert verdicts_of(tmp_path, counter("(add, v, 1)", "(finally, (eq, v, 1))")) == ["unknown"]


def test_windows_that_are_empty_or_too_wide_to_export(tmp_path):
    with pytest.raises(InputError, match="no tick from 3 to 1"):
        model_of(tmp_path, counter("v", "(once_bounded, [3, 1], (eq, v, 0))"))
    text, notes = smv_text(model_of(tmp_path, counter("v", "(once_bounded, [0, 5000], (eq, v, 0))")))
    assert "LTLSPEC" not in text
    assert "left out" in notes[0]
