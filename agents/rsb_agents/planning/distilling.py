"""Fitting an opener to plans. It minimises the logarithm of the whole cost, so that all instances weigh alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from rsb.strategies import FeatureSettings, Menu
from rsb.strategies.policies import Describer, Policy
from rsb_agents.networks import Actor, Observations
from rsb_agents.settings import AgentSettings, OpeningSettings

from .plans import END, Plan

# None of these depends on the order of attacks and attempts, or on one before the last.
_FEATURES = (
    "all_intercepts", "all_errors", "spread", "splits_left", "tree_ahead", "split_work", "candidates", "input_share",
    "layers", "has_curves", "is_box", "rebound_leaves", "rebound_gain", "goals", "all_trees_ahead", "all_gaps",
    "attack_level", "relaxed", "margin", "all_splits_left", "later_share", "later_intercepts", "last_intercepts",
    "unstable_share", "weights", "pass_work", "attempted", "attempt_closed", "attempt_waiting", "is_forced",
    "is_rebound", "is_attack", "is_attempt", "price", "price_to_ahead", "size", "forecast_gain", "forecast_value",
)  # fmt: skip
_SAFEGUARDS = [_FEATURES.index(name) for name in ("is_rebound", "is_attempt")]
_KNOWN_EXACTLY = "has_curves", "is_box", "rebound_leaves", "attack_level", "attempted", "is_forced"
_IS_NOISY = [place < min(_SAFEGUARDS) and name not in _KNOWN_EXACTLY for place, name in enumerate(_FEATURES)]
_PLANS_AT_ONCE, _PLAYS = 96, 48
_FIRST_ENTROPY = 0.05


def opener_describer(menu: Menu) -> Describer:
    """Its one split stands for the whole search."""
    others = {name: () for name in ("splits", "tightenings", "cuts", "optimisations", "gate", "chooser")}
    own = menu.changed(**others, propagates=False, features=_FEATURES)
    return Describer(FeatureSettings(by_intercept=1, by_error=0, family="moves"), menu=own)


class _Played(NamedTuple):
    regrets: np.ndarray  # [plans, plays]: the logarithm of the whole cost over the least
    plays: np.ndarray  # these three have an entry for each move
    states: np.ndarray
    actions: np.ndarray


class _Batch:
    def __init__(self, plans: Sequence[Plan]) -> None:
        sizes = np.array([len(plan.mask) for plan in plans])
        self._firsts, (*arrays, starts, bests, _, _, _) = sizes.cumsum() - sizes, zip(*plans, strict=True)
        self._features, self._mask, self._costs, after = map(np.concatenate, arrays)
        self._after = np.where(after == END, END, after + self._firsts.repeat(sizes)[:, None])
        self._starts, self._bests = np.array(starts), np.array(bests)
        self.is_risky: Any = self._features[..., _SAFEGUARDS].any(1).all(-1)

    def observations(self, states: np.ndarray | slice) -> Observations:
        return {
            "features": torch.from_numpy(self._features[states]),
            "mask": torch.from_numpy(self._mask[states]).float(),
        }

    @torch.no_grad()
    def play(self, actor: Actor, plays: int, random: np.random.Generator | None) -> _Played:
        """Without a generator, the best action is played."""
        logits = actor(self.observations(slice(None))).numpy()
        going, states, spent = (
            np.arange(len(self._firsts) * plays),
            self._firsts.repeat(plays),
            self._starts.repeat(plays),
        )
        steps = []
        while len(going):
            actions = (logits[states] + (random.gumbel(size=(len(states), logits.shape[1])) if random else 0)).argmax(1)
            steps.append((going, states, actions))
            spent[going] += self._costs[states, actions]
            states = self._after[states, actions]
            going, states = going[states != END], states[states != END]
        return _Played(np.log(spent.reshape(-1, plays) / self._bests[:, None]), *np.hstack(steps))


def _actor(describer: Describer, width: int, start: Policy | None) -> Actor:
    actor = Actor(describer, AgentSettings(width=start.shape.width if start else width, multiply=False))
    if start:
        actor.scores.load_state_dict({name: torch.tensor(array[None]) for name, array in start.weights.items()})
    return actor


def regrets(opener: Policy, plans: Sequence[Plan]) -> np.ndarray:
    """For each plan, the logarithm of the opener's whole cost over the least."""
    return _Batch(plans).play(_actor(opener.describer, 0, opener), 1, None).regrets[:, 0]


def distil(
    plans: Sequence[Plan], describer: Describer, settings: OpeningSettings, seed: int, start: Policy | None = None
) -> Policy:
    """By policy gradients, with each plan's mean as the baseline."""
    random = np.random.default_rng(seed)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        actor = _actor(describer, settings.width, start)
    optimiser = torch.optim.AdamW(actor.parameters(), weight_decay=0 if start else settings.weight_decay)
    noise = settings.noise * np.concatenate([plan.features[:, 0] for plan in plans]).std(0) * _IS_NOISY

    def shifted(plan: Plan) -> Plan:
        return plan._replace(features=plan.features + random.normal(0, noise).astype(np.float32))

    for update in range(settings.updates):
        left = 1 - update / settings.updates
        optimiser.param_groups[0]["lr"] = settings.learning_rate * left
        batch = _Batch([shifted(plans[place]) for place in random.permutation(len(plans))[:_PLANS_AT_ONCE]])
        played = batch.play(actor, _PLAYS, random)
        losses = played.regrets + settings.tail * played.regrets.clip(0) ** 2
        losses.ravel()[played.plays[batch.is_risky[played.states] & (played.actions == 0)]] += settings.runaway
        excess = (losses - losses.mean(1, keepdims=True)).ravel()[played.plays]
        seen, places = np.unique(played.states, return_inverse=True)
        logs = actor(batch.observations(seen)).log_softmax(-1)
        entropy = -(logs.exp() * logs).sum(-1)[places]
        loss = logs[places, played.actions] * torch.from_numpy(excess).float() - _FIRST_ENTROPY * left * entropy
        optimiser.zero_grad()
        (loss.sum() / losses.size).backward()
        optimiser.step()
    return actor.freeze()
