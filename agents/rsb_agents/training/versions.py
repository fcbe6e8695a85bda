"""Which code ran: the versions of Python and of the installed packages, and RSB's commit."""

import json
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution, distributions
from pathlib import Path
from typing import Any

import rsb

_DECIDING_PACKAGES = ("rsb", "numba", "numpy", "torch", "stable-baselines3")


@cache
def present_versions() -> dict[str, Any]:
    commit, is_edited = commit_of(Path(rsb.__file__).parents[1])
    names = ((found.metadata["Name"], found) for found in reversed(list(distributions())))  # the first on the path wins
    packages = {name.lower().replace("_", "-"): found.version for name, found in names if name}
    return {
        "commit": commit or _installed_commit(),
        "uncommitted_changes": is_edited,
        "verifier_version": rsb.VERIFIER_VERSION,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": dict(sorted(packages.items())),
    }


def changed_versions(recorded: dict[str, Any]) -> list[str]:
    """What differs now among the versions that bear on a result, each as `name then, now`."""

    def deciding(versions: dict[str, Any]) -> dict[str, Any]:
        packages = {name: versions["packages"].get(name) for name in _DECIDING_PACKAGES}
        ours = {"commit": versions["commit"] and versions["commit"][:10], "verifier": versions["verifier_version"]}
        return ours | {"python": versions["python"]} | packages

    then, now = deciding(recorded), deciding(present_versions())
    return [f"{name} {then[name]} (now {now[name]})" for name in then if then[name] != now[name]]


def commit_of(checkout: Path) -> tuple[str | None, bool]:
    """The commit, and whether tracked files differ from it. A repository further up is somebody else's."""

    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(checkout), *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    if (checkout / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            return git("rev-parse", "HEAD"), bool(git("status", "--porcelain", "--untracked-files=no"))
    return None, False


def _installed_commit() -> str | None:
    """pip records it for a package that came from a repository."""
    with suppress(PackageNotFoundError, KeyError, ValueError):
        return json.loads(distribution("rsb").read_text("direct_url.json") or "{}")["vcs_info"]["commit_id"]
    return None
