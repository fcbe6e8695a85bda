"""From whatever `evaluate` is given to the methods of a plan."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rsb.search import Strategy, WithOpening
from rsb.strategies import Schedule, method_named
from rsb.support import InputError
from rsb_env import AgentRule

from .in_memory import InMemory
from .plan import Method, named_methods


def as_rule(agent: Any, observation: Any = None) -> Strategy:
    """Turns an agent into what `rsb.verify` takes as `branching=`, and `evaluate` as an agent.

    Args:
        agent: A function from an observation to an action, a Stable-Baselines3 model or policy, or an agent with a
            method `freeze`. A branching rule is returned as it is.
        observation: What the agent sees, as in `evaluate`.
    """
    if isinstance(agent, WithOpening | Schedule):
        return agent
    if isinstance(agent, type):
        raise InputError(f"{agent.__name__} is a class, not an agent")
    if callable(freeze := getattr(agent, "freeze", None)) and isinstance(frozen := freeze(), WithOpening):
        return frozen
    if "stable_baselines3" in sys.modules:  # or else this is none of its models, and torch need not load
        from stable_baselines3.common.base_class import BaseAlgorithm
        from stable_baselines3.common.policies import BasePolicy

        from .sb3_rules import sb3_rule

        if isinstance(agent, BaseAlgorithm | BasePolicy):
            return sb3_rule(agent, observation)
    if not callable(agent):
        raise InputError(f"an agent is a function of an observation, a model or a method's name, not {agent!r:.60}")
    return AgentRule(agent, "shortlist" if observation is None else observation)


def methods_of(agents: Any, baselines: str | Sequence[str] = (), observation: Any = None) -> dict[str, Method]:
    """The agents by their labels, and then the baselines."""
    methods: dict[str, Method] = {}
    if isinstance(agents, str | Path):
        methods |= named_methods([str(agents)], None)
    else:
        for label, agent in (agents if isinstance(agents, Mapping) else {_label_of(agents): agents}).items():
            if not (isinstance(label, str) and label.strip() and label.isprintable()):
                raise InputError(f"a label is a line of text, not {label!r:.60}")
            methods[label] = _method_of(label, agent, observation)
    for label, name in named_methods([baselines] if isinstance(baselines, str) else baselines, None).items():
        if methods.setdefault(label, name) != name:
            raise InputError(f"two methods have the label {label}")
    if not methods:
        raise InputError("there is no agent and no baseline to evaluate")
    return methods


def _method_of(label: str, agent: Any, observation: Any) -> Method:
    if isinstance(agent, str | Path):
        method_named(str(agent))  # refuses a bad one before any work is done
        return str(agent)
    try:
        return InMemory(label, as_rule(agent, observation))
    except InputError as error:
        raise InputError(f"{label}: {error}") from None


def _label_of(agent: Any) -> str:
    name = getattr(agent, "__name__", type(agent).__name__)
    return name if name.isidentifier() else "agent"
