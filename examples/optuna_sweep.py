"""A sweep in Optuna that stops weak trials early: python examples/optuna_sweep.py [--trials 20] [--out runs/sweep]

Each trial is a run folder, so `tensorboard --logdir runs/sweep` compares them. The same command adds more trials.
"""

from pathlib import Path

import optuna
from jsonargparse import auto_cli

from rsb_agents import Progress, preset_settings, train, with_changes


def sweep(config: str = "tree-dqn", trials: int = 20, steps: int = 12_000, out: str = "runs/sweep") -> optuna.Study:
    base = with_changes(preset_settings(config), {"steps": steps, "validation.rounds": 4})

    def objective(trial: optuna.Trial) -> float:
        changes = {
            "agent.learning_rate": trial.suggest_float("learning_rate", 1e-4, 1e-2, log=True),
            "agent.width": trial.suggest_categorical("width", [16, 32, 64]),
        }

        def prune(progress: Progress) -> None:
            trial.report(progress.score.ratio, progress.steps)
            if progress.steps < steps and trial.should_prune():
                raise optuna.TrialPruned

        return train(with_changes(base, changes), Path(out, f"trial-{trial.number}"), callbacks=[prune]).ratio

    Path(out).mkdir(parents=True, exist_ok=True)
    study = optuna.create_study(
        storage=f"sqlite:///{Path(out, 'study.db')}",
        study_name="sweep",
        load_if_exists=True,
        direction="minimize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
    )
    # A second call must not repeat the first's draws.
    study.sampler = optuna.samplers.TPESampler(seed=len(study.trials))
    study.optimize(objective, n_trials=trials)
    print(f"{Path(out, f'trial-{study.best_trial.number}')}: {study.best_value:.3f} with {study.best_params}")
    return study


if __name__ == "__main__":
    auto_cli(sweep)
