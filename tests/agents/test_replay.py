import numpy as np
import pytest
from gymnasium import spaces

from rsb_agents import DualSuccessorBuffer


def made_up(random, count):
    """Entries of any width, and each one's states as a list of rows of ω."""
    masks = random.random((count, 2, random.integers(2, 6))) < random.random()
    sizes = masks.sum((1, 2)) + 1
    counts = random.integers(1, random.integers(2, 30), sizes.sum())
    omega = random.random(counts.sum(), np.float32) + 1
    states = np.split(omega, counts.cumsum()[:-1])
    entries = {"masks": masks, "counts": counts, "omega": omega, "features": omega[:, None] * np.float32([1, 2])}
    entries |= {"actions": np.zeros((count, 2), int), "rewards": np.zeros((count, 2))}
    return entries, [states[end - size : end] for end, size in zip(sizes.cumsum(), sizes, strict=True)]


def unpadded(observations):
    if not observations:
        return []
    omega, mask = observations["omega"].numpy(), observations["mask"].numpy() > 0
    np.testing.assert_array_equal(observations["features"].numpy()[..., 1], 2 * omega)
    assert not omega[~mask].any()
    return [row[own] for row, own in zip(omega, mask, strict=True)]


@pytest.mark.parametrize("size", [1, 7, 50])
def test_the_buffer_holds_the_latest_entries_also_after_an_export(size):
    def empty():
        return DualSuccessorBuffer(size, spaces.Dict(omega=spaces.Box(0, 2)), spaces.Discrete(2), siblings=2)

    random, buffer, added = np.random.default_rng(size), empty(), []
    for _ in range(60):
        entries, states = made_up(random, random.integers(1, 10))
        buffer.extend(entries)
        added += states
        first = len(added) - buffer.size()
        (twin := empty()).restore(first, buffer.export(first))
        for one in buffer, twin:
            batch = one._get_samples(np.arange(first, len(added)) % size)
            np.testing.assert_equal(unpadded(batch.observations), [own for own, *_ in added[first:]])
            np.testing.assert_equal(unpadded(batch.successors), [row for _, *rest in added[first:] for row in rest])
            assert batch.successor_masks.sum((1, 2)).tolist() == [len(rest) for _, *rest in added[first:]]
    assert len(buffer._rings["omega"]._rows) < sum(len(row) for states in added for row in states) or size == 50
