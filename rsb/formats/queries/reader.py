"""From the files of an instance to what the search takes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rsb.support import NEVER, Deadline, InputError

from ..arithmetic import Arithmetic
from ..box import box_of_ends, box_property
from ..cases import check_sizes
from ..network import Network
from ..onnx import Shape, read_network
from ..property import Property
from ..vnnlib import merge_equal_inputs, property_of, read_specification, with_its_ball
from ..witness import Witness
from .composing import joined
from .fitting import Candidate, Demand, Read, Source
from .judge import Judge
from .layout import Layout
from .members import box_of, declared_members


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
    read: Read = read_network,
    arithmetic: Arithmetic = "rounded",
    shape: Shape | None = None,
) -> Query:
    """Raises InputError or OutOfTime. `read` may keep the networks that it has read."""
    sources: dict[str | None, Source] = dict(networks.items()) if isinstance(networks, Mapping) else {None: networks}
    # Each file is imported alone first, so that a fault in it is told with its own name and nodes.
    given = {name: Candidate(source, read, deadline, arithmetic, shape) for name, source in sources.items()}
    try:
        specification = read_specification(path, deadline, arithmetic)
    except InputError as refusal:
        raise next((one.plain for one in given.values() if isinstance(one.plain, InputError)), refusal) from None
    if specification.networks:
        members = declared_members(specification, given, deadline)
    elif len(given) != 1:
        raise InputError(f"{path}: a VNN-LIB 1.0 file speaks of one network, but {len(given)} were given")
    else:
        integer, box = specification.integer, partial(box_of, specification, deadline)
        members = [one.fitted(Demand(len(integer), specification.output_size, box)) for one in given.values()]
        check_sizes(members[0].network, Property(len(integer), specification.output_size, (), integer, str(path)))
    if len(members) == 1 and not specification.sides and not (alone := with_its_ball(specification)).products:
        specification = alone
    if not (specification.networks or specification.products):
        network, prop = members[0].network, property_of(specification, deadline)
        return Query(network, prop, None, Judge(prop, network.inputs, network.outputs, None))

    inputs = [port for member in members for port in member.network.inputs]
    outputs = [port for member in members for port in member.network.outputs]
    network, places = members[0].network, np.arange(len(specification.integer))
    if len(members) > 1 or specification.products or specification.sides:
        dtypes = list(dict.fromkeys(port.dtype for port in inputs))
        kinds = np.repeat([dtypes.index(port.dtype) for port in inputs], [port.size for port in inputs])
        specification, places = merge_equal_inputs(specification, kinds, deadline)
        specification = with_its_ball(specification)
        network = joined(members, places, specification, deadline)
    layout, prop = Layout(specification, inputs, outputs, places), property_of(specification, deadline)
    prop = _confirming(prop, layout) if specification.rounded_asserts else prop
    judge = Judge(prop, network.inputs, outputs, layout.passes_judge if specification.networks else None)
    return Query(network, prop, layout, judge)


def _confirming(prop: Property, layout: Layout) -> Property:
    goals = {goal: replace(goal, confirm=layout.confirms) for region in prop.regions for goal in region.goals}
    regions = (replace(region, goals=tuple(map(goals.__getitem__, region.goals))) for region in prop.regions)
    return replace(prop, regions=tuple(regions))


def box_query(
    source: Source,
    lower: ArrayLike,
    upper: ArrayLike,
    unsafe: Sequence[tuple[ArrayLike, ArrayLike]],
    integer: ArrayLike,
    deadline: Deadline,
    read: Read = read_network,
    arithmetic: Arithmetic = "rounded",
    shape: Shape | None = None,
) -> Query:
    """Of a property that is given as arrays."""
    box, outputs = box_of_ends(lower, upper), None
    with suppress(LookupError, TypeError, ValueError):  # `box_property` tells what is wrong
        outputs = np.shape(unsafe[0][0])[-1]
    demand = Demand(box.shape[1] if box.shape[1] > 1 else None, outputs, lambda: box, [np.shape(lower)])
    network = Candidate(source, read, deadline, arithmetic, shape).fitted(demand).network
    return Query(network, box_property(network, lower, upper, unsafe, integer))
