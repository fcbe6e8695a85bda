"""How each hand-made strategy sets up the compiled loop."""

from functools import partial
from typing import Any

import numpy as np

from rsb.bounds.kernel import BABSR_MAX, MAXIMUM, best_by_lookahead, best_candidates, bound_children, descend, scores
from rsb.search import STRETCHES, Levels, Progress, Stretch, Subproblem, Terms, trails
from rsb.strategies.heuristics import (
    REDUCTIONS,
    Babsr,
    Fsb,
    Polarity,
    Schedule,
    Upb,
    compiled_forecast,
    follows_forecasts,
    forecast_memory,
)

from ..own import AsStrategy
from .addresses import Address, address_of
from .loop import Kernels, Plan, Shortlist, run_rule, run_schedule

_found: dict[str, Any] = {}


def _kernels(subproblem: Subproblem) -> Kernels:
    if "kernels" not in _found:
        problem, states, chosen = subproblem.problem, np.empty((2, 0), np.float32), np.empty(0, np.int32)
        folded, objective, scratch, state = problem.folded, problem.objective, problem.scratch, states[0]
        _found["kernels"] = Kernels(
            address_of(best_candidates, folded, scratch, state, problem.own_bias, 0, 0, 0, chosen),
            address_of(best_by_lookahead, folded, objective, scratch, state, problem.own_bias, 0, 0, 0, chosen),
            address_of(bound_children, folded, objective, scratch, state, 0, 0, 0.0, states),
            address_of(descend, folded, objective, scratch, state, scratch.meter),
        )
    return _found["kernels"]


def _forecast(subproblem: Subproblem, schedule: Schedule) -> Address:
    if "forecast" not in _found:
        problem, state = subproblem.problem, np.empty(0, np.float32)
        _found["forecast"] = address_of(
            compiled_forecast, problem.folded, problem.scratch, state, 0.0, trails.NO_TRAIL, schedule.model,
            problem.layer_position, *forecast_memory(problem.folded),
        )  # fmt: skip
    return _found["forecast"]


def _run(shortlist: Shortlist, plan: Plan | None, subproblem: Subproblem, terms: Terms, levels: Levels) -> Progress:
    problem, chosen = subproblem.problem, np.empty(shortlist.by_intercept + shortlist.by_other, np.int32)
    numbers = (run_rule if plan is None else run_schedule).call(
        problem.folded, problem.objective, problem.scratch, subproblem.state, problem.own_bias, terms, levels,
        _kernels(subproblem), shortlist, chosen, plan,
    )  # fmt: skip
    return Progress(*numbers)


def _by_rule(by_intercept: int, by_other: int, way: int, looks_ahead: bool = False) -> Stretch:
    return partial(_run, Shortlist(by_intercept, by_other, way, looks_ahead), None)


def _by_schedule(schedule: Schedule, subproblem: Subproblem) -> Stretch | None:
    if not follows_forecasts(subproblem):
        return None
    problem, longest = subproblem.problem, max(round(schedule.shortlist), 1)
    plan = Plan(
        _forecast(subproblem, schedule), schedule.model,
        float(schedule.least_left), float(schedule.lookahead), float(schedule.shortlist),
        subproblem.trail, problem.layer_position, *forecast_memory(problem.folded),
    )  # fmt: skip
    return partial(_run, Shortlist(longest, 0, MAXIMUM, True), plan)


def _by_wrapped_rule(strategy: AsStrategy, subproblem: Subproblem) -> Stretch | None:
    return STRETCHES[type(strategy.rule)](strategy.rule, subproblem) if type(strategy.rule) in STRETCHES else None


STRETCHES[Polarity] = lambda rule, _: _by_rule(0, 1, scores.POLARITY)
STRETCHES[Upb] = lambda rule, _: _by_rule(1, 0, BABSR_MAX)
STRETCHES[Babsr] = lambda rule, _: _by_rule(0, 1, rule.score)
STRETCHES[Fsb] = lambda rule, _: _by_rule(rule.by_intercept, rule.by_babsr, REDUCTIONS[rule.reduce], looks_ahead=True)
STRETCHES[Schedule] = _by_schedule
STRETCHES[AsStrategy] = _by_wrapped_rule
