"""The scales on which critics learn the return. On each, larger is better."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from rsb_agents.settings import AgentSettings

_LARGEST_LOG_SIZE = 16.0  # keeps an early overestimate from feeding on itself


class Target(ABC):
    """A scale on which a critic learns returns, together with the dual-successor backup on that scale."""

    def __init__(self, discount: float) -> None:
        self._discount = discount

    def bellman(self, rewards: Tensor, successor_values: Tensor, successor_masks: Tensor) -> Tensor:
        """Returns r + γ (c₊ V₊ + c₋ V₋) on this scale. Rewards are [...]; values and bool masks are [..., 2]."""
        onward = torch.where(successor_masks, self.to_return(successor_values), 0).sum(-1)
        return self.to_value(rewards + self._discount * onward)

    def with_bonus(self, values: Tensor, bonus: Tensor) -> Tensor:
        """Returns the values of returns that are larger by `bonus`."""
        return self.to_value(self.to_return(values) + bonus)

    def slope(self, values: Tensor) -> Tensor:
        """Returns what one unit of return is worth on this scale, near these values."""
        returns = self.to_return(values).detach().requires_grad_()
        return torch.autograd.grad(self.to_value(returns).sum(), returns)[0]

    @abstractmethod
    def to_value(self, returns: Tensor) -> Tensor:
        """Puts returns on this scale."""

    @abstractmethod
    def to_return(self, values: Tensor) -> Tensor:
        """Turns values on this scale back into returns."""


class LogSize(Target):
    """-log(1 + cost), so that small and large trees weigh alike."""

    def with_bonus(self, values: Tensor, bonus: Tensor) -> Tensor:
        return self.to_value((self.to_return(values) + bonus).clamp(max=0))

    def to_value(self, returns: Tensor) -> Tensor:
        return -torch.log1p(-returns)

    def to_return(self, values: Tensor) -> Tensor:
        return -torch.expm1(-values.clamp(-_LARGEST_LOG_SIZE, 0))


class Linear(Target):
    """The published target: the return itself, in units of `scale`."""

    def __init__(self, discount: float, scale: float) -> None:
        super().__init__(discount)
        self._scale = scale

    def to_value(self, returns: Tensor) -> Tensor:
        return returns / self._scale

    def to_return(self, values: Tensor) -> Tensor:
        return values * self._scale


def target_for(settings: AgentSettings) -> Target:
    """Returns the target that the settings `target`, `return_scale`, `discount` and `successors` describe."""
    weight = settings.discount * (2 if settings.successors == "sampled" else 1)  # one child stands for both
    return Linear(weight, settings.return_scale) if settings.target == "linear" else LogSize(weight)
