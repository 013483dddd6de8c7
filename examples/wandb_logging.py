"""Log a run's tests to Weights & Biases, offline. `wandb sync` uploads them if you want that."""

import argparse
import os

import train

# Offline mode is about your runs. This also switches off wandb's reports of its own errors.
os.environ["WANDB_ERROR_REPORTING"] = "false"

import wandb

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="famine")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    config = vars(parser.parse_args()) | {"algorithm": "actor_critic", "eval_points": 10}

    # Its monitors of the machine are left off, so that only what is logged here is recorded.
    settings = wandb.Settings(x_disable_stats=True, x_disable_machine_info=True)
    with wandb.init(project="forage_ma", config=config, mode="offline", settings=settings) as log:
        run = train.fit(
            **config,
            callback=lambda row: log.log(row, step=int(row["steps"])),
            tensorboard=True,  # This is independent of wandb, and logs into the run's own folder.
            pictures=False,
        )
        log.summary["test_score"] = run.summary["evaluation"]["sampled"]["score"]
    print(run)
