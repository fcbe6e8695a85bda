import operator
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from rsb.cli import main
from rsb.instances.catalogue import load_pool, networks_with_role
from rsb.jobs.choosing import open_workers
from rsb_agents.commands.ablate import ablate_main
from rsb_agents.commands.evaluate import evaluate_main
from rsb_agents.evaluation.results import read_rows

KILLS_ITS_WORKER_ONCE = """
import os, pathlib, signal

def rule(candidates):
    if candidates.depth == 2 and not (mark := pathlib.Path("killed")).exists():
        mark.write_text(os.environ.get("RAY_JOB_ID", "local"))
        os.kill(os.getpid(), signal.SIGKILL)
    return candidates.intercept
"""
NODES = """
import sys
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
for _ in range(int(sys.argv[1]) - 1):
    cluster.add_node(**node)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture(scope="module")
def start_cluster(tmp_path_factory):
    """Starts nodes on loopback, in a process of their own."""

    @contextmanager
    def start(nodes, **settings):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", NODES, str(nodes)], env=os.environ | settings, **pipes) as process:
            yield next(line.strip() for line in process.stdout if line.startswith("127.0.0.1:"))

    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks the clouds' metadata services where it runs
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps Ray on loopback, on Linux too
        yield start


@pytest.fixture(scope="module")
def cluster(start_cluster):
    with start_cluster(2) as address:
        yield address


def counts(folder):
    return [(*row[:4], row.subproblems) for row in read_rows(Path(folder))]


def test_a_killed_worker_loses_and_doubles_nothing_here_or_on_a_cluster(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(KILLS_ITS_WORKER_ONCE)
    flags = ["--suites", "validation", "--limit", "4", "--max-subproblems", "60", "--methods", "upb", "mine.py:rule"]
    assert evaluate_main([*flags, "--workers", "1", "--out", "local"]) == 0
    assert Path("killed").read_text() == "local"
    Path("killed").unlink()
    assert evaluate_main([*flags, "--ray", cluster, "--out", "ray"]) == 0
    assert Path("killed").read_text() != "local"
    assert counts("ray") == counts("local")
    assert [row[3:] for row in counts("ray")[::2]] == [row[3:] for row in counts("ray")[1::2]]
    assert len(counts("ray")) == 8


def test_instances_and_ablations_are_the_same_on_a_cluster(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images, labels = load_pool("validation")
    np.savez("images.npz", images=images[:20], labels=labels[:20])
    Path("study.yaml").write_text(
        "{seeds: [0], variants: {default: }, evaluation: {suites: local/instances.csv, max_subproblems: 100}, budget: "
        "{steps: 48, env.limit: 2, agent.warm_up: 16, validation: {limit: 1, max_subproblems: 10, rounds: 1}}}"
    )
    network = str(networks_with_role("validation")[0].path)
    for out, where in ("local", ["--workers", "1"]), ("ray", ["--ray", cluster]):
        assert main(["instances", network, "images.npz", "--count", "3", "--out", out, *where]) == 0
        assert ablate_main(["study.yaml", "--out", out, *where]) == 0
    for pattern in "instances.csv", "runs/*/agent.safetensors":
        assert next(Path("ray").glob(pattern)).read_bytes() == next(Path("local").glob(pattern)).read_bytes()
    assert counts("ray/study") == counts("local/study")


def test_both_nodes_work(cluster, tmp_path):
    def meet(place):
        import ray

        (tmp_path / str(place)).touch()
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.01)
        return ray.get_runtime_context().get_node_id()

    with open_workers(1, cluster) as workers:
        assert len(set(workers.map(meet, range(2)))) == 2


@pytest.mark.parametrize("on_ray", [False, True])
def test_a_job_that_always_kills_its_worker_runs_three_times_and_loses_only_itself(on_ray, request, tmp_path):
    fatal = partial(exec, f"import os; os.mkdir(f'{tmp_path}/{{os.getpid()}}'); os._exit(1)", {})
    jobs = [partial(abs, -1), fatal, partial(abs, -3), partial(int, "four")]
    with open_workers(1, request.getfixturevalue("cluster") if on_ray else None) as workers:
        outcomes = sorted(workers.run(operator.call, jobs), key=lambda pair: jobs.index(pair[0]))
    first, died, third, raised = (outcome for _, outcome in outcomes)
    assert (first, third, type(raised)) == (1, 3, ValueError)
    assert "died" in str(died)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="Ray has no memory monitor elsewhere")
def test_a_job_that_the_memory_monitor_kills_is_given_up_too(start_cluster, tmp_path):
    def wait_to_be_killed(folder):
        (folder / f"{os.getpid()}.run").touch()
        if len(list(folder.glob("*.run"))) <= 3:
            time.sleep(60)

    always_full = {"RAY_memory_usage_threshold": "0.001", "RAY_memory_monitor_refresh_ms": "500"}
    with start_cluster(1, **always_full) as address, open_workers(1, address) as workers:
        ((_, outcome),) = workers.run(wait_to_be_killed, [tmp_path])
    assert "died" in str(outcome)
    assert len(list(tmp_path.glob("*.run"))) <= 3  # it may be killed before it leaves its mark


def test_an_address_with_no_cluster_gets_one_line(tmp_path, capsys):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and not listening
        assert evaluate_main(["--ray", f"127.0.0.1:{ours.getsockname()[1]}", "--out", str(tmp_path)]) == 1
    assert "no Ray cluster answers there" in capsys.readouterr().err
