"""A run's TensorBoard log."""

import re
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from torch.utils.tensorboard.summary import hparams

from rsb.support import is_plugin
from rsb_agents.settings import Settings, flat_settings, nearest_preset

from .event_file import DirectWriter

_LONGEST_CHANGES = 80  # characters
_SECTIONS = ("agent", "env", "start_from", "steps", "episodes", "pretraining", "arithmetic")  # in a name's order


class _Output(TensorBoardOutputFormat):
    def __init__(self, folder: Path, resumed_at: int, listed: bool) -> None:
        # What a killed run logged after its last checkpoint is about to be logged again.
        self.writer = DirectWriter(folder, resumed_at + 1 if resumed_at else None, listed)
        self._is_closed = False


def open_log(folder: Path, settings: Settings, resumed_at: int, listed: bool = True) -> Logger:
    output = _Output(folder, resumed_at, listed)
    if listed and not resumed_at:
        plain = {name: v if isinstance(v, int | float) else str(v) for name, v in flat_settings(settings).items()}
        # Without a list of columns TensorBoard shows those of all runs. With one, it shows only some one run's.
        _columns, start, _end = hparams(plain, {})
        output.writer.file_writer.add_summary(start)  # type: ignore[attr-defined]
        output.writer.flush()
    return Logger(str(folder), [output])


def readable_name(settings: Settings) -> str:
    """The nearest preset, what differs from it, and the seed, as in `tree-dqn,width=64,seed=0`."""
    preset, changes = nearest_preset(settings)
    keys = [key for section in _SECTIONS for key in changes if key.partition(".")[0] == section]
    parts = ",".join(f"{key.rpartition('.')[2]}={_short(changes[key])}" for key in keys)
    if len(parts) > _LONGEST_CHANGES:
        parts = f"{parts[:_LONGEST_CHANGES].rsplit(',', 1)[0]},etc"
    return ",".join(filter(None, (preset or "default", parts, f"seed={settings.seed}")))


def _short(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "+".join(map(_short, value))
    text = f"{value:g}" if isinstance(value, float) else value.rpartition(":")[2] if is_plugin(value) else str(value)
    return re.sub(r"[^A-Za-z0-9_.+-]", "_", Path(text).name)
