"""Pairing each declared network with a model whose tensors have the declared types and shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from onnx import ModelProto, ValueInfoProto

from rsb.support import Deadline, InputError

from ..network import Network, Port
from ..onnx import read_model, read_network
from ..vnnlib import REAL, DeclaredNetwork, DeclaredTensor, Specification

Source = str | Path | ModelProto


@dataclass(frozen=True, eq=False)
class Member:
    """One of the networks of a query."""

    source: Source
    network: Network

    def model(self, deadline: Deadline) -> ModelProto:
        return read_model(self.source if isinstance(self.source, ModelProto) else Path(self.source), deadline)


def declared_members(
    specification: Specification, given: Mapping[str | None, Member], deadline: Deadline
) -> list[Member]:
    """In the order of their declarations. The key None stands for the first."""
    by_name, members = _by_name(specification, given, deadline), []
    for declared in specification.networks:
        member = _adapted(by_name[declared.name], declared, specification.source, deadline)
        _check_types(declared.inputs, member.network.inputs, specification.source)
        _check_types(declared.outputs, member.network.outputs, specification.source)
        members.append(member)
    return members


def _by_name(specification: Specification, given: Mapping[str | None, Member], deadline: Deadline) -> dict[str, Member]:
    source, names = specification.source, [network.name for network in specification.networks]
    if None in given:
        given = {names[0]: given[None]}
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"{source}: a model was given for {unknown[0]!r}, but the networks are {', '.join(names)}")
    members: dict[str, Member] = {}
    for network in specification.networks:
        place, member = f"{source}, line {network.line}", given.get(network.name)
        if network.equal_to:
            if member and member.model(deadline) != members[network.equal_to].model(deadline):
                raise InputError(f"{place}: {network.name} is equal-to {network.equal_to}, but their models differ")
            member = members[network.equal_to]
        if member is None:
            wanted = " ".join(f"{one.name}=FILE" for one in specification.networks if not one.equal_to)
            raise InputError(f"{place}: no model was given for the network {network.name}; name each, as in {wanted}")
        members[network.name] = member
    return members


def _adapted(member: Member, declared: DeclaredNetwork, source: str, deadline: Deadline) -> Member:
    """With the hidden tensors as its first outputs, and each symbolic batch axis at the declared length."""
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
    batches = {
        port.name: tensor.shape[0]
        for tensor, port in zip(declared.inputs, network.inputs, strict=True)
        if tensor.size > 1 and tensor.shape != port.shape == (1, *tensor.shape[1:])
    }
    if not hidden and not batches:
        return member
    model = member.model(deadline)
    for value in model.graph.input:
        if value.name in batches and (axis := value.type.tensor_type.shape.dim[0]).dim_value <= 0:
            axis.dim_value = batches[value.name]
    written = {name for node in model.graph.node for name in node.output if name}
    for number, tensor in enumerate(hidden):
        if tensor.node not in written:
            raise InputError(f"{source}, line {tensor.line}: no node of the model has the output {tensor.node!r}")
        model.graph.output.insert(number, ValueInfoProto(name=tensor.node))
    name = f"{place}: the model of {declared.name}"
    return Member(model, read_network(model, deadline, member.network.arithmetic, name=name))


def _check_types(tensors: Sequence[DeclaredTensor], ports: Sequence[Port], source: str) -> None:
    for tensor, port in zip(tensors, ports, strict=True):
        place = f"{source}, line {tensor.line}: {tensor.name} is declared as"
        if tensor.element_type != REAL and port.dtype != tensor.dtype:
            raise InputError(f"{place} {tensor.element_type}, but the model's {port.name!r} is {port.dtype}")
        # Axes of length 1 need not match, as in VNN-COMP's own queries.
        if [length for length in tensor.shape if length != 1] != [length for length in port.shape if length != 1]:
            raise InputError(f"{place} {list(tensor.shape)}, but the model's {port.name!r} is {list(port.shape)}")
