import subprocess
import sys

import pytest

from rsb.support.errors import InputError
from rsb.support.lock import locked
from rsb_agents.commands.ablate import ablate_main
from rsb_agents.commands.evaluate import evaluate_main
from rsb_agents.commands.finetune import finetune_main
from rsb_agents.commands.train import train_main

HOLDER = """
import pathlib, sys
from rsb.support.lock import locked
with locked(pathlib.Path(sys.argv[1])):
    print(flush=True)
    input()
"""


@pytest.mark.parametrize(
    ("main", "flags"),
    [(train_main, []), (evaluate_main, []), (ablate_main, ["successors"]), (finetune_main, ["n.onnx", "i.npz"])],
)
def test_a_second_command_on_one_folder_is_refused(tmp_path, capsys, main, flags):
    with locked(tmp_path):
        assert main([*flags, "--out", str(tmp_path)]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{tmp_path}: another command is writing there" in line
    assert not list(tmp_path.glob("[!.]*"))


def test_a_killed_command_leaves_the_folder_free(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match="another command"), locked(tmp_path):
            pass
        holder.kill()
    with locked(tmp_path):
        pass
