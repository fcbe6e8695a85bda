"""A program written against the first release, after the upgrade steps of the changelog."""

import copy
import importlib.util
import inspect
import json
import re
import runpy
import subprocess
import sys
from dataclasses import fields
from importlib.metadata import distribution
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import pytest

import rsb
from rsb import FEATURE_NAMES, Candidates, FeatureSettings, NeuronGraph
from rsb.instances import SUITES, BoxInstance, Instance, load_suite
from rsb_env import (
    REWARDS,
    AllCandidates,
    BranchingEnv,
    Graph,
    Probe,
    RootCache,
    Shortlist,
    Transition,
    WeightedActions,
)

CHECKOUT = Path(rsb.__file__).parents[1]
ABSOLUTE = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 13]>
    absolute (float[1, 1] x) => (float[1, 1] y) <float[1, 2] a = {1, -1}, float[2, 1] b = {1, 1}> {
        z = MatMul(x, a)  h = Relu(z)  y = MatMul(h, b)
    }""")
BOX = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (>= X_0 -1)) (assert (<= X_0 2))"
RULES = "rsb", "polarity", "upb", "babsr:reduce=max", "fsb:by_intercept=5,by_babsr=2", "strong", "random"
COUNTS = {"verdict", "seconds", "branching_seconds", "subproblems", "lookaheads"}
FLAGS = {
    "rsb verify": "timeout max-subproblems branching threads splitting device result json",
    "rsb instances": "count seed out mean deviation fraction timeout workers ray",
    "rsb tree run": "networks set ticks seed replay specification json",
    "rsb tree verify": "networks set json timeout method",
    "rsb tree export": "networks set to bundle out encoding",
    "rsb compile": "help",
    "rsb-train": "config out seed resume overwrite checkpoint-seconds steps agent.width env.reward validation.suite",
    "rsb-evaluate": "policy suites methods baseline limit timeout max-subproblems workers ray out overwrite",
    "rsb-ablate": "out seeds workers ray",
    "rsb-finetune": "out count steps max-subproblems seed mean deviation fraction workers ray",
}
SETTINGS = {
    "Settings": "format seed steps episodes start_from env agent pretraining validation",
    "EnvSettings": "suite limit observation features graph own_features heuristic reward reward_divisor max_steps "
    "dive copies",
    "AgentSettings": "network glimpses multiply critic_output successors successor_masks width critics target "
    "return_scale discount backup actor_loss temperature siblings sibling_weight warm_up actor_delay heuristic_share "
    "exploration sibling_exploration buffer_size batch_size minibatches steps_per_update critic_updates learning_rate "
    "final_rate_share target_averaging",
    "GraphSettings": "",
    "PretrainingSettings": "subproblems epochs batch_size learning_rate",
    "ValidationSettings": "suite limit max_subproblems rounds",
}


def entry_point(program):
    return distribution("rsb").entry_points[program].load()


def flags_in(text):
    return set(re.findall(r"--([\w.-]+)", text))


@pytest.fixture
def files(tmp_path):
    onnx.save(ABSOLUTE, tmp_path / "n.onnx")
    (tmp_path / "holds.vnnlib").write_text(f"{BOX} (assert (>= Y_0 2.5))")
    (tmp_path / "fails.vnnlib").write_text(f"{BOX} (assert (>= Y_0 1.5))")
    return [str(tmp_path / name) for name in ("n.onnx", "holds.vnnlib", "fails.vnnlib")]


@pytest.fixture(scope="module")
def roots():
    return RootCache(load_suite("fnn")[:1])


@pytest.mark.parametrize("rule", RULES)
def test_verify(files, rule):
    options = {"timeout": 60, "max_subproblems": 100, "threads": 1, "splitting": "neurons", "device": "cpu"}
    result = rsb.verify(network=files[0], specification=files[1], branching=rule, **options)
    assert isinstance(result, rsb.Result)
    assert (result.verdict, result.witness, result.subproblems, result.lookaheads) == ("unsat", None, 0, 0)
    assert result.seconds >= result.branching_seconds >= 0


def test_verify_box():
    unsafe = [([[1]], [-0.1]), ([[-1], [1]], [-1.5, 1.6])]
    result = rsb.verify_box(ABSOLUTE, lower=[-1], upper=[2], unsafe=unsafe, splitting="inputs")
    assert result.verdict == "sat"
    assert 1.5 <= result.witness.inputs[0] == result.witness.outputs[0] <= 1.6
    assert rsb.verify_box(ABSOLUTE, -1, 2, unsafe, integer=True).verdict == "unsat"
    with pytest.raises(rsb.InputError):
        rsb.verify_box(ABSOLUTE, 2, -1, unsafe)


def test_the_command_verifies(files, tmp_path, capsys):
    flags = ["--json", "--result", str(tmp_path / "result"), "--branching", "fsb", "--max-subproblems", "9"]
    assert entry_point("rsb")(["verify", files[0], files[2], *flags]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed.keys() >= COUNTS
    assert (printed["verdict"], printed["witness"].keys()) == ("sat", {"inputs", "outputs"})
    assert (tmp_path / "result").read_text().startswith("sat")


@pytest.mark.parametrize("command", FLAGS)
def test_each_command_has_its_flags(command, capsys):
    program, *words = command.split()
    with pytest.raises(SystemExit, match=r"^0$"):
        entry_point(program)([*words, "--help"])
    assert flags_in(capsys.readouterr().out) >= set(FLAGS[command].split())


@pytest.mark.parametrize("name", ["train", "evaluate", "ablate"])
def test_each_script_is_its_command(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [f"{name}.py", "--help"])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(str(CHECKOUT / f"{name}.py"), run_name="__main__")
    assert flags_in(capsys.readouterr().out) >= set(FLAGS[f"rsb-{name}"].split())


def test_the_modules_that_remake_the_data():
    text = subprocess.check_output([sys.executable, "-m", "rsb.instances.suites", "--help"], text=True)
    assert flags_in(text) >= {"suites", "seed", "size", "out", "workers"}
    assert importlib.util.find_spec("rsb.instances.training")


def test_instances():
    kinds = ("", "-cnn", "-sigmoid")
    assert set(SUITES) >= {"fnn", "cnn", "sigmoid", *(use + kind for use in ("train", "validation") for kind in kinds)}
    suite = load_suite("fnn")
    assert (len(suite), suite[0].name, suite[0].timeout) == (200, "fnn-2x128-plain/895/0.05292", 3)
    own = BoxInstance(ABSOLUTE, -1, 2, [([1], -0.1)], name="mine", timeout=5)
    assert (isinstance(own, Instance), own.name, own.timeout) == (True, "mine", 5)


def test_an_episode(roots):
    seen = []

    def reward(split):
        seen.append(split)
        return -2 - split.depth

    options = {"observation": "shortlist", "reward": reward, "max_steps": 3, "dive": False, "render_mode": "ansi"}
    env = gymnasium.make("rsb_env:Branching-v0", instances=roots, **options)
    observation, info = env.reset(seed=0, options={"instance": 0})
    inner = env.unwrapped
    assert isinstance(inner, BranchingEnv)
    assert info == {"instance": "fnn-2x128-plain/895/0.05292", "passed_over": 0}
    assert {key: part.shape for key, part in observation.items()} == {
        "mask": (12,),
        "omega": (12,),
        "features": (12 * 24,),
    }
    assert (len(FEATURE_NAMES), FEATURE_NAMES[0], inner.action_masks().all()) == (24, "omega", True)
    assert isinstance(preview := inner.probe(inner.action_of("fsb")), Probe)
    twins, steps = (inner.clone(), copy.deepcopy(inner)), []
    for _ in range(3):
        steps.append(env.step(inner.action_of("fsb")))
    assert [step[1:4] for step in steps] == [(-2, False, False), (-3, False, False), (-4, False, True)]
    first, last = steps[0][4], steps[-1][4]
    assert (preview.reward, preview.bounds, preview.successor_masks) == (-2, first["bounds"], first["successor_masks"])
    assert len(preview.successors) == len(first["successors"]) == 2
    assert (last["subproblems"], last["lookaheads"], last["masked_action"]) == (6, 144, False)
    # Another processor rounds differently, and the optimiser carries that along.
    assert [split.parent_bound for split in seen] == pytest.approx([-3.034, -2.870, -2.726], rel=0.02)
    assert isinstance(split := seen[0], Transition)
    assert (split.root_bound, split.bounds, split.lookaheads) == (split.parent_bound, first["bounds"], 48)
    assert split.continues == tuple(bound <= 0 for bound in split.bounds)
    assert len(env.render().splitlines()) >= 7
    for twin in twins:
        assert twin.replay(json.loads(json.dumps(inner.recording())))[-1][4]["bounds"] == last["bounds"]


@pytest.mark.parametrize(
    ("observation", "actions", "entry"),
    [
        ("all", 1024, "features"),
        ("graph", 1024, "node_count"),
        (Shortlist(FeatureSettings(family="linear")), 12, "features"),
        (AllCandidates(actions=300), 300, "features"),
        (Graph(actions=300, nodes=2000), 300, "candidates"),
    ],
)
def test_observations(roots, observation, actions, entry):
    env = BranchingEnv(roots, observation)
    assert env.reset(seed=0)[0].keys() >= {"mask", "omega", entry}
    assert env.action_space.n == actions
    assert isinstance(graph := env.graph(mask="branched"), NeuronGraph)
    assert (graph.nodes.shape, graph.connections.shape) == ((1050, 4), (1050, 1050))


def test_rewards_and_weighted_actions(roots):
    def first_step(reward):
        env = WeightedActions(BranchingEnv(roots, reward=reward))
        env.reset(seed=0)
        return env.step(np.ones(12, np.float32))

    left = sum(first_step("subproblems")[4]["successor_masks"])
    wanted = {"subproblems": -2, "unresolved": -left, "resolved": 2 - left}
    wanted |= {f"{name}_normalised": wanted[name] / 1000 for name in ("resolved", "unresolved")}
    assert set(REWARDS) >= {*wanted, "bound_improvement"}
    assert {name: first_step(name)[1] for name in wanted} == wanted


def test_a_heuristic_in_a_file(roots, tmp_path):
    names = "lower", "upper", "value", "coefficient", "intercept", "multiplier", "layer", "gap", "depth"
    assert tuple(field.name for field in fields(Candidates))[:9] == names
    (tmp_path / "mine.py").write_text("def score(candidates):\n    return candidates.intercept\n")
    env = BranchingEnv(roots, "all")
    env.reset(seed=0)
    assert env.action_of(f"{tmp_path}/mine.py:score") == env.action_of("upb")


def test_the_agents(roots, tmp_path, files):
    import rsb_agents

    for name, keys in SETTINGS.items():
        settings = getattr(rsb_agents, name)()
        assert [key for key in keys.split() if not hasattr(settings, key)] == []
    env = gymnasium.make("rsb_env:Branching-v0", instances=roots, max_steps=4, dive=True)
    rsb_agents.DualSuccessorSAC(env, seed=0).learn(8).freeze().save(tmp_path / "policy.safetensors")
    assert rsb.verify(*files[:2], branching=tmp_path / "policy.safetensors").verdict == "unsat"
    inspect.signature(rsb_agents.train).bind(rsb_agents.Settings(), tmp_path, resume=False)
