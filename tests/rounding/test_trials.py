"""`unsat` holds for the network as onnxruntime runs it. benchmarks/rounding_trials.py runs more seeds."""

from rounding.recipes import REAL
from rounding.trials import LEAST_PROVED, run_trial, share_proved


def test_no_run_contradicts_a_proof_and_a_margin_is_enough_for_one():
    trials = [run_trial(seed) for seed in range(len(REAL))]
    assert [trial for trial in trials if trial.is_wrong] == []
    assert sum(trial.at_extreme == "refused" for trial in trials) <= 0.03 * len(trials)
    assert share_proved(trials) >= LEAST_PROVED
