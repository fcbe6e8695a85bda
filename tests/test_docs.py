import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tiny import Tiny, specification

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page, "python")], ids=lambda page: page.name)
def test_the_python_samples_run(page, tmp_path):
    Tiny.random(0, (2, 4, 3)).save(tmp_path / "network.onnx")
    (tmp_path / "property.vnnlib").write_text(specification(2, 3, "(>= Y_0 Y_1)"))
    (tmp_path / "sample.py").write_text("\n".join(samples(page, "python")), encoding="utf-8")
    run([sys.executable, "sample.py"], tmp_path)


def test_the_commands_for_trees_run(tmp_path):
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    (commands,) = samples(CHECKOUT / "docs/trees.md", "sh")
    run(["sh", "-ec", f"{commands}python out/robot.py"], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
