"""What each target would install on a fresh clone."""

import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
DEPENDENCIES = set(tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"])

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def installed_by(target, folder):
    for name in "Makefile", "pyproject.toml":
        shutil.copy(CHECKOUT / name, folder)
    lines = subprocess.check_output(["make", "--dry-run", target], cwd=folder, text=True).splitlines()
    assert ".venv/bin/rsb compile" in lines
    return {word for line in lines if "pip install" in line for word in shlex.split(line)}


def test_the_verifier_needs_no_package_for_learning(tmp_path):
    words = " ".join(installed_by("verifier", tmp_path))
    assert "numba" in words and "--no-deps" in words
    assert not any(name in words for name in ("torch", "gymnasium", "pandas"))


def test_the_demo_gets_every_dependency_and_only_the_tests_get_the_tools(tmp_path):
    demo = installed_by("demo", tmp_path)
    assert demo >= DEPENDENCIES | {"torch==2.13.0"}
    assert ".[dev]" in installed_by("test", tmp_path) - demo
