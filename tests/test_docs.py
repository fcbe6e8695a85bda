import os
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tiny import Tiny, specification

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]
REFERENCE = "\n".join(page.read_text(encoding="utf-8") for page in PAGES if page.parent.name == "reference")

# One process runs all pages, each in its own folder and namespace, because loading torch takes longer than any of them.
RUNNER = """
import os, pathlib, runpy, sys, traceback

for folder in sys.argv[1:]:
    os.chdir(folder)
    try:
        runpy.run_path(os.path.abspath("sample.py"), run_name="__main__")
        outcome = "ran"
    except Exception:
        outcome = traceback.format_exc()
    pathlib.Path("outcome").write_text(outcome)
"""


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


WITH_PYTHON = [page for page in PAGES if samples(page, "python")]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folders = {page: tmp_path_factory.mktemp(page.stem) for page in WITH_PYTHON}
    for page, folder in folders.items():
        blocks = samples(page, "python")
        if page.stem in ("strategies", "CONTRIBUTING"):  # a strategy is called only if the root leaves work to do
            sizes, unsafe = (12, 24, 24, 1), "(<= Y_0 -5)"
            blocks = [block + "assert result.subproblems > 0\n" for block in blocks]
        else:
            sizes, unsafe = (2, 4, 3), "(>= Y_0 Y_1)"
        if page.stem == "trees":
            shutil.copytree(CHECKOUT / "examples/trees", folder / "examples/trees")
        Tiny.random(0, sizes).save(folder / "network.onnx")
        (folder / "property.vnnlib").write_text(specification(sizes[0], sizes[-1], unsafe))
        (folder / "sample.py").write_text("\n".join(blocks), encoding="utf-8")
    run([sys.executable, "-c", RUNNER, *folders.values()], tmp_path_factory.getbasetemp())
    return {page: (folder / "outcome").read_text() for page, folder in folders.items()}


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_the_python_samples_run(page, outcomes):
    assert outcomes[page] == "ran", outcomes[page]


def test_the_commands_for_trees_run(tmp_path):
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    (commands,) = samples(CHECKOUT / "docs/how-to/trees.md", "sh")
    run(["sh", "-ec", f"{commands}python out/robot.py"], tmp_path)


def test_every_name_in_the_reference_imports():
    entries = re.findall(r"^::: (\S+)(?:\n +options:\n +members: \[(.*)\])?", REFERENCE, re.MULTILINE)
    names = [name for name, _ in entries]
    names += [f"{name}.{member}" for name, members in entries for member in re.findall(r"\w+", members)]
    assert {"rsb.verify", "rsb.Subproblem.probe", "rsb.FEATURE_NAMES", "rsb_agents.train"} <= set(names)
    for name in names:
        assert "._" not in name
        pkgutil.resolve_name(name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            text = file.read_text(encoding="utf-8")
            titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert heading in anchors + re.findall(r"^::: (\S+)", text, re.MULTILINE)
