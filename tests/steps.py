"""The least that an algorithm needs of a training run."""

from stable_baselines3.common.logger import Logger


class Steps:
    def __init__(self):
        self.steps, self.logger = 0, Logger(None, [])

    def checkpoint(self):
        pass

    def on_step(self, dones):
        self.steps += len(dones)
        return True
