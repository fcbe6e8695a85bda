"""`install_tool.sh` on machines that are played by stand-ins for python3, apt-get and sudo."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "vnncomp" / "install_tool.sh"
# One program under many names. It makes an environment by copying itself, and has ensurepip once apt-get has run.
STAND_IN = """#!/bin/sh
name=${0##*/}
for last; do :; done
case "$name $*" in
    "id -u") echo "$USER_ID"; exit ;;
    "python3 -c"*version_info*) [ -e "$HOME/has_venv" ] && [ "$MINOR" -ge 11 ]; exit ;;
    "python3 -c"*) [ -e "$HOME/has_venv" ]; exit ;;
    "python3 -m venv"* | "uv venv"*) mkdir -p "$last/bin"; for new in pip uv rsb; do cp "$0" "$last/bin/$new"; done ;;
    apt-get*install*python3-venv*) : > "$HOME/has_venv" ;;
esac
echo "$name $*" >> "$HOME/log"
[ "$name" != sudo ] || exec "$@"
"""


@pytest.mark.parametrize(
    ("minor", "has_venv", "user", "programs"),
    [
        (12, True, 1000, "python3"),
        (12, False, 0, "apt-get apt-get python3"),
        (10, False, 1000, "sudo apt-get sudo apt-get python3 pip uv"),
    ],
)
def test_it_gets_what_the_machine_lacks_and_no_more(tmp_path, minor, has_venv, user, programs):
    for folder in "bin", "vnncomp":
        (tmp_path / folder).mkdir()
    for name in "dirname", "mktemp", "rm", "env", "mkdir", "cp":
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    for name in "python3", "apt-get", "sudo", "id":
        (tmp_path / "bin" / name).write_text(STAND_IN)
        (tmp_path / "bin" / name).chmod(0o755)
    if has_venv:
        (tmp_path / "has_venv").touch()
    environment = {"PATH": tmp_path / "bin", "HOME": tmp_path, "MINOR": str(minor), "USER_ID": str(user)}
    subprocess.run([shutil.copy(SCRIPT, tmp_path / "vnncomp"), "v1"], env=environment, check=True, timeout=60)
    *before, install, last = (tmp_path / "log").read_text().splitlines()
    assert [line.split()[0] for line in before] == programs.split()
    assert install.startswith("pip install") and install.endswith("--editable .")
    assert last == "rsb compile"
