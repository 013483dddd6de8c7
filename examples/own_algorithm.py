"""A learner of your own on `batch`, scored as the baselines are and saved for a comparison."""

import argparse
import sys
import time

import numpy as np

import forage_ma
import train


class ActorCritic:
    """One-step actor-critic for all foragers, with a weight for each value of each feature."""

    def __init__(self, scenario, seed):
        self.batch = forage_ma.batch(scenario, n_worlds=64)
        self.dice = np.random.default_rng(seed)
        sizes = self.batch.observation_space.nvec
        self.first = sizes.cumsum() - sizes  # Observation + first = the rows of its weights.
        self.actor = np.zeros((sizes.sum(), self.batch.action_space.n))
        self.critic = np.zeros(sizes.sum())

    def choose(self, rows, greedy=False):
        logits = self.actor[rows].sum(1)
        return (logits + (0 if greedy else self.dice.gumbel(size=logits.shape))).argmax(1)

    def learn(self, steps, gamma=0.9):
        # World i is seeded s + i, so the run's own seed as s would share worlds with the next run.
        observations = self.batch.reset(seed=int(self.dice.integers(2**63)))
        alive, moves = np.ones(observations.shape[:2], bool), 0
        while moves < steps:
            rows, actions = observations[alive] + self.first, np.zeros(alive.shape, int)
            actions[alive] = self.choose(rows)
            step = self.batch.step(actions)
            # A time-out has a future, and a death has none.
            future = self.critic[step.final_observations + self.first].sum(2) * ~step.terminated
            target = step.rewards / self.batch.config.fitness_food + gamma * future
            error = (target[alive] - self.critic[rows].sum(1))[:, None] / rows.size
            odds = np.exp(self.actor[rows].sum(1))
            slope = np.eye(odds.shape[1])[actions[alive]] - odds / odds.sum(1, keepdims=True)
            np.add.at(self.actor, rows, (30 * error * slope)[:, None])
            np.add.at(self.critic, rows, error)
            # The batch reuses its arrays, and `alive` is read after the next step.
            observations, alive, moves = step.observations, step.alive.copy(), moves + len(rows)

    def act(self, observations, greedy=False):
        """All that `train.score` and `train.save_run` ask of a policy."""
        rows = np.array(list(observations.values())) + self.first
        return dict(zip(observations, self.choose(rows, greedy), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="regrow", choices=forage_ma.SCENARIOS)
    parser.add_argument("--steps", type=int, default=1_000_000, help="moves of living foragers")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--eval-episodes", type=int, help="by default, as many as the baselines'")
    parser.add_argument("--out", help="a new run folder, for python -m train.compare")
    flags = parser.parse_args()

    learner = ActorCritic(flags.scenario, flags.seed)
    start = time.perf_counter()
    learner.learn(flags.steps)
    seconds = time.perf_counter() - start

    test = {"scenario": flags.scenario, "eval_episodes": flags.eval_episodes}
    run = {"name": "actor-critic", "seed": flags.seed, "steps": flags.steps, "seconds": seconds}
    try:
        if flags.out:
            scores = train.save_run(learner, flags.out, sharing="shared", **run, **test)
        else:
            scores = train.score(learner, **test)
    except forage_ma.ForageError as error:
        sys.exit(f"error: {error}")
    for player, score in (scores["evaluation"] | scores["references"]).items():
        print(f"{player:<13} return {score['return']:8.1f}  food {score['food']:5.1f}")
