import gc
import itertools
import multiprocessing
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

SLOW = ("tests/test_docs", "tests/workbench", "tests/evaluation", "tests/agents", "tests/trees")


def pytest_collection_modifyitems(items):
    """Slow files go first, so that all workers end together."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW))
    gc.freeze()  # or every full collection walks torch and all tests again


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["RSB_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """The public benchmark data, which lies beside the checkout where it is present at all."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "vnncomp").is_dir():
        pytest.skip("../shared is not present")
    return folder


@pytest.fixture
def no_attacks(monkeypatch):
    """Leave every counterexample to the search and its leaves. A strategy that asks for `Attack` still gets one."""
    monkeypatch.setattr("rsb.search.Rules.attacks", False)
    for module in "run", "late_attacks":
        monkeypatch.setattr(f"rsb.search.{module}.attack", lambda *arguments, **keywords: None)


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    """A torch device that takes every batch, however small."""
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    monkeypatch.setattr("rsb.bounds.offloading._LEAST_BATCH", 1)
    return request.param


@pytest.fixture(scope="session")
def random_policy():
    from rsb.strategies.features.lookahead import FEATURE_NAMES
    from rsb.strategies.policies.policy import ActorShape, Policy
    from rsb.strategies.policies.set_network import weight_shapes

    random = np.random.default_rng(0)
    shapes = weight_shapes(len(FEATURE_NAMES), 8)
    return Policy(
        {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}, ActorShape(width=8)
    )


@pytest.fixture(scope="session")
def small_trees():
    """The roots of some validation instances that FSB proves in 20 to 300 subproblems."""
    from rsb.instances import load_suite
    from rsb.strategies.heuristics.rules import Fsb
    from rsb_env import RootCache
    from tiny import run

    def is_small(instance):
        result = run(*instance.load(), Fsb(), 300)
        return result.verdict == "unsat" and result.subproblems >= 20

    return RootCache(list(itertools.islice(filter(is_small, load_suite("validation")), 3)))


@pytest.fixture(scope="session")
def browser():
    from selenium import webdriver

    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in (
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--window-size=1400,1000"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture(scope="session", autouse=True)
def _preloaded_workers():
    """Stable-Baselines3's workers fork from one server, which then imports torch once for all of them."""
    multiprocessing.set_forkserver_preload(["stable_baselines3.common.vec_env", "rsb_env.branching"])


@pytest.fixture(scope="session")
def small_proofs():
    """Roots for Proof-v0: a ReLU network with several goals, a sigmoid one, and one whose inputs are split."""
    from rsb_env import RootCache
    from tiny import Tiny, TinyRobustness

    cache = RootCache(
        [
            TinyRobustness(Tiny.random(1, (16, 24, 24, 4)), 0.3, "relu", 0.4),
            TinyRobustness(Tiny.random(1, (16, 24, 24, 3), "Sigmoid"), 1.0, "sigmoid"),
            TinyRobustness(Tiny.random(1, (4, 32, 32, 3)), 1.0, "box"),
        ],
        splitting="moves",
    )
    assert [root.problem.splits for index in range(3) for root in cache.roots(index)] == [
        "neurons",
        "neurons",
        "inputs",
    ]
    return cache
