"""The bridge from Stable-Baselines3's training loops to a run."""

from stable_baselines3.common.callbacks import BaseCallback

from .protocol import Callback


class Sb3Callback(BaseCallback):
    """A callback for a Stable-Baselines3 model's `learn`. It reports each step, and checkpoints between rollouts.

    Args:
        callback: This is the callback that the algorithm's `fit` was given.
    """

    def __init__(self, callback: Callback) -> None:
        super().__init__()
        self._callback = callback

    def _on_rollout_start(self) -> None:
        self._callback.checkpoint()

    def _on_step(self) -> bool:
        return self._callback.on_step(self.locals["dones"])
