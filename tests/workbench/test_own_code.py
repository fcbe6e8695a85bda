import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from rsb import InputError
from rsb.strategies.names import branching_named
from rsb_agents import AgentSettings, DualSuccessorSAC
from rsb_agents.commands.evaluate import evaluate_main
from rsb_agents.commands.train import train_main
from rsb_agents.evaluation.results import read_rows
from rsb_env import BranchingEnv, Shortlist

ROOT = Path(__file__).parents[2]
FEATURES, HEURISTIC = "examples/my_features.py:FEATURES", "examples/my_heuristic.py:early_intercept"
SHORT = ["--steps", "64", "--agent.warm_up", "16", "--agent.batch_size", "16", "--validation.rounds", "1"]
SHORT += ["--validation.limit", "1", "--validation.max_subproblems", "20"]


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def test_all_five_examples_train_and_are_evaluated(tmp_path, capsys):
    assert train_main(["--config", "examples/all_my_own.yaml", *SHORT, "--out", str(tmp_path)]) == 0
    name = capsys.readouterr().out.splitlines()[-1].rpartition(": ")[0]
    assert name == f"{tmp_path}/policy.safetensors:features={FEATURES}:heuristic={HEURISTIC}"
    assert str(ROOT).encode() not in (tmp_path / "policy.safetensors").read_bytes()
    flags = ["--suites", "examples/my_instances.py:random_networks", "--methods", "fsb", HEURISTIC, "rsb"]
    flags += ["--limit", "5", "--max-subproblems", "2000", "--workers", "1", "--out", str(tmp_path / "e")]
    assert evaluate_main([*flags, "--policy", name]) == 0
    rows = read_rows(tmp_path / "e")
    assert {row.method for row in rows if row.verdict == "unsat" and row.subproblems} == {"fsb", HEURISTIC, "rsb"}

    with pytest.raises(InputError, match=r"made for your own features balance, depth; add :features=FILE.py:NAME"):
        branching_named(str(tmp_path))
    with pytest.raises(InputError, match="made for your own features"):
        branching_named(f"{tmp_path}:features=examples/my_features.py:depth:heuristic={HEURISTIC}")
    with pytest.raises(InputError, match="made for no features of your own"):
        branching_named(f"rsb:features={FEATURES}")


def test_own_features_follow_the_built_in_ones_and_the_heuristic_is_omega(small_trees):
    own = Shortlist(own_features=FEATURES, heuristic=HEURISTIC)
    plain, env = BranchingEnv(small_trees), BranchingEnv(small_trees, own, "examples/my_reward.py:shallow_trees")
    for one in plain, env:
        one.reset(seed=0)
    before, (after, *_) = plain.step(0)[0], env.step(0)
    rows, shown = after["features"].reshape(12, 26), after["mask"] > 0
    np.testing.assert_array_equal(rows[:, :24].ravel(), before["features"])
    np.testing.assert_allclose(rows[shown, 25], np.log(2) / 3)
    assert after in env.observation_space
    assert after["omega"].argmax() == env.action_of(HEURISTIC)
    assert env.step(0)[1] == -2.1


def test_a_heuristic_of_the_intercept_alone_is_upb(small_trees, tmp_path):
    (tmp_path / "h.py").write_text("def upb(candidates): return candidates.intercept")
    env = BranchingEnv(small_trees, "all")
    env.reset(seed=0)
    for _ in range(8):
        assert env.action_of("upb") == env.action_of(f"{tmp_path}/h.py:upb")
        env.step(1)


LEAKY = """import torch
class Mine(torch.nn.Module):
    def __init__(self, features, width): super().__init__()
    def forward(self, features, mask): return features[..., 0] - features[..., 0].mean(-1, keepdim=True)
"""


@pytest.mark.parametrize(
    ("setting", "code", "cause"),
    [
        ("env.reward", "def Mine(split):\n    return split.dept", "my.py, line 2: AttributeError"),
        ("env.own_features", "def Mine(c): return [1, 2]", "Mine must give one finite number, or one for each"),
        ("env.own_features", "Mine = 3", "neither a function nor a list"),
        ("env.heuristic", "def Mine(c): return float('nan')", "must give one finite number"),
        ("env.heuristic", "def mine(c): pass", "defines no 'Mine'"),
        ("env.suite", "def Mine(): return ['a.onnx']", "must give one or more instances"),
        ("env.suite", "def Mine(:", "SyntaxError"),
        ("agent.network", "class Mine: pass", "takes no arguments"),
        ("agent.network", LEAKY, "must not depend on rows whose mask is 0"),
    ],
)
def test_a_fault_in_a_users_file_gets_one_line(tmp_path, capsys, setting, code, cause):
    (tmp_path / "my.py").write_text(code)
    flags = [*SHORT, "--env.limit", "2", f"--{setting}", f"{tmp_path}/my.py:Mine", "--out", str(tmp_path / "run")]
    assert train_main(flags) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_graph_actor_trains_on_the_edges(tmp_path, capsys):
    flags = [*SHORT, "--env.limit", "2", "--env.copies", "4", "--env.observation", "unstable_edges"]
    assert train_main([*flags, "--out", str(tmp_path)]) == 2
    assert "only an agent.network of your own" in capsys.readouterr().err
    assert train_main([*flags, "--agent.network", "examples/graph_network.py:GraphScores", "--out", str(tmp_path)]) == 0
    assert branching_named(tmp_path).describer.edges.edges == "unstable"


def test_a_replay_buffer_keeps_its_graphs_through_a_file(small_trees, tmp_path):
    settings = AgentSettings("examples/graph_network.py:GraphScores", warm_up=100)
    agent, other = (DualSuccessorSAC(BranchingEnv(small_trees, "unstable_edges"), settings, 0) for _ in range(2))
    agent.learn(8).save_replay_buffer(tmp_path / "buffer")
    other.load_replay_buffer(tmp_path / "buffer")
    before, after = (one.replay_buffer._get_samples(np.arange(8)) for one in (agent, other))
    assert "edge_index" in after.successors
    torch.testing.assert_close(after, before, rtol=0, atol=0)


def test_the_shipped_policy_beats_fsb_and_needs_no_torch():
    program = """
import sys
from rsb.support.deadline import Deadline
from rsb.strategies.names import branching_named
from rsb.instances import load_suite
from rsb.search.run import Verification
import rsb_agents.evaluation.report
sizes = {"rsb": 0, "fsb": 0}
for instance in load_suite("validation")[:12]:
    verification = Verification(*instance.load(), share_roots=True)
    for name in sizes:
        sizes[name] += verification.run(branching_named(name), Deadline(), 500).subproblems
assert 0 < sizes["rsb"] < sizes["fsb"], sizes
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
