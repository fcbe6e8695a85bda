"""The bridge from Stable-Baselines3's training loops to a run."""

from stable_baselines3.common.callbacks import CallbackList

from .protocol import Callback


class Sb3Callback(CallbackList):
    """A callback for a Stable-Baselines3 model's `learn`. It reports each step, and checkpoints between rollouts.

    It also runs the Stable-Baselines3 callbacks that `train` was given.

    Args:
        callback: This is the callback that the algorithm's `fit` was given.
    """

    def __init__(self, callback: Callback) -> None:
        super().__init__(list(getattr(callback, "sb3_callbacks", ())))
        self._callback = callback

    def _on_rollout_start(self) -> None:
        self._callback.checkpoint()
        super()._on_rollout_start()

    def _on_step(self) -> bool:
        goes_on = self._callback.on_step(self.locals["dones"])
        return super()._on_step() and goes_on
