"""Which instances of its evaluation a study may report on."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from rsb.instances import Instance, instance_digests, load_suite
from rsb.support import InputError
from rsb_agents.settings import EnvSettings, ValidationSettings, suite_names
from rsb_agents.training import sampled

from .study import Study


class HeldOut(NamedTuple):
    names: set[tuple[str, str]]  # of suite and instance
    notes: list[str]


def held_out(study: Study, suites: Mapping[str, Sequence[Instance]]) -> HeldOut:
    """All but those on which a run learned, or by which it chose its checkpoint. They are known by their contents."""
    contents = cache(lambda suite: list(_contents(load_suite(suite)).values()))

    def used(part: EnvSettings | ValidationSettings) -> set[str]:
        listed = [one for suite in suite_names(part.suite) for one in contents(suite)]
        return {listed[place] for place in sampled(len(listed), part.limit)}

    runs, found = [own[0] for own in study.variants.values()], HeldOut(set(), [])
    reasons = {
        "chose checkpoints": set().union(*(used(run.validation) for run in runs if run.chooses_a_checkpoint)),
        "were trained on": set().union(*(used(run.env) for run in runs)),
    }
    for suite, instances in suites.items():
        left, before = _contents(instances), len(found.notes)
        for reason, seen in reasons.items():
            if dropped := [name for name, content in left.items() if content in seen]:
                found.notes.append(f"{len(dropped)} of the {len(instances)} instances of {suite} {reason}")
                left = {name: content for name, content in left.items() if content not in seen}
        if not left:
            raise InputError(
                f"{study.name}: {', and '.join(found.notes[before:])}, so none is left to report on; "
                "evaluate on another suite, or set validation.limit or `validation.keep: last`"
            )
        found.names.update((suite, name) for name in left)
    return found._replace(notes=[f"{note}, and are left out." for note in found.notes])


def _contents(instances: Sequence[Instance]) -> dict[str, str]:
    """A user's own kind of instance may say nothing of its contents."""
    digests = instance_digests(instances)
    return {one.name: digests[one.name] if one._sources() else one.name for one in instances}
