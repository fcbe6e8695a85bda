"""From the files of an instance to what the search takes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rsb.support import NEVER, Deadline, InputError

from ..arithmetic import Arithmetic
from ..cases import cases_of
from ..network import Network
from ..onnx import read_network
from ..property import Property
from ..vnnlib import merge_equal_inputs, property_of, read_specification
from ..witness import Witness
from .composing import joined
from .judge import Judge
from .layout import Layout
from .members import Member, Source, declared_members


@dataclass(frozen=True, eq=False)
class Query:
    network: Network
    prop: Property
    layout: Layout | None = None  # None where the specification speaks of `network` itself, and declares no tensors
    judge: Judge | None = None  # None where there is no file for the competition to judge

    def as_declared(self, witness: Witness) -> Witness:
        return self.layout.as_declared(witness, self.prop.regions) if self.layout else witness


def read_query(
    networks: Source | Mapping[str, Source],
    path: str | Path,
    deadline: Deadline = NEVER,
    read: Callable[[Source, Deadline, Arithmetic], Network] = read_network,
    arithmetic: Arithmetic = "rounded",
) -> Query:
    """Raises InputError or OutOfTime. `read` may keep the networks that it has read."""
    sources: dict[str | None, Source] = dict(networks.items()) if isinstance(networks, Mapping) else {None: networks}
    # Each file is imported alone first, so that a fault in it is told with its own name and nodes.
    given = {name: Member(source, read(source, deadline, arithmetic)) for name, source in sources.items()}
    specification = read_specification(path, deadline, arithmetic)
    if specification.networks:
        members = declared_members(specification, given, deadline)
    elif len(members := list(given.values())) != 1:
        raise InputError(f"{path}: a VNN-LIB 1.0 file speaks of one network, but {len(members)} were given")
    elif specification.products:
        integer = specification.integer
        # With no regions, this only checks the numbers of inputs and outputs.
        cases_of(members[0].network, Property(len(integer), specification.output_size, (), integer, str(path)))
    else:
        network, prop = members[0].network, property_of(specification, deadline)
        return Query(network, prop, None, Judge(prop, network.inputs, network.outputs, None))

    inputs = [port for member in members for port in member.network.inputs]
    outputs = [port for member in members for port in member.network.outputs]
    network, places = members[0].network, np.arange(len(specification.integer))
    if len(members) > 1 or specification.products or specification.sides:
        dtypes = list(dict.fromkeys(port.dtype for port in inputs))
        kinds = np.repeat([dtypes.index(port.dtype) for port in inputs], [port.size for port in inputs])
        specification, places = merge_equal_inputs(specification, kinds, deadline)
        network = joined(members, places, specification, deadline)
    layout, prop = Layout(specification, inputs, outputs, places), property_of(specification, deadline)
    prop = _confirming(prop, layout) if specification.rounded_asserts else prop
    judge = Judge(prop, network.inputs, outputs, layout.passes_judge if specification.networks else None)
    return Query(network, prop, layout, judge)


def _confirming(prop: Property, layout: Layout) -> Property:
    goals = {goal: replace(goal, confirm=layout.confirms) for region in prop.regions for goal in region.goals}
    regions = (replace(region, goals=tuple(map(goals.__getitem__, region.goals))) for region in prop.regions)
    return replace(prop, regions=tuple(regions))
