"""The settings of a training run. Each is a flag and a YAML key; the docstrings are their help."""

import math
from dataclasses import dataclass, field
from typing import Literal

from rsb_env._errors import InputError
from rsb_env.environment import FeatureSettings


def _require(settings: object, least: float, most: float, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        if value is not None and not (least <= value <= most and math.isfinite(value)):
            wanted = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            raise InputError(f"{name} must be {wanted}, not {value}")


@dataclass(frozen=True)
class EnvSettings:
    """The environment that the agent learns in.

    Args:
        suite: The name of a suite, or the path of a VNN-COMP instances.csv.
        limit: Train on this many instances, spread evenly over the suite; null takes all.
        observation: The name of the observation.
        reward: The name of the reward.
        max_steps: Splits after which an episode is cut short.
        dive: Go on to a random child after each split, and not the worse one.
        copies: Environments that are stepped side by side, so that the actor scores them in one batch.
    """

    suite: str = "train"
    limit: int | None = None
    observation: str = "shortlist"
    features: FeatureSettings = field(default_factory=FeatureSettings)
    reward: str = "subproblems"
    max_steps: int = 32
    dive: bool = True
    copies: int = 16

    def __post_init__(self) -> None:
        _require(self, 1, math.inf, "limit", "max_steps", "copies")


@dataclass(frozen=True)
class AgentSettings:
    """The dual-successor actor-critic.

    Args:
        width: Units in each layer of the actor and the critics.
        critics: Number of critics; targets take the most pessimistic.
        target: Learn log(1 + cost), which needs a reward that is never positive, or the return itself.
        return_scale: The linear target is the return divided by this.
        discount: γ.
        backup: Value a successor by the actor's best action, or by the mean under its distribution.
        actor_loss: Match a softmax of the critics' advantages, or maximise the expected Q.
        temperature: Of that softmax, in standard deviations of the advantages at the state.
        siblings: Actions tried at each state. The first is played and the others are probed.
        sibling_weight: Weight of the critics' error in the differences between those actions.
        warm_up: Steps at the start that follow the heuristic, with no updates.
        heuristic_share: Share of later steps that follow the heuristic.
        exploration: Temperature at which the played action is drawn from the actor.
        sibling_exploration: Temperature at which the probed actions are drawn.
        buffer_size: States in the replay buffer.
        batch_size: States in each update.
        steps_per_update: Env steps for each update.
        learning_rate: Of AdamW, at the start.
        final_rate_share: Share of that rate which is left at the end of a linear decay.
        target_averaging: Share by which the slow critics move towards the critics at each update.
    """

    width: int = 32
    critics: int = 2
    target: Literal["log_size", "linear"] = "log_size"
    return_scale: float = 100.0
    discount: float = 1.0
    backup: Literal["greedy", "expected"] = "greedy"
    actor_loss: Literal["match", "expected_q"] = "match"
    temperature: float = 0.3
    siblings: int = 4
    sibling_weight: float = 10.0
    warm_up: int = 1000
    heuristic_share: float = 0.05
    exploration: float = 0.5
    sibling_exploration: float = 2.0
    buffer_size: int = 40_000
    batch_size: int = 64
    steps_per_update: int = 8
    learning_rate: float = 2e-3
    final_rate_share: float = 0.05
    target_averaging: float = 0.03

    def __post_init__(self) -> None:
        _require(self, 1, math.inf, "width", "critics", "siblings", "buffer_size", "batch_size", "steps_per_update")
        _require(self, 0, math.inf, "sibling_weight", "warm_up", "exploration", "sibling_exploration")
        _require(self, 1e-9, math.inf, "return_scale", "temperature", "learning_rate")
        _require(self, 0, 1, "discount", "heuristic_share", "final_rate_share", "target_averaging")


@dataclass(frozen=True)
class ValidationSettings:
    """How the best policy of a run is chosen.

    Args:
        suite: The name of a suite, or the path of a VNN-COMP instances.csv.
        limit: Use this many instances, spread evenly over the suite; null takes all.
        max_subproblems: The cap that the policy and FSB share. An unsolved instance is charged all of it.
        rounds: Validations, evenly spaced; the last comes at the end.
    """

    suite: str = "validation"
    limit: int | None = None
    max_subproblems: int = 2000
    rounds: int = 4

    def __post_init__(self) -> None:
        _require(self, 1, math.inf, "limit", "rounds")
        _require(self, 2, math.inf, "max_subproblems")


@dataclass(frozen=True)
class Settings:
    """A training run.

    Args:
        seed: The same seed and settings give the same policy.
        steps: Env steps to train for.
    """

    seed: int = 0
    steps: int = 50_000
    env: EnvSettings = field(default_factory=EnvSettings)
    agent: AgentSettings = field(default_factory=AgentSettings)
    validation: ValidationSettings = field(default_factory=ValidationSettings)

    def __post_init__(self) -> None:
        _require(self, 0, 2**31, "seed")
        _require(self, 1, math.inf, "steps")
