"""What each package lets others see, and what the verifier loads."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

from tiny import ABSOLUTE

CHECKOUT = Path(__file__).parents[1]
TOPS = [CHECKOUT / name for name in ("rsb", "rsb_check", "rsb_env", "rsb_trees", "agents/rsb_agents")]
FOLDERS = {
    ".".join(file.parent.relative_to(top.parent).parts): file.parent for top in TOPS for file in top.rglob("*.py")
}


def exports_of(*files):
    """What the package's `__init__` imports, or its stub if it loads lazily."""
    for file in filter(Path.exists, files):
        imports = (node for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.ImportFrom))
        return {alias.asname or alias.name for node in imports for alias in node.names}
    return None


EXPORTS = {package: exports_of(folder / "__init__.pyi", folder / "__init__.py") for package, folder in FOLDERS.items()}


def imports_past_the_list(source, package):
    """A package's modules are open to itself and to the packages inside it."""
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        is_from = isinstance(node, ast.ImportFrom)
        start = resolve_name("." * node.level + (node.module or ""), package) + "." if is_from else ""
        for name in (start + alias.name for alias in node.names):
            owner = max((one for one in EXPORTS if f"{name}.".startswith(f"{one}.")), key=len, default=name)
            is_listed = name == owner or name.removeprefix(f"{owner}.") in (EXPORTS[owner] or ())
            if not (is_listed or f"{package}.".startswith(f"{owner}.")):
                yield name


def test_each_package_lists_its_names():
    assert {"rsb", "rsb.bounds.kernel", "rsb_agents.evaluation"} <= EXPORTS.keys()
    assert [package for package, names in EXPORTS.items() if names is None] == []


def test_no_source_imports_past_another_packages_list():
    files = [(file, package) for package, folder in FOLDERS.items() for file in folder.glob("*.py*")]
    files += [(file, "") for folder in (CHECKOUT, CHECKOUT / "examples") for file in folder.glob("*.py")]
    assert [
        f"{file.relative_to(CHECKOUT)}: {name}"
        for file, package in files
        if file.suffix in (".py", ".pyi")
        for name in imports_past_the_list(file.read_bytes(), package)
    ] == []


@pytest.mark.parametrize(
    "line", ["from rsb.search.driver import Search", "from ..search import driver", "import rsb.search.driver"]
)
def test_the_check_sees_each_form_of_import(line):
    assert len(list(imports_past_the_list(line, "rsb.strategies"))) == 1


def test_a_verification_loads_neither_gymnasium_nor_torch_and_starts_no_telemetry(tmp_path):
    program = (
        "import os, sys; os.environ.pop('ORT_DISABLE_TELEMETRY', 0); import rsb; "
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1' and 'onnxruntime' not in sys.modules; "
        "print(rsb.verify_box(sys.argv[1], -1, 1, [([1], -0.5)]).verdict, "
        "*{'gymnasium', 'torch'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, ABSOLUTE.save(tmp_path / "n.onnx")], text=True)
    assert printed.split() == ["unsat"]
