"""Tune a learner with Optuna, which stops a poor trial at one of its tests during training."""

import argparse

import optuna

import train


def objective(trial, scenario, steps, seed):
    def report(row):
        # Trials are compared point by point, as their tests may fall on slightly different steps.
        scores.append(row["score"])
        trial.report(row["score"], step=len(scores) - 1)
        if trial.should_prune():
            raise optuna.TrialPruned

    scores = []
    options = {
        "sharing": "shared",
        "alpha": trial.suggest_float("alpha", 0.001, 1, log=True),
        "gamma": trial.suggest_float("gamma", 0.1, 0.99),
    }
    settings = {"steps": steps, "seed": seed, "eval_points": 5, "pictures": False}
    train.fit("qlearning", scenario, learner=options, callback=report, **settings)
    # This is the score on validation episodes. Choosing by the final test would spoil that test.
    return scores[-1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="famine")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()

    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=flags.seed),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2),
    )
    study.optimize(lambda t: objective(t, flags.scenario, flags.steps, flags.seed), flags.trials)
    pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    print(f"{len(pruned)} of {flags.trials} trials were pruned.")
    print(f"The best scored {study.best_value:.2f} with {study.best_params}")
