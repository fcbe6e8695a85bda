import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from rsb import InputError, Tighten
from rsb.formats import cases_of
from rsb.search import Rules, cheap_rounds, roots_of
from rsb.strategies.policies.policy import load_policy
from tiny import Tiny, case_of, dual_root

SAMPLES = Path(__file__).parents[1] / "samples"


def choices_of(policy):
    """On the roots of some fixed tiny instances."""
    cases = [case_of(Tiny.random(seed, (5, 12, 12, 1)).network(), [1], 5) for seed in range(8)]
    return [policy(dual_root(case)).candidate for case in cases]


@pytest.mark.parametrize("network", ["set", "pointer"])
def test_a_policy_of_format_1_still_makes_its_choices(network, monkeypatch):
    monkeypatch.setattr("rsb.search.neuron_problem._ITERATIONS", 1)
    recorded = json.loads((SAMPLES / "policy-1-choices.json").read_text())
    assert choices_of(load_policy(SAMPLES / f"policy-1-{network}.safetensors")) == recorded[network]


def first_moves(policy, instances):
    """Down the worse side of each, from roots in which the schedule has no say."""
    moves = []
    for index, instance in enumerate(instances):
        (current,) = roots_of(*cases_of(*instance.load()), cheap_rounds, rules=Rules(attacks=False))
        while current.needs_a_move and len(moves) < 5 * (index + 1):
            move = policy(current)
            moves.append(f"Tighten of {len(move.candidates)}" if type(move) is Tighten else type(move).__name__)
            current = min(current.probe(move).children, key=lambda child: child.bound)
    return moves


@pytest.mark.parametrize(("version", "growth"), [(3, 1.38), (4, 2.5), (5, 0.96)])
def test_a_policy_of_moves_keeps_its_menu_and_its_moves(version, growth, small_proofs, tmp_path):
    policy = load_policy(SAMPLES / f"policy-{version}-moves.safetensors")
    assert policy.describer.menu.forecasts.growth == growth
    policy.save(path := tmp_path / "policy.safetensors")
    assert load_policy(path).describer.menu == policy.describer.menu
    recorded = json.loads((SAMPLES / f"policy-{version}-moves.json").read_text())
    assert first_moves(policy, small_proofs.instances) == recorded


@pytest.mark.parametrize("entry", [b'growth\\": -25', b'growth\\": NaN', b'growth\\": [2]', b'shrink\\": 2.5'])
def test_a_damaged_menu_is_refused(tmp_path, entry):
    content = (SAMPLES / "policy-4-moves.safetensors").read_bytes()
    (tmp_path / "policy.safetensors").write_bytes(content.replace(b'growth\\": 2.5', entry))
    with pytest.raises(InputError, match=r"policy\.safetensors: .*growth"):
        load_policy(tmp_path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-9], "damaged"),
        (lambda content: content[:-2] + bytes([content[-2] ^ 1, content[-1]]), "checksum"),
        (lambda content: content.replace(b'feature_version\\": 1', b'feature_version\\": 9'), "feature_version is 9"),
        (lambda content: content.replace(b"by_error", b"by_other"), "other features settings"),
        (lambda content: content.replace(b'width\\": 8', b'width\\": 9'), "not those of a set network"),
        (lambda content: pickle.dumps(np.zeros(3)), "not a policy file"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, random_policy, damage, cause):
    random_policy.save(path := tmp_path / "policy.safetensors")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        load_policy(tmp_path)
