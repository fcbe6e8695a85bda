"""The batches in torch against the kernel. They run on torch's CPU device, and on a GPU where there is one."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from curved import CURVED, curved_model
from rsb.bounds import Effort, Relaxation, device_rows
from rsb.bounds.device import Member, proposed_ends, proposed_leaves, stages_of
from rsb.bounds.device.batch import Batch
from rsb.bounds.device.ends import start_of
from rsb.compiled import workspace
from rsb.formats.onnx import read_network
from rsb.search import Cut, Split, Tighten, engine, on_device, plain_split
from rsb.support import NEVER, Deadline, OutOfTime
from tiny import Tiny, case_of, dual_root, rough_children

NETWORKS = {
    "relu": lambda: Tiny.random(0, (6, 30, 30, 30, 2)).network(),
    "skip": lambda: Tiny.random(1, (6, 20, 20, 2), skip=True).network(),
    "sigmoid": lambda: Tiny.random(2, (6, 16, 16, 2), "Sigmoid").network(),
    **{kind: lambda kind=kind: read_network(curved_model(kind)) for kind in CURVED},
}
each_network = pytest.mark.parametrize("name", NETWORKS)


@cache
def sampled(name, rows=1):
    """A case whose goal only the best of some points meets, and the points."""
    network = NETWORKS[name]()
    points = np.random.default_rng(0).uniform(-1.3, 1.3, (4000, network.input_size)).clip(-1, 1)
    weights = np.array([[1, 0.3], [1, -0.3]])[:rows]
    return case_of(network, weights, (network.evaluate(points) @ weights.T).max(axis=1).min()), points


def root_of(name, rows=1, device=None):
    case, _ = sampled(name, rows)
    return dual_root(case, Relaxation(case.network, case.region, Effort(5)), device=device)


@cache
def parents_of(name, rows=1):
    """Open subproblems of one relaxation, with boxes and cuts of their own."""
    found = [root_of(name, rows)]
    for choose in lambda _: Cut(5), lambda one: Split(int(one.inputs.id[one.depth])), lambda _: Cut(), plain_split:
        found += [child for one in found[-3:] for child in one.probe(choose(one)).children if child.needs_a_move]
    return found


def members_of(subproblems):
    return [Member(one.folded, one.problem.frame_of(one.node).objective, one.state) for one in subproblems]


def of_each_batch(subproblems, device, act):
    batches = (Batch(stages_of(one.folded, device), *start_of(one, device)) for one in members_of(subproblems))
    return np.array([act(batch).item() for batch in batches])


def width_of(name, effort):
    """Of all root intervals, which must hold the samples."""
    (case, points), network = sampled(name), sampled(name)[0].network
    lower, upper = np.vstack(Relaxation(network, case.region, effort, threads=2).intervals).T
    variables = network.variables(points)
    z = np.vstack([one.weight @ variables[: one.weight.shape[1]] + one.bias[:, None] for one in network.layers])
    assert ((lower <= z.min(axis=1)) & (z.max(axis=1) <= upper)).all()
    return (upper - lower).sum()


@pytest.mark.parametrize("name", ["relu", "skip", "sigmoid"])
@pytest.mark.parametrize("rows", [1, 2])
def test_a_batch_starts_from_the_kernels_bounds(name, rows, device):
    parents = parents_of(name, rows)
    assert name == "sigmoid" or len({(one.folded.cut_owner >= 0).sum() for one in parents}) > 2
    bounds = of_each_batch(parents, device, Batch.score)
    np.testing.assert_allclose(bounds, [one.bound for one in parents], rtol=1e-3, atol=1e-4)


@each_network
@pytest.mark.parametrize("rows", [1, 2])
def test_a_batch_raises_bounds_about_as_far_as_the_kernel(name, rows, device):
    rough = [child for one in parents_of(name, rows)[::4] for child in rough_children(one, plain_split(one))]
    nodes = [one.problem.copy_of(one) for one in rough]
    for node in nodes:
        engine.bound_anew(node, node.state[:0], 30, 1.0, workspace())
    by_kernel = sum(max(-node.bound, 0) for node in nodes)
    by_torch = -of_each_batch(rough, device, lambda batch: batch.optimise(30, 1.0, NEVER)).clip(max=0).sum()
    before = sum(one.gap for one in rough)
    assert before - by_torch > 0.75 * (before - by_kernel) > 0


@pytest.mark.parametrize(("name", "leaves"), [("relu", 1), ("relu", 12), ("sigmoid", 1), ("curves", 1), ("stairs", 1)])
def test_root_intervals_are_about_as_narrow_as_the_kernels(name, leaves, device):
    before, effort = width_of(name, Effort(10 if leaves > 1 else 0)), Effort(10, leaves)
    by_kernel, by_torch = width_of(name, effort), width_of(name, replace(effort, device=device))
    assert by_torch != by_kernel
    assert before - by_torch > 0.85 * (before - by_kernel) > 0


def test_curves_branch_in_the_kernel(device):
    assert width_of("sigmoid", Effort(10, 4, device=device)) == width_of("sigmoid", Effort(10, 4))


def test_a_small_batch_stays_in_the_kernel():
    assert width_of("relu", Effort(10, device="absent")) == width_of("relu", Effort(10))


@pytest.mark.parametrize("name", ["relu", "sigmoid", "curves", "stairs"])
def test_tightening_gains_about_as_much_as_the_kernels(name, device):
    def gain(root):
        (child,) = root.probe(Tighten(np.append(root.inputs.id, root.neurons.id), 8)).children
        return np.diff(root.problem.intervals(root) - child.problem.intervals(child), axis=0).sum()

    by_kernel, by_torch = gain(root_of(name)), gain(root_of(name, device=device))
    assert by_torch != by_kernel
    assert by_torch > 0.7 * by_kernel > 0


@pytest.mark.parametrize("change", [("memory._MOST_BYTES", 200_000), ("stages._SMALL", 0)], ids=["parts", "sparse"])
def test_the_layout_on_the_device_changes_nothing(change, device, monkeypatch):
    def results():
        root = root_of("relu", device=device)
        bounds = of_each_batch(
            root.probe(plain_split(root)).children, device, lambda batch: batch.optimise(1, 1.0, NEVER)
        )
        return *bounds, width_of("relu", Effort(5, device=device)), root.probe(Tighten()).children[0].bound

    expected = results()
    monkeypatch.setattr("rsb.bounds.device.stages._MOST_ZEROS", 0)
    monkeypatch.setattr(f"rsb.bounds.device.{change[0]}", change[1])
    np.testing.assert_allclose(results(), expected, rtol=0.01)


@pytest.mark.parametrize("scale", [0, 1, np.nan])
def test_a_device_that_lies_moves_no_root_interval_too_far(scale, device, monkeypatch):
    random = np.random.default_rng(0)

    def lies(*arguments):
        found = proposed_leaves(*arguments)
        neuron, parent = (random.permuted(array, axis=0) for array in (found.neuron, found.parent))
        return type(found)(found.bound + 1e3, parent, neuron, scale * found.multipliers)

    honest = width_of("relu", Effort(5, 4, device=device))
    monkeypatch.setattr(device_rows, "proposed_leaves", lies)
    assert width_of("relu", Effort(5, 4, device=device)) > honest


def test_a_device_that_lies_tightens_nothing(device, monkeypatch):
    told = []

    def lies(*arguments):
        for end in proposed_ends(*arguments):
            told.append(end)
            yield end._replace(at=np.float32(-1e9 if end.is_upper else 1e9))

    monkeypatch.setattr(on_device, "proposed_ends", lies)
    root = root_of("relu", device=device)
    (child,) = root.probe(Tighten(np.append(root.inputs.id, root.neurons.id))).children
    assert told
    assert not child.closed
    assert (child.problem.intervals(child) == root.problem.intervals(root)).all()
    assert (child.folded.box == root.folded.box).all()


def test_a_long_batch_keeps_to_the_deadline(device):
    root = root_of("relu", device=device)
    with pytest.raises(OutOfTime):
        root.problem.apply(root, Tighten(iterations=10_000), Deadline(1e-9))


class OnlyMeta(TorchDispatchMode):
    """Counts the uploads, and fails on any other operation with an array that is not on the meta device."""

    uploads = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        if function in (torch.ops.aten.lift_fresh.default, torch.ops.aten._to_copy.default):
            self.uploads += not arguments[0].is_meta
        else:
            assert all(one.is_meta for one in tree_leaves((arguments, result)) if getattr(one, "ndim", 0)), function
        return result


class Finished(Exception):
    pass


@pytest.mark.parametrize("job", ["curves", "ends", "rows"])
def test_a_batch_stays_on_its_device_and_never_waits_for_the_host(job, monkeypatch):
    """A meta tensor has no values, so any look at one before the results are fetched raises."""

    def finish(*_):
        raise Finished

    monkeypatch.setattr(torch.Tensor, "cpu", finish)
    monkeypatch.setattr(torch.Tensor, "nonzero", finish)  # of the ends that are worth fetching
    parents = parents_of("curves" if job == "curves" else "relu", 2)
    members, relaxation = members_of(parents), parents[0].problem.relaxation
    folded, rows = relaxation.folded, members[0].objective
    prepared, stages, variables = relaxation.prepared, stages_of(folded, "meta"), np.array([0, folded.inputs])

    def uploads(steps):
        with OnlyMeta() as mode, pytest.raises(Finished):
            if job == "rows":
                proposed_leaves(stages, folded, prepared, rows.exact_rows, rows.bias, steps, steps, "meta", NEVER)
            else:
                next(proposed_ends(stages, members[-1], 1.0, variables, steps, "meta", NEVER))
        return mode.uploads

    assert uploads(1) == uploads(2) > 0
