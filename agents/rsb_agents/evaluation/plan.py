"""What an evaluation runs: which methods on which instances, under which budget."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rsb.formats import Arithmetic
from rsb.instances import (
    Instance,
    digest,
    instance_digests,
    is_built_in_suite,
    joined_arithmetics,
    load_suite,
    unique_names,
)
from rsb.strategies import SHIPPED, is_built_in, method_identity, method_named, split_method
from rsb.support import InputError, is_plugin

from .in_memory import InMemory

Method = str | InMemory  # a name is as `method_named` takes it

_LABELLED = re.compile(r"([^:=/\\]+)=(.+)")


@dataclass(frozen=True)
class Plan:
    suites: dict[str, Sequence[Instance]]
    methods: Mapping[str, Method]  # by label
    timeout: float | None = None
    max_subproblems: int | None = None
    max_work: float | None = None
    max_whole_work: float | None = None  # a verdict after this much, with the root's, does not count
    certify: bool = False

    def timeout_of(self, instance: Instance) -> float | None:
        """A cap alone lifts the suite's timeout, which would cut a slow method's count short."""
        is_open = self.timeout is None and self.max_subproblems is None and self.max_work is None
        return instance.timeout if is_open else self.timeout

    def identity(self) -> dict[str, Any]:
        """What two runs must share for their rows to belong in one table."""
        return {
            "suites": {
                name: digest(repr([(instance.name, instance.timeout) for instance in instances]).encode())
                for name, instances in self.suites.items()
            },
            "methods": {
                label: method_identity(rule) if isinstance(rule, str) else rule.identity
                for label, rule in self.methods.items()
            },
            "timeout": self.timeout,
            "max_subproblems": self.max_subproblems,
            "max_work": self.max_work,
            "arithmetic": {
                name: joined_arithmetics(instance.arithmetic for instance in instances)
                for name, instances in self.suites.items()
            },
        }

    def contents(self) -> dict[str, dict[str, str]]:
        """A digest of each instance. A missing file is left to its own row of errors."""
        return {name: instance_digests(instances) for name, instances in self.suites.items()}


def suite_named(name: str) -> str:
    return name.lower() if is_built_in_suite(name.lower()) else name


def named_suites(
    names: Sequence[str], limit: int | None, arithmetic: Arithmetic | None = None
) -> dict[str, Sequence[Instance]]:
    names = list(dict.fromkeys(map(suite_named, names)))
    labels = unique_names([_suite_label(name) for name in names])
    return {label: load_suite(name, arithmetic)[:limit] for label, name in zip(labels, names, strict=True)}


def named_methods(names: Sequence[str], policy: Path | None) -> dict[str, str]:
    """Each name is as `method_named` takes it, with any `label=` before it. Given a `policy`, `rsb` stands for that."""
    methods: dict[str, str] = {}
    policy_is_used = False
    for name in names:
        labelled = _LABELLED.fullmatch(name)
        label, rule = labelled.groups() if labelled and not os.path.exists(name) else (name, name)
        prefix, bare = split_method(rule)
        if policy and bare.partition(":")[0].lower() == SHIPPED:
            rule, policy_is_used = f"{prefix}{policy.absolute()}{bare[len(SHIPPED) :]}", True
        label = label.lower() if is_built_in(label) else label
        if methods.setdefault(label, rule).lower() != rule.lower():
            raise InputError(f"two methods have the label {label}")
        method_named(rule)  # refuses a bad one before any work is done
    if policy and not policy_is_used:
        raise InputError(f"{policy}: a policy runs as the method {SHIPPED}, which --methods leaves out")
    return methods


def _suite_label(name: str) -> str:
    if is_built_in_suite(name) or is_plugin(name):
        return name.rpartition(":")[2]
    path = Path(name).resolve()
    return path.name if path.is_dir() else path.parent.name if path.name.lower() == "instances.csv" else path.stem
