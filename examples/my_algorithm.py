"""A learning algorithm. In a config: `agent.algorithm: examples/my_algorithm.py:Imitation`."""

import torch
from stable_baselines3.common.vec_env import VecEnv
from torch.nn.functional import cross_entropy

from rsb import Strong
from rsb_agents import (
    Actor,
    AgentSettings,
    Callback,
    Policy,
    State,
    describer_of,
    load_torch_state,
    observations_of,
    torch_state,
    trimmed,
)


class Imitation:
    """The actor plays, and learns what strong branching would have done in each state that it reaches."""

    def __init__(self, env: VecEnv, settings: AgentSettings, seed: int) -> None:
        torch.manual_seed(seed)
        env.seed(seed * env.num_envs)  # env i gets this plus i
        describer = describer_of(env)
        self.env, self.actor = env, Actor(describer, settings)
        self.teacher = Strong(max(describer.features.by_intercept, 1))  # it tries only candidates on the shortlist
        self.optimiser = torch.optim.Adam(self.actor.parameters(), settings.learning_rate)

    def fit(self, steps: int, callback: Callback) -> None:
        if not callback.steps:  # a resumed run is in the middle of its episodes
            self.env.reset()
        while callback.steps < steps:
            callback.checkpoint()
            logits = self.actor(trimmed(observations_of(self.env)))
            loss = cross_entropy(logits, torch.tensor(self.env.env_method("action_of", self.teacher)))
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            callback.logger.record_mean("train/actor_loss", loss.item())

            actions = torch.distributions.Categorical(logits=logits).sample()
            _, _, dones, _ = self.env.step(actions.numpy())
            if not callback.on_step(dones):
                break

    def freeze(self) -> Policy:
        return self.actor.freeze()

    def export_state(self) -> State:
        return State(torch_state(self.actor, self.optimiser), {})

    def restore_state(self, state: State) -> None:
        load_torch_state(state.arrays, self.actor, self.optimiser)
