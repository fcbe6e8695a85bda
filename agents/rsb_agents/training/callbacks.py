"""What a user's callbacks see of a run."""

from collections.abc import Callable
from typing import NamedTuple

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from rsb.strategies.policies import Policy
from rsb_agents.algorithms import Algorithm

from .run_folder import Score


class Progress(NamedTuple):
    """What a callback of `train` is given after each validation. It ends the run by returning False.

    Attributes:
        steps: This counts the environment steps so far.
        score: This is the present policy's validation score.
        policy: This is the present policy, frozen.
        algorithm: This is the algorithm that is learning.
        logger: What is given to its `record` appears in TensorBoard at this step.
    """

    steps: int
    score: Score
    policy: Policy
    algorithm: Algorithm
    logger: Logger


TrainingCallback = Callable[[Progress], bool | None] | BaseCallback
