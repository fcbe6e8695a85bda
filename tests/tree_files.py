"""Tree files for tests: small ones by hand, and seeded random ones."""

import json
import os
import random
import runpy
import subprocess
from pathlib import Path

import pytest

from rsb_trees.checking.verdicts import verify_model
from rsb_trees.export.python import program_text
from rsb_trees.language.reader import read_tree
from tiny import Tiny

EXAMPLES = Path(__file__).parents[1] / "examples/trees"
STATUSES = ("success", "failure", "running")

CHECK = """
import json, sys, pynusmv
with pynusmv.init.init_nusmv():
    pynusmv.glob.load_from_file(sys.argv[1])
    pynusmv.glob.compute_model()
    from pynusmv_lower_interface.nusmv.prop import prop
    properties = list(pynusmv.glob.prop_database())
    for one in properties:
        prop.Prop_verify(one._ptr)
    found = [[int(one.type), {prop.Prop_True: "holds", prop.Prop_False: "violated"}[one.status]] for one in properties]
    names = {prop.Prop_Ctl: "CTLSPEC", prop.Prop_Ltl: "LTLSPEC", prop.Prop_Invar: "INVARSPEC"}
    with open(sys.argv[1] + ".json", "w") as file:
        json.dump([[names[kind], verdict] for kind, verdict in found], file)
"""


def nusmv(text, folder):
    """NuSMV's verdicts, with those of each logic in the file's order."""
    if not (python := os.environ.get("NUSMV_PYTHON")):
        pytest.skip("NUSMV_PYTHON must name a Python that has PyNuSMV")
    (path := folder / "model.smv").write_text(text)
    done = subprocess.run([python, "-c", CHECK, path], capture_output=True, text=True, timeout=300, env={})
    assert done.returncode == 0, done.stderr
    return sorted(map(tuple, json.loads(Path(f"{path}.json").read_text())), key=lambda pair: pair[0])


def by_logic(verdicts):
    return sorted(((one["logic"], one["verdict"]) for one in verdicts), key=lambda pair: pair[0])


def assign(result):
    return f"assign {{ result {{{result}}} }}"


def variable(name, domain, first, kind="VAR"):
    return f"variable {{ bl {name} {kind} {domain} {assign(first)} }}\n"


def network(name, declaration, path="n.onnx"):
    return f'variable {{ bl {name} NEURAL {declaration} config {{table}} source {{"{path}"}} }}\n'


def statement(name, result):
    return f"variable_statement {{ {name} {assign(result)} }}\n"


def action(name, body="", writes="", returns="result {success}", after="", local="", initial=""):
    lists = f"arguments {{}} local_variables {{{local}}} read_variables {{}} write_variables {{{writes}}}"
    update = f"update {{ {body} return_statement {{ {returns} }} {after} }}"
    return f"action {{ {name} {lists} initial_values {{{initial}}} {update} }}\n"


def tree_text(variables="", specifications="", updates="", actions=None, root="idle {}", **sections):
    parts = {"configuration": "neural", "enumerations": "'a', 'b', 'c'", "constants": "", "variables": variables}
    parts |= {
        "environment_update": updates,
        "checks": "",
        "environment_checks": "",
        "actions": actions or action("idle"),
    }
    parts |= {"sub_trees": "", "tree": root, "tick_prerequisite": "True", "specifications": specifications}
    return "".join(f"{name} {{ {body.strip()} }}\n" for name, body in (parts | sections).items())


def model_of(folder, text):
    (folder / "t.tree").write_text(text, encoding="utf-8")
    return read_tree(folder / "t.tree")


def exported(model, folder, ticks):
    (path := folder / "p.py").write_text(program_text(model, lambda leaf: leaf.path, folder))
    names = runpy.run_path(str(path))
    return list(names["play"](names["PROGRAM"], ticks, 0))


def verdicts_of(folder, text, method="auto"):
    return [one["verdict"] for one in verify_model(model_of(folder, text), method)]


class RandomTree:
    """Every kind of node and statement, over a few small variables and two networks. No tick can fail."""

    def __init__(self, seed, folder):
        self.random, self.actions, self.nodes = random.Random(seed), "", []
        Tiny.random(seed, (2, 4, 3)).save(folder / "c.onnx")
        Tiny.random(seed + 1, (2, 3, 2)).save(folder / "r.onnx")

    def pick(self, *makers):
        return self.random.choice(makers)()

    def number(self, depth=2):
        pick, choice = self.pick, self.random.choice
        if depth <= 0:
            return choice(["x", "y", "k", "-2", "1", "3", "(index, row, 1)", "(index, guess, 1)"])

        def sub():
            return self.number(depth - choice([1, 2]))

        return pick(
            lambda: f"({choice(['add', 'sub', 'mult', 'min', 'max'])}, {sub()}, {sub()})",
            lambda: f"({choice(['idiv', 'mod'])}, {sub()}, {choice(['2', '-3', '(add, (abs, y), 1)'])})",
            lambda: f"({choice(['neg', 'abs'])}, {sub()})",
            lambda: f"(if, {self.truth(depth - 1)}, {sub()}, {sub()})",
            lambda: f"(count, {self.truth(0)}, {self.truth(0)})",
            lambda: f"(floor, (mult, 2.5, ({choice(['sin', 'cos'])}, (rdiv, {sub()}, 2))))",
            lambda: f"(index, row, (mod, (abs, {sub()}), 2))",
            sub,
        )

    def truth(self, depth=2):
        choice = self.random.choice
        if depth <= 0:
            return choice(["flag", "high", "(eq, mode, 'a')", "(neq, advice, mode)", "(lt, x, y)"])
        return self.pick(
            lambda: f"({choice(['eq', 'neq', 'lt', 'lte', 'gt', 'gte'])}, {self.number(depth - 1)}, {self.number(0)})",
            lambda: f"({choice(['and', 'or', 'xor', 'xnor', 'implies'])}, {self.truth(depth - 1)}, {self.truth(0)})",
            lambda: f"(not, {self.truth(depth - 1)})",
        )

    def write(self, instant="", names=("x", "y", "flag", "mode", "row")):
        name, choice = self.random.choice(names), self.random.choice

        def value():
            if name in ("flag", "mode"):
                return self.truth(1) if name == "flag" else choice(["'a'", "'b'", "'c'", "advice"])
            return f"(mod, {self.number()}, 3)" if name in ("x", "y") else f"(mod, (abs, {self.number()}), 2)"

        first, last = (", ".join(value() for _ in range(choice([1, 1, 2]))) for _ in range(2))
        cases = f"case {{{self.truth()}}} result {{{first}}} result {{{last}}}"
        return f"variable_statement {{ {instant} {name} assign {{ {cases} }} }}"

    def step(self):
        return self.pick(
            self.write,
            lambda: "",
            lambda: f"write_environment {{ w {self.write()} {self.write('instant')} }}",
            lambda: (
                f"read_environment {{ r condition_variable {{flag}} "
                f"condition {{non_determinism, {self.truth(0)}}} {self.write()} }}"
            ),
        )

    def node(self, depth):
        choice, name = self.random.choice, f"n{len(self.nodes)}"
        self.nodes.append(name)
        if depth == 0 or self.random.random() < 0.15:
            returns = "".join(f"case {{{self.truth(0)}}} result {{{choice(STATUSES)}}} " for _ in range(2))
            returns += f"result {{{choice(STATUSES)}}}"
            self.actions += action(
                f"do_{name}", self.step(), "x, y, flag, mode, row", returns, choice([str, self.write])()
            )
            return f"{name} : do_{name} {{}}"
        if self.random.random() < 0.3:
            kinds = ["inverter", "repeat 2", "repeat 3", f"X_is_Y X {choice(STATUSES)} Y {choice(STATUSES)}"]
            kind = choice([*kinds, f"one_shot {choice(['success_only', 'failure_only', 'success_failure'])}"])
            return f"decorator {{ {name} {kind} child {{ {self.node(depth - 1)} }} }}"
        kind = choice(
            ["sequence", "selector"] * 2 + ["parallel policy success_on_all"] * 2 + ["parallel policy success_on_one"]
        )
        children = " ".join(self.node(depth - 1) for _ in range(choice([2, 2, 3]) if depth == 1 else 2))
        memory = choice(["", "with_partial_memory", "with_true_memory"])
        return f"composite {{ {name} {kind} {memory} children {{ {children} }} }}"

    def atom(self):
        choice = self.random.choice
        node = f"({choice(['active', *STATUSES])}, {choice(self.nodes)})"
        return choice(
            [node, self.truth(1), f"(or, {node}, {self.truth(1)})", f"(lte, x at 0, (add, x, {choice([0, 2, 4])}))"]
        )

    def ctl(self, depth):
        choice = self.random.choice
        if depth == 0:
            return self.atom()
        name = choice(
            [f"{p}_{o}" for p in ("always", "exists") for o in ("next", "globally", "finally", "until")] + ["xor", "or"]
        )
        second = f", {self.ctl(choice(range(depth)))}" if name.endswith(("until", "or")) else ""
        return f"({name}, {self.ctl(depth - 1)}{second})"

    def text(self, depth=3):
        variables = variable("x", "[-2, 2]", "0, 1") + variable("y", "[-2, 2]", "(sub, x, 1)")
        variables += variable("k", "[0, 1]", "(between, 0, 1)", "FROZENVAR") + variable("flag", "BOOLEAN", "False")
        variables += variable("mode", "{'a', 'b', 'c'}", "'a'") + variable("high", "BOOLEAN", "(gt, x, k)", "DEFINE")
        variables += f"variable {{ bl row VAR [0, 1] array 2 iterative_assign, i {assign('i')} }}"
        source = "config {{table}} source {{'{}.onnx'}} }}".format
        variables += "variable { bl advice NEURAL classification {'a', 'b', 'c'} inputs {x, (rdiv, y, 2)} " + source(
            "c"
        )
        variables += "variable { bl guess NEURAL regression INT inputs {y, k} num_outputs {2} " + source("r")
        root = self.node(depth)
        claims = [f"INVARSPEC {{(or, {self.atom()}, {self.atom()})}}" for _ in range(4)]
        claims += [f"CTLSPEC {{{self.ctl(2)}}}" for _ in range(6)]
        claims.append(f"LTLSPEC {{(globally, (implies, {self.atom()}, (finally, {self.atom()})))}}")
        updates = self.write() + self.write("instant") + statement("flag", "True, False")
        ticks = self.random.choice(["True", "True", "(neq, (add, x, y), 4)"])
        return tree_text(variables, "\n".join(claims), updates, self.actions, root, tick_prerequisite=ticks)
