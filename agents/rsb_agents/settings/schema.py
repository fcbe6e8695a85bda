"""The settings of a training run. Each is a flag and a YAML key; the docstrings are their help."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from rsb.formats import Arithmetic, checked_arithmetic
from rsb.instances import arithmetic_of_suites
from rsb.strategies.features import Choices, FeatureSettings, Menu, menu_named
from rsb.strategies.policies import GraphSettings
from rsb.support import InputError, is_plugin
from rsb_env import Reward

from .opening import OpeningSettings
from .pretraining import PretrainingSettings
from .ranges import require_range

CHECKPOINT_SECONDS = 60
DEFAULT_ALGORITHM = "DualSuccessorSAC"
WAITS = ("warm_up", "actor_delay")  # the agent's settings that hold the actor back


def suite_names(suite: str | list[str]) -> tuple[str, ...]:
    return (suite,) if isinstance(suite, str) else tuple(suite)


@dataclass(frozen=True)
class EnvSettings:
    """The environment that the agent learns in.

    Args:
        suite: A suite's name, the path of a VNN-COMP instances.csv or FILE.py:FUNCTION, or a list of those.
            A suite that is listed twice is drawn twice as often.
        limit: Train on a fixed random sample of this many instances; null takes all.
        observation: Features of the shortlist or of all candidates, or the graph seen through a pretrained GCN.
            With edges or unstable_edges, an actor of your own gets the graph itself beside the shortlist.
        own_features: FILE.py:NAME of a function, or a list of them, each of which adds a feature.
        heuristic: FILE.py:FUNCTION whose scores are ω: the actor reweights them, and the warm-up follows them.
        reward: The name of a reward, or FILE.py:FUNCTION.
        reward_divisor: What the normalised rewards are divided by.
        max_steps: Steps after which an episode is cut short.
        dive: Go on to a random child after each split, and not the worse one.
        copies: Environments that are stepped side by side, on threads, and that the actor scores in one batch.
        id: The environment. Under Proof-v0 and Proof-v1 an action is any move, and the family of features is moves.
            Tabular-v0 needs tiny instances, such as those of tabular-train and tabular-validation.
        max_work: Work after which an episode of a proof is cut short, not counting its opening moves.
        thinking: Work that a proof environment adds to each step, for the policy's own decision.
        short_share: Share of the episodes of a proof that end with their opening, which is otherwise rarely seen.
        weights: One for each suite: its share of the episodes. null draws every instance equally often.
        final_weights: A curriculum: the shares move evenly from `weights` to these, which they reach at the end.
        max_opening_work: Work of its opening moves after which an episode of a proof is cut short.
            Proof-v1 also offers no move whose price is higher.
        menu: A JSON file with what is to differ from the menu of a proof environment.
    """

    suite: str | list[str] = "train"
    limit: int | None = None
    observation: Literal["shortlist", "all", "graph", "edges", "unstable_edges"] = "shortlist"
    features: FeatureSettings = field(default_factory=FeatureSettings)
    graph: GraphSettings = field(default_factory=GraphSettings)
    own_features: str | None = None
    heuristic: str | None = None
    reward: str = "subproblems"
    reward_divisor: int = 1000
    max_steps: int = 32
    dive: bool = True
    copies: int = 16
    id: Literal["Branching-v0", "Proof-v0", "Proof-v1", "Tabular-v0"] = "Branching-v0"
    max_work: float | None = None
    thinking: int = 0
    short_share: float = 0.0
    weights: list[float] | None = None
    final_weights: list[float] | None = None
    max_opening_work: float | None = None
    menu: str | None = None

    def __post_init__(self) -> None:
        require_range(
            self, 1, math.inf, "limit", "reward_divisor", "max_steps", "copies", "max_work", "max_opening_work"
        )
        require_range(self, 0, math.inf, "thinking")
        require_range(self, 0, 1, "short_share")
        if self.final_weights is not None and self.weights is None:
            raise InputError("final_weights needs weights")
        for name, weights in ("weights", self.weights), ("final_weights", self.final_weights):
            count = len(suite_names(self.suite))
            if weights is not None and not (
                len(weights) == count and min(weights) >= 0 and 0 < sum(weights) < math.inf
            ):
                raise InputError(f"{name} must be a number of at least 0 for each of the {count} suites, not all 0")
        if not self.is_proof:
            if self.features.family == "moves" or any(
                (self.max_work, self.max_opening_work, self.thinking, self.short_share, self.menu)
            ):
                raise InputError(
                    "limits on work, thinking, short_share, menu and the family 'moves' need a Proof env.id"
                )
        elif self.observation in ("all", "graph"):
            raise InputError(
                f"{self.id} has no observation '{self.observation}'; use shortlist, edges or unstable_edges"
            )
        elif self.reward.lower() == "subproblems":
            raise InputError(
                f"under the reward '{self.reward}' every move but a split is free; "
                f"give {self.id} the reward metered_work, as the preset proof does"
            )

    @property
    def is_proof(self) -> bool:
        return self.id.startswith("Proof")

    @property
    def is_tabular(self) -> bool:
        return self.id == "Tabular-v0"

    @property
    def offered(self) -> Menu:
        version = "v1" if self.id == "Proof-v1" else "v0"
        menu = menu_named(self.menu or version, version)
        return (
            menu if menu.fixed_opening else menu.changed(dearest=min(self.max_opening_work or math.inf, menu.dearest))
        )

    @property
    def splitting(self) -> Choices:
        return "opening" if self.is_proof and not self.offered.fixed_opening else self.described.splitting

    @property
    def described(self) -> FeatureSettings:
        return replace(self.features, family="moves") if self.is_proof else self.features


@dataclass(frozen=True)
class AgentSettings:
    """The algorithm, which by default is the dual-successor actor-critic. Another reads the settings that it needs.

    Args:
        network: set; pointer, as published, which needs the graph observation; or FILE.py:CLASS for your own actor.
        glimpses: Of a pointer network.
        multiply: Multiply the actor's weights by the heuristic's score ω.
        critic_output: A pointer critic gives one Q for each candidate, or a scalar for the action that it is shown.
        successors: Learn from both children, or from twice the value of one that is drawn at random.
        successor_masks: The target counts a child's value where the search continues, or where it has terminated.
        width: Units in each layer of the actor and the critics.
        critics: Number of critics; targets take the most pessimistic.
        target: Learn log(1 + cost), which needs a reward that is never positive, or the return itself.
        return_scale: The linear target is the return divided by this.
        discount: γ.
        backup: Value a successor by the actor's best action, or by the mean under its distribution.
        actor_loss: Match a softmax of the critics' advantages, maximise the expected Q, or imitate strong branching.
            In a proof environment it imitates the schedule.
        temperature: Of that softmax, in standard deviations of the advantages at the state.
        siblings: Actions tried at each state. The first is played and the others are probed.
        sibling_weight: Weight of the critics' error in the differences between those actions.
        warm_up: Steps at the start that follow the heuristic. Updates wait for them, or for half a buffer.
            A run cuts them to a third of its budget.
        actor_delay: Steps at the start in which only the critics learn. A run cuts them to a third of its budget.
        heuristic_share: Share of later steps that follow the heuristic.
        exploration: Temperature at which the played action is drawn from the actor.
        sibling_exploration: Temperature at which the probed actions are drawn.
        buffer_size: States in the replay buffer.
        batch_size: States in each update.
        minibatches: Parts in which the gradient of a batch is accumulated.
        steps_per_update: Env steps for each update of the critics.
        critic_updates: Updates of the critics for each update of the actor.
        learning_rate: Of AdamW, at the start.
        final_rate_share: Share of that rate which is left at the end of a linear decay.
        target_averaging: Share by which the slow critics move towards the critics at each update.
        algorithm: DualSuccessorSAC, TreeDQN, LookaheadAC, EvolutionStrategy, or FILE.py:CLASS for your own.
        options: The algorithm's own settings, each given as agent.options.NAME.
        largest_spread: A cap on the standard deviation in the temperature, so that bad moves do not blur the rest.
        entropy: The α of soft actor-critic: what a nat of the actor's entropy at a state is worth in reward.
            It needs the backup `expected`.
    """

    network: str = "set"
    glimpses: int = 1
    multiply: bool = True
    critic_output: Literal["per_candidate", "scalar"] = "per_candidate"
    successors: Literal["both", "sampled"] = "both"
    successor_masks: Literal["continuation", "termination"] = "continuation"
    width: int = 32
    critics: int = 1
    target: Literal["log_size", "linear"] = "log_size"
    return_scale: float = 100.0
    discount: float = 1.0
    backup: Literal["greedy", "expected"] = "greedy"
    actor_loss: Literal["match", "expected_q", "imitation"] = "match"
    temperature: float = 0.3
    siblings: int = 4
    sibling_weight: float = 10.0
    warm_up: int = 1000
    actor_delay: int = 0
    heuristic_share: float = 0.05
    exploration: float = 0.5
    sibling_exploration: float = 2.0
    buffer_size: int = 40_000
    batch_size: int = 64
    minibatches: int = 1
    steps_per_update: int = 8
    critic_updates: int = 1
    learning_rate: float = 0.01
    final_rate_share: float = 0.05
    target_averaging: float = 0.1
    algorithm: str = DEFAULT_ALGORITHM
    options: dict[str, Any] = field(default_factory=dict, hash=False)
    largest_spread: float | None = None
    entropy: float = 0.0

    def __post_init__(self) -> None:
        require_range(
            self, 1, math.inf, "width", "critics", "siblings", "buffer_size", "batch_size", "steps_per_update"
        )
        require_range(
            self, 0, math.inf, "sibling_weight", "warm_up", "actor_delay", "exploration", "sibling_exploration"
        )
        require_range(self, 1e-9, math.inf, "return_scale", "temperature", "learning_rate", "largest_spread")
        require_range(self, 0, 1, "discount", "heuristic_share", "final_rate_share", "target_averaging")
        require_range(self, 0, 1e9, "entropy")
        require_range(self, 1, self.batch_size, "minibatches")
        require_range(self, 1, 1000, "critic_updates")
        require_range(self, 0, 16, "glimpses")
        if self.network not in ("set", "pointer") and not is_plugin(self.network):
            raise InputError(f"network must be set, pointer or FILE.py:CLASS, not '{self.network}'")
        if self.entropy and self.backup != "expected":
            raise InputError("an entropy term needs the backup 'expected', as the best action alone has no entropy")
        if self.critic_output == "scalar" and self.network != "pointer":
            raise InputError("the critic_output 'scalar' needs the network 'pointer'")

    def check_reward(self, reward: Reward, seen_positive: bool = False) -> None:
        if self.target == "log_size" and (reward.can_be_positive or seen_positive):
            raise InputError(
                f"the target 'log_size' cannot take the reward '{reward.name}', which can be positive; use 'linear'"
            )


@dataclass(frozen=True)
class ValidationSettings:
    """How the best policy of a run is chosen.

    Args:
        suite: A suite's name, the path of a VNN-COMP instances.csv or FILE.py:FUNCTION, or a list of those.
        limit: Use a fixed random sample of this many instances; null takes all.
        max_subproblems: The cap that the policy and FSB share. An unsolved instance is charged all of it.
        rounds: Validations, evenly spaced; the last comes at the end.
        max_work: The cap on the search that takes its place in a proof environment, beside the schedule.
        keep: The policy of the best validation, or of the last. Then these instances choose nothing.
    """

    suite: str | list[str] = "validation"
    limit: int | None = None
    max_subproblems: int = 2000
    rounds: int = 4
    max_work: float = 1e10
    keep: Literal["best", "last"] = "best"

    def __post_init__(self) -> None:
        require_range(self, 1, math.inf, "limit", "rounds", "max_work")
        require_range(self, 2, math.inf, "max_subproblems")


@dataclass(frozen=True)
class Settings:
    """A training run.

    Args:
        format: The version of this form of settings. A file of format 1 speaks of exact arithmetic.
        seed: The same seed and settings give the same policy.
        steps: Env steps to train for.
        episodes: Stop sooner, after this many episodes.
        start_from: A policy whose actor training goes on from: rsb, learned, a file or a run folder.
        arithmetic: With rounded, proofs hold for each network as it runs; with exact, for real numbers alone.
            null leaves it to the suites: the built-in ones are exact, and your own are rounded.
    """

    format: Literal[2] = 2
    seed: int = 0
    steps: int = 50_000
    episodes: int | None = None
    start_from: str | None = None
    env: EnvSettings = field(default_factory=EnvSettings)
    agent: AgentSettings = field(default_factory=AgentSettings)
    pretraining: PretrainingSettings = field(default_factory=PretrainingSettings)
    validation: ValidationSettings = field(default_factory=ValidationSettings)
    arithmetic: Arithmetic | None = None
    opening: OpeningSettings = field(default_factory=OpeningSettings)

    def __post_init__(self) -> None:
        require_range(self, 0, 2**31, "seed")
        require_range(self, 1, math.inf, "steps", "episodes")
        if self.arithmetic is not None:
            checked_arithmetic(self.arithmetic)
        if self.opening.planned and self.env.id != "Proof-v1":
            raise InputError("opening.planned needs env.id Proof-v1")
        if self.agent.network == "pointer" and self.env.observation != "graph":
            raise InputError("the network 'pointer' needs the observation 'graph'")
        if self.env.observation in ("edges", "unstable_edges") and not is_plugin(self.agent.network):
            raise InputError(f"only an agent.network of your own reads the observation '{self.env.observation}'")

    @property
    def common_arithmetic(self) -> Arithmetic | None:
        """That of all its instances, if it or the suites' names tell. Runs are compared by this."""
        names = *suite_names(self.env.suite), *suite_names(self.validation.suite)
        return arithmetic_of_suites(names, self.arithmetic)

    @property
    def chooses_a_checkpoint(self) -> bool:
        """Whether the validation instances bear on which policy the run keeps."""
        return self.validation.keep == "best" and (self.validation.rounds > 1 or self.start_from is not None)

    def budgeted_agent(self) -> AgentSettings:
        """The agent's settings, with waits short enough to leave the actor most of the run."""
        most = min(self.steps, self.episodes * self.env.max_steps if self.episodes else self.steps) // 3
        agent = self.agent
        return replace(agent, warm_up=min(agent.warm_up, most), actor_delay=min(agent.actor_delay, most))
