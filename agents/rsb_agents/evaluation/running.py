"""Running a plan. All methods of an instance run in one process, on roots that are made once and charged to each."""

import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from rsb import load_kernels
from rsb.instances import Instance
from rsb.jobs import Workers
from rsb.search import Strategy, Verification, WithOpening
from rsb.strategies import Schedule, method_named
from rsb.support import Deadline, OutOfTime, describe, one_line, progress_bar

from .certifying import certified
from .in_memory import InMemory
from .plan import Method, Plan
from .results import UNCOUNTED, Row, append_rows, open_folder, write_rows


@dataclass(frozen=True)
class _Job:
    suite: str
    instance: Instance
    methods: dict[str, Method]
    identities: dict[str, str]
    timeout: float | None
    max_subproblems: int | None
    max_work: float | None
    certify: bool

    def failed(self, error: Exception, labels: Sequence[str] = ()) -> list[Row]:
        return [self.row(label, "error")._replace(error=describe(error)) for label in labels or self.methods]

    def row(self, label: str, verdict: str) -> Row:
        return Row(self.suite, self.instance.name, label, verdict, arithmetic=self.instance.arithmetic)


def run_plan(plan: Plan, out: Path, workers: Workers, overwrite: bool = False, extend: bool = False) -> list[Row]:
    """Run what `out` does not hold yet, and return all rows in the plan's order."""
    identity = plan.identity()
    earlier = open_folder(out, identity, overwrite, extend, plan.contents())
    listed = [(suite, instance) for suite, instances in plan.suites.items() for instance in instances]
    arithmetics = {(suite, instance.name): instance.arithmetic for suite, instance in listed}
    rows = {
        row[:3]: row.within(plan.max_whole_work)
        for row in earlier
        if not isinstance(plan.methods.get(row.method), InMemory)  # nothing shows that an object is still what it was
        and row.arithmetic == arithmetics.get(row[:2], row.arithmetic)  # a suite may hold both
        and not (plan.certify and row.is_decided and not row.certified)
    }
    if list(rows.values()) != earlier:
        write_rows(out, rows.values())
    if rows:
        print(f"{out}: keeping {len(rows)} rows of an earlier run", file=sys.stderr)
    jobs = []
    for suite, instance in listed:
        if methods := {
            label: rule for label, rule in plan.methods.items() if (suite, instance.name, label) not in rows
        }:
            budget = plan.timeout_of(instance), plan.max_subproblems, plan.max_work
            jobs.append(_Job(suite, instance, methods, identity["methods"], *budget, plan.certify))
    load_kernels()  # or each worker would compile them
    with progress_bar("Evaluating", len(jobs)) as advance:
        for job, outcome in workers.run(_run, jobs):
            new = job.failed(outcome) if isinstance(outcome, Exception) else outcome
            new = [row.within(plan.max_whole_work) for row in new]
            append_rows(out, new)
            rows.update((row[:3], row) for row in new)
            for error in dict.fromkeys(row.error for row in new if row.error):
                print(f"{one_line(job.instance.name)}: {error}", file=sys.stderr)
            advance()
    ordered = [rows.pop((suite, instance.name, label)) for suite, instance in listed for label in plan.methods]
    write_rows(out, [*ordered, *rows.values()])
    return ordered


def _run(job: _Job) -> list[Row]:
    load_kernels()
    rules = {label: _strategy_of(rule, job.identities[label]) for label, rule in job.methods.items()}
    loading = Deadline(job.timeout)
    try:
        verification = Verification(*job.instance.load(loading), share_roots=True)
    except OutOfTime:
        row = job.row("", "timeout")._replace(seconds=loading.elapsed())
        return [row._replace(method=label, work=0, root_work=0, tightened=0, cuts=0) for label in rules]
    except Exception as error:  # as a row, because an error need not survive the way between processes
        return job.failed(error)
    loading_seconds, rows, results = loading.elapsed(), [], {}
    # The first search after the root finds the processor's caches cold, so each instance has an order of its own.
    for label, rule in random.Random(job.instance.name).sample(list(rules.items()), len(rules)):
        deadline = Deadline(job.timeout)
        deadline.charge(loading_seconds)
        try:
            result = results[label] = verification.run(rule, deadline, job.max_subproblems, job.max_work)
        except Exception as error:
            rows += job.failed(error, [label])
            continue
        counts = result.lookaheads, round(result.branching_seconds, 5), round(result.seconds, 5), result.subproblems
        work = result.work, result.root_work, result.tightened, result.cuts
        row = Row(job.suite, job.instance.name, label, result.verdict, "", *counts, *work, result.arithmetic)
        is_metered = type(rule) is Schedule or (isinstance(rule, WithOpening) and rule.is_metered)
        rows.append(row if is_metered else row._replace(thinking=UNCOUNTED))
    checks = {label: certified(job.instance, rules[label], results[label]) for label in results if job.certify}
    return [row._replace(certified=checks.get(row.method, "")) for row in rows]


def _strategy_of(method: Method, identity: str) -> Strategy:
    return _loaded(method, identity) if isinstance(method, str) else method.rule


@lru_cache(256)
def _loaded(name: str, identity: str) -> Strategy:
    """With the identity in the key, a program that rewrites a policy file and evaluates again gets the new one."""
    return method_named(name)
