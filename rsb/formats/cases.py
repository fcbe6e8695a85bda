"""Pairing a network with each region of a property, once they are known to fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rsb.support import InputError

from .network import Network
from .property import Goal, Property, Region
from .restating import restated
from .rounding import precision_of
from .ties import compares_two_outputs, with_ties
from .witness import Case


def check_sizes(network: Network, prop: Property) -> None:
    for kind, declared, actual in (
        ("inputs", prop.input_size, network.input_size),
        ("outputs", prop.output_size, network.output_size),
    ):
        if declared != actual:
            raise InputError(f"{prop.source}: declares {declared} {kind}, but the network has {actual}")


def cases_of(network: Network, prop: Property) -> list[Case]:
    check_sizes(network, prop)
    regions, integer = _within_types(network, prop)
    regions = [whole_numbers(region, integer) for region in regions]
    regions = [region for region in regions if (region.lower <= region.upper).all()]
    if network.write_head and not all(_compares_outputs(goal) for region in regions for goal in region.goals):
        network = network.write_head(network)
    searched = regions
    if rounding := network.rounding:
        network = replace(network, rounding=replace(rounding, is_whole=integer))
        searched = with_ties(_with_rounded_ends(network, regions), rounding.ties)
    if not network.is_literal:
        network, searched = restated(network, searched)
    return [
        Case(network, region, integer, None if region is written else written)
        for region, written in zip(searched, regions, strict=True)
        if region.goals or not written.goals
    ]


def _with_rounded_ends(network: Network, regions: Sequence[Region]) -> list[Region]:
    """A run reads an end of the box as the nearest number of the input's type, or as zero if that is subnormal."""
    if not regions:
        return []
    ends = np.array([(region.lower, region.upper) for region in regions])
    with np.errstate(over="ignore"):
        near = network.rounded(ends)
    near = np.where(np.isfinite(near), near, ends)  # the tape tells of an end that overflows
    tiny = np.repeat(
        [precision_of(port.dtype).stored.tiny for port in network.inputs], [port.size for port in network.inputs]
    )
    flushed = near * (np.abs(near) >= tiny)
    least, most = np.min([ends, near, flushed], axis=0)[:, 0], np.max([ends, near, flushed], axis=0)[:, 1]
    # The tape allows for an input that is fixed, which so stays one and costs the bounds nothing.
    is_kept = (ends[:, 0] == ends[:, 1]) & ~np.array([_read_inputs(region) for region in regions])
    least, most = np.where(is_kept, ends.swapaxes(0, 1), (least, most))
    parts = [region.part(lower, upper) for region, lower, upper in zip(regions, least, most, strict=True)]
    return [_with_rounded_ball(network, part) for part in parts]


def _with_rounded_ball(network: Network, region: Region) -> Region:
    if region.ball is None:
        return region
    kinds, sizes = [precision_of(port.dtype).stored for port in network.inputs], [port.size for port in network.inputs]
    unit, tiny = np.repeat([(kind.unit, kind.tiny) for kind in kinds], sizes, axis=0).T
    return replace(region, ball=region.ball.widened(unit * np.maximum(-region.lower, region.upper) + tiny))


def _read_inputs(region: Region) -> np.ndarray:
    rows = [goal.inputs for goal in region.goals if goal.inputs is not None]
    return np.abs(np.vstack([np.zeros_like(region.lower), *rows])).max(axis=0) > 0


def _within_types(network: Network, prop: Property) -> tuple[Sequence[Region], np.ndarray]:
    """The regions, cut to the range of each input's type, and which inputs are whole."""
    if not any(port.is_whole for port in network.inputs):
        return prop.regions, prop.integer
    sizes = [port.size for port in network.inputs]
    least, most = np.repeat([port.extent for port in network.inputs], sizes, axis=0).T
    regions = [region.part(np.maximum(region.lower, least), np.minimum(region.upper, most)) for region in prop.regions]
    return regions, prop.integer | np.repeat([port.is_whole for port in network.inputs], sizes)


def _compares_outputs(goal: Goal) -> bool:
    return bool((compares_two_outputs(goal) | ~goal.outputs.any(axis=1)).all())


def whole_numbers(region: Region, integer: np.ndarray) -> Region:
    """Shrink the box so that each integer input has whole, included ends."""
    if not integer.any():
        return region
    lower_open, upper_open = region.open_ends
    lower = np.where(lower_open, np.floor(region.lower) + 1, np.ceil(region.lower))
    upper = np.where(upper_open, np.ceil(region.upper) - 1, np.floor(region.upper))
    return replace(
        region,
        lower=np.where(integer, lower, region.lower),
        upper=np.where(integer, upper, region.upper),
        lower_open=lower_open & ~integer,
        upper_open=upper_open & ~integer,
    )
