"""A run's TensorBoard log."""

from pathlib import Path

from stable_baselines3.common.logger import HParam, Logger, TensorBoardOutputFormat

from rsb_agents.settings import Settings, flat_settings

from .event_file import DirectWriter

VALIDATION = "0_validation"  # TensorBoard sorts by name, and this group should come first


class _Output(TensorBoardOutputFormat):
    def __init__(self, folder: Path, resumed_at: int) -> None:
        # What a killed run logged after its last checkpoint is about to be logged again.
        self.writer = DirectWriter(folder, resumed_at + 1 if resumed_at else None)
        self._is_closed = False


def open_log(folder: Path, settings: Settings, resumed_at: int) -> Logger:
    logger = Logger(str(folder), [_Output(folder, resumed_at)])
    if not resumed_at:
        plain = {name: v if isinstance(v, int | float) else str(v) for name, v in flat_settings(settings).items()}
        metrics = dict.fromkeys((f"{VALIDATION}/ratio", f"{VALIDATION}/solved", "time/steps_per_second"), 0.0)
        logger.record("hparams", HParam(plain, metrics))
        logger.dump(0)
    return logger
