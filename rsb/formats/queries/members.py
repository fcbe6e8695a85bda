"""Pairing each declared network with a model whose tensors have the declared types and shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from operator import mul

import numpy as np
from onnx import ValueInfoProto

from rsb.support import Deadline, InputError

from ..network import Port
from ..onnx import read_network
from ..vnnlib import REAL, DeclaredNetwork, DeclaredTensor, Specification, hull
from .fitting import Candidate, Demand, Member


def box_of(specification: Specification, deadline: Deadline, span: slice = slice(None)) -> np.ndarray:
    """[2, inputs]: it holds every region."""
    return (hull(specification, deadline).reshape(-1, 2)[span] * [-1, 1]).T + 0.0


def declared_members(
    specification: Specification, given: Mapping[str | None, Candidate], deadline: Deadline
) -> list[Member]:
    """In the order of their declarations. The key None stands for the first."""
    by_name, members = _by_name(specification, given, deadline), []
    for declared in specification.networks:
        span = slice(declared.inputs[0].start, declared.inputs[-1].span.stop)
        outputs = sum(tensor.size for tensor in declared.outputs if tensor.node is None)
        box, shapes = partial(box_of, specification, deadline, span), [tensor.shape for tensor in declared.inputs]
        member = by_name[declared.name].fitted(Demand(span.stop - span.start, outputs, box, shapes))
        member = _with_hidden(member, declared, specification.source, deadline)
        _check_types(declared.inputs, member.network.inputs, specification.source)
        _check_types(declared.outputs, member.network.outputs, specification.source)
        members.append(member)
    return members


def _by_name(
    specification: Specification, given: Mapping[str | None, Candidate], deadline: Deadline
) -> dict[str, Candidate]:
    source, names = specification.source, [network.name for network in specification.networks]
    if None in given:
        given = {names[0]: given[None]}
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"{source}: a model was given for {unknown[0]!r}, but the networks are {', '.join(names)}")
    members: dict[str, Candidate] = {}
    for network in specification.networks:
        place, member = f"{source}, line {network.line}", given.get(network.name)
        if network.equal_to:
            if member and member.model() != members[network.equal_to].model():
                raise InputError(f"{place}: {network.name} is equal-to {network.equal_to}, but their models differ")
            member = members[network.equal_to]
        if member is None:
            wanted = " ".join(f"{one.name}=FILE" for one in specification.networks if not one.equal_to)
            raise InputError(f"{place}: no model was given for the network {network.name}; name each, as in {wanted}")
        members[network.name] = member
    return members


def _with_hidden(member: Member, declared: DeclaredNetwork, source: str, deadline: Deadline) -> Member:
    """With the hidden tensors as its first outputs."""
    place, network = f"{source}, line {declared.line}", member.network
    hidden = [tensor for tensor in declared.outputs if tensor.node is not None]
    for kind, count, ports in (
        ("input", len(declared.inputs), network.inputs),
        ("output", len(declared.outputs) - len(hidden), network.outputs),
    ):
        if count != len(ports):
            raise InputError(
                f"{place}: {declared.name} declares {count} {kind} tensors, but its model has {len(ports)}"
            )
    if not hidden:
        return member
    model = member.model(deadline)
    written = {name for node in model.graph.node for name in node.output if name}
    for number, tensor in enumerate(hidden):
        if tensor.node not in written:
            raise InputError(f"{source}, line {tensor.line}: no node of the model has the output {tensor.node!r}")
        model.graph.output.insert(number, ValueInfoProto(name=tensor.node))
    name = f"{place}: the model of {declared.name}"
    network = read_network(model, deadline, network.arithmetic, name=name, box=member.box)
    return replace(member, source=model, network=network)


def _check_types(tensors: Sequence[DeclaredTensor], ports: Sequence[Port], source: str) -> None:
    for tensor, port in zip(tensors, ports, strict=True):
        place = f"{source}, line {tensor.line}: {tensor.name} is declared as"
        if tensor.element_type != REAL and port.dtype != tensor.dtype:
            raise InputError(f"{place} {tensor.element_type}, but the model's {port.name!r} is {port.dtype}")
        # The judge reshapes any tensor. Axes that are neither split nor joined are likelier in the wrong order.
        own, others = (set(accumulate(shape, mul, initial=1)) for shape in (tensor.shape, port.shape))
        if tensor.size != port.size or not (own <= others or others <= own):
            raise InputError(f"{place} {list(tensor.shape)}, but the model's {port.name!r} is {list(port.shape)}")
