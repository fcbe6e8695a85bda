"""Strategies that the loop can ask without leaving compiled code."""

import ctypes
from functools import cache
from typing import Any

from rsb.compiled import Struct, workspace

from . import engine
from .engine import Node, Plan, Request
from .moves import Move
from .problem import Strategy, Subproblem
from .translating import requested


def plan_for(decide: Any, settings: Struct) -> Plan:
    """`decide` is a kernel of the settings' address, a node, a request and a workspace. It returns an integer."""
    plan = Plan(decide=_address_of(decide), settings=ctypes.addressof(settings))
    plan.kept = settings
    return plan


@cache
def _address_of(decide: Any) -> int:
    return decide.address(0, Node(), Request(), workspace())


def plan_of(strategy: Strategy) -> Plan | None:
    """None for one that Python has to ask. A user's subclass of one of ours may choose otherwise."""
    return getattr(strategy, "plan", None) if type(strategy).__module__.startswith("rsb.") else None


def move_by(plan: Plan, subproblem: Subproblem) -> Move:
    subproblem.check_open()
    engine.decide.call(plan, subproblem.node, request := Request(), workspace())
    return requested(subproblem.problem.relaxation, request)


class _PlainSplit:
    """Splits the candidate that the relaxations' cost to the bound owes most to."""

    plan = Plan()

    def __call__(self, subproblem: Subproblem) -> Move:
        return move_by(self.plan, subproblem)


plain_split = _PlainSplit()
