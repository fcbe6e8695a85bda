"""What training asks of an algorithm, and what it offers in return. See docs/how-to/algorithms.md."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from rsb.strategies.policies import Policy
from rsb_agents.networks import Observations
from rsb_agents.settings import AgentSettings


class State(NamedTuple):
    """An algorithm's part of a checkpoint.

    The environments and the global random generators of NumPy and torch are saved for it.

    Attributes:
        arrays: These are NumPy arrays of numbers, by name.
        data: This is anything else, in a form that JSON can hold.
    """

    arrays: dict[str, np.ndarray]
    data: dict[str, Any]


class Callback(Protocol):
    """The training run, as an algorithm sees it.

    Attributes:
        steps: This counts the environment steps so far, including those before the run was resumed.
        logger: What is given to its `record` or `record_mean` appears in TensorBoard.
    """

    steps: int
    logger: Logger

    def on_step(self, dones: np.ndarray) -> bool:
        """Counts one step of each environment, and validates the policy if that is due.

        Args:
            dones: This is true for each environment whose episode has just ended.

        Returns:
            The result is false once the run has had all of its episodes, and the algorithm should then stop.
        """

    def checkpoint(self) -> None:
        """Saves a checkpoint if one is due. Call it where `export_state` holds all that is needed to go on."""


class Algorithm(Protocol):
    """A way to learn a policy. Any class with these methods will do, and it need not inherit from this one.

    Training also uses each of these members if the algorithm has it:

    - The dataclass `Options` declares the algorithm's own settings, which `options_of(settings, Options)` reads.
    - A keyword `device` of `__init__` is given the run's torch device. Any other device than the CPU needs it.
    - The static method `check(settings, describer, reward)` raises an `InputError` for a run that cannot work. It is
      called before the run folder is touched.
    - The method `start_from(policy)` takes over a policy's weights. The setting `start_from` needs it.
    - The number `actor_updates` counts the updates of the policy. No policy is kept while it is zero.
    - The attribute `memory` is a `Memory`, which checkpoints save a piece at a time.
    - The method `critic()` returns a `Critic` or None. Validation logs how well a critic is calibrated.
    - The method `save_weights(path)` writes the file `agent.safetensors` at the end of the run.
    """

    def __init__(self, env: VecEnv, settings: AgentSettings, seed: int) -> None:
        """Makes an untrained algorithm, and seeds the environments and every random generator that it uses.

        Args:
            env: This is a Stable-Baselines3 vector environment that has not been reset.
            settings: These are the run's `agent` settings, of which the algorithm reads those that it needs.
            seed: The same seed and settings must give the same policy.
        """

    def fit(self, steps: int, callback: Callback) -> None:
        """Learns until `callback.steps` reaches `steps`, or until `callback.on_step` returns false.

        Args:
            steps: This is the budget of the whole run, in environment steps.
            callback: It must be told of every step. If its `steps` is not zero at the start, the run was resumed, and
                the environments must not be reset.
        """

    def freeze(self) -> Policy:
        """Returns a copy of the present policy, which validation runs and the run folder keeps."""

    def export_state(self) -> State:
        """Returns all that a new instance needs in order to go on exactly as this one would."""

    def restore_state(self, state: State) -> None:
        """Takes over what `export_state` returned. The environments are already back in their episodes."""


class Memory(Protocol):
    """A ring buffer that is too large to write whole at each checkpoint, such as a `DualSuccessorBuffer`.

    Attributes:
        added: This counts the entries ever added, including those that were overwritten.
        buffer_size: The buffer keeps this many of the latest entries.
    """

    added: int
    buffer_size: int

    def export(self, first: int) -> dict[str, np.ndarray]:
        """Returns the entries from the one numbered `first` to the latest."""

    def restore(self, first: int, arrays: dict[str, np.ndarray]) -> None:
        """Puts back what `export(first)` returned. Earlier entries are restored first."""


class Critic(NamedTuple):
    """An algorithm's estimates of the return of the subtree under each split.

    Attributes:
        q: This function gives the values [batch, candidates] of a batch of observations.
        to_value: This function puts returns on the scale of those values.
        discount: The returns are discounted by this factor at each level of the tree.
    """

    q: Callable[[Observations], Tensor]
    to_value: Callable[[Tensor], Tensor]
    discount: float
