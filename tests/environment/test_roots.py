import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rsb
from rsb.bounds import folding
from rsb.instances import load_suite
from rsb_env import BranchingEnv, ProofEnv, RootCache
from tiny import run


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RSB_CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
def narrowings(monkeypatch):
    """Those with an optimiser that were computed."""
    made, recalled = [], folding.recalled
    monkeypatch.setattr(
        folding, "recalled", lambda compute, inputs: recalled(lambda: made.append(1) or compute(), inputs)
    )
    return made


def instance(family):
    return next(one for one in load_suite("hard-validation") if one.name.startswith(family))


def steps_on(instance):
    env, proof = BranchingEnv([instance]), ProofEnv([instance])
    seen = [env.reset(), env.step(0), proof.reset()]
    for move in rsb.Attack(1), rsb.Rebound(), rsb.Split(0):
        seen.append(proof.step(proof.action_of(lambda subproblem, move=move: move)))
    return seen


@pytest.mark.parametrize("family", ["dense", "cnn", "smooth"])
def test_roots_from_the_disk_give_the_same_steps_and_work(folder, narrowings, family):
    first, cold = steps_on(instance(family)), len(narrowings)
    np.testing.assert_equal(steps_on(instance(family)), first)
    assert len(narrowings) - cold < cold / 2


def test_a_damaged_or_misplaced_file_is_made_again(folder):
    first, files = steps_on(instance("dense")), sorted(folder.glob("roots/*/*"))
    contents = [file.read_bytes() for file in files]
    files[0].write_bytes(contents[0][:-8] + bytes(7) + b"\1")
    files[1].write_bytes(contents[2])
    files[2].write_bytes(b"")
    np.testing.assert_equal(steps_on(instance("dense")), first)
    assert [file.read_bytes() for file in files] == contents


@pytest.mark.parametrize("family", ["dense", "cnn"])
def test_the_work_is_the_same_whichever_files_are_there(folder, family):
    def work():
        return RootCache([instance(family)]).analysis(0).work

    cold = work()
    for file in sorted(folder.glob("roots/*/*"), key=lambda file: file.stat().st_mtime_ns)[-3:]:
        file.unlink()
        assert work() == cold


def test_the_files_of_other_code_go_after_a_week(folder):
    old, recent, other = (folder / "roots" / name for name in ("0" * 16, "1" * 16, "mine"))
    for one in old, recent, other:
        (one / "file").mkdir(parents=True)
        os.utime(one, (0, time.time() - 24 * 3600 * (6 if one == recent else 8)))
    RootCache([instance("smooth")]).fill()
    assert [one.exists() for one in (old, recent, other)] == [False, True, True]


def test_another_box_reads_nothing_of_this_ones(folder, monkeypatch):
    steps_on(other := instance("dense"))
    other.region.upper[other.region.upper.argmax()] -= 1e-3
    after = steps_on(other)
    monkeypatch.setenv("RSB_CACHE_DIR", str(folder / "empty"))
    np.testing.assert_equal(after, steps_on(other))


def test_a_verification_never_uses_the_disk_and_an_env_needs_none(folder, monkeypatch):
    run(*instance("dense").load(), rsb.strategy_named("fsb"), 2)
    assert not list(folder.iterdir())
    (folder / "file").touch()
    monkeypatch.setenv("RSB_CACHE_DIR", str(folder / "file"))
    assert RootCache([instance("dense")]).fill() == 1


def test_threads_compute_a_root_once():
    cache = RootCache([instance("smooth")], splitting="moves")
    with ThreadPoolExecutor(4) as pool:
        assert len({root for roots in pool.map(cache.roots, [0] * 8) for root in roots}) == 1
