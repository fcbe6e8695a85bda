"""Pairing a network with each region of a property, once they are known to fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rsb.support import InputError

from .network import Network
from .property import Goal, Property, Region
from .witness import Case


def cases_of(network: Network, prop: Property) -> list[Case]:
    for kind, declared, actual in (
        ("inputs", prop.input_size, network.input_size),
        ("outputs", prop.output_size, network.output_size),
    ):
        if declared != actual:
            raise InputError(f"{prop.source}: declares {declared} {kind}, but the network has {actual}")
    if network.softmax and not all(_compares_outputs(goal) for region in prop.regions for goal in region.goals):
        raise InputError(
            f"{prop.source}: the network ends in a Softmax, so its outputs can be compared only with each other; "
            "export it without the Softmax and state the property on the logits"
        )
    regions, integer = _within_types(network, prop)
    regions = [whole_numbers(region, integer) for region in regions]
    return [Case(network, region, integer) for region in regions if (region.lower <= region.upper).all()]


def _within_types(network: Network, prop: Property) -> tuple[Sequence[Region], np.ndarray]:
    """The regions, cut to the range of each input's type, and which inputs are whole."""
    if not any(port.is_whole for port in network.inputs):
        return prop.regions, prop.integer
    sizes = [port.size for port in network.inputs]
    least, most = np.repeat([port.extent for port in network.inputs], sizes, axis=0).T
    regions = [region.part(np.maximum(region.lower, least), np.minimum(region.upper, most)) for region in prop.regions]
    return regions, prop.integer | np.repeat([port.is_whole for port in network.inputs], sizes)


def _compares_outputs(goal: Goal) -> bool:
    """Whether each row that names an output is c·(y_i - y_j) against zero, which a softmax leaves as it is."""
    named = np.count_nonzero(goal.outputs, axis=1)
    plain = (named == 2) & (goal.outputs.sum(axis=1) == 0) & (goal.limits == 0)
    if goal.inputs is not None:
        plain &= ~goal.inputs.any(axis=1)
    return bool((plain | (named == 0)).all())


def whole_numbers(region: Region, integer: np.ndarray) -> Region:
    """Shrink the box so that each integer input has whole, included ends."""
    if not integer.any():
        return region
    lower_open, upper_open = (
        np.zeros_like(integer) if ends is None else ends for ends in (region.lower_open, region.upper_open)
    )
    lower = np.where(lower_open, np.floor(region.lower) + 1, np.ceil(region.lower))
    upper = np.where(upper_open, np.ceil(region.upper) - 1, np.floor(region.upper))
    return replace(
        region,
        lower=np.where(integer, lower, region.lower),
        upper=np.where(integer, upper, region.upper),
        lower_open=lower_open & ~integer,
        upper_open=upper_open & ~integer,
    )
