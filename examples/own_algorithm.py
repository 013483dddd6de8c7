"""A learner of your own on `batch`, scored as the baselines are and saved for a comparison."""

import argparse
import sys
import time

import numpy as np

import forage_ma
import train


class ActorCritic:
    """One-step actor-critic, linear in the one-hot observation and shared by all foragers."""

    def __init__(self, scenario, seed):
        self.batch = forage_ma.batch(scenario, n_worlds=64, one_hot=True)
        self.dice = np.random.default_rng(seed)
        self.actor = np.zeros((self.batch.observation_space.shape[0], self.batch.action_space.n))
        self.critic = np.zeros(len(self.actor))

    def choose(self, seen, greedy=False):
        logits = seen @ self.actor
        return (logits + (0 if greedy else self.dice.gumbel(size=logits.shape))).argmax(-1)

    def learn(self, steps, gamma=0.9):
        # World i is seeded s + i, so the run's own seed as s would share worlds with the next run.
        observations = self.batch.reset(seed=int(self.dice.integers(2**63)))
        alive, moves = np.ones(observations.shape[:2], bool), 0
        while moves < steps:
            seen, actions = observations[alive], np.zeros(alive.shape, int)
            actions[alive] = self.choose(seen)
            step = self.batch.step(actions)
            # A time-out has a future, and a death has none.
            future = step.final_observations @ self.critic * ~step.terminated
            target = step.rewards / self.batch.config.fitness_food + gamma * future
            update = seen.T * (target[alive] - seen @ self.critic) / seen.sum()
            odds = np.exp(seen @ self.actor)
            taken = np.eye(odds.shape[1])[actions[alive]]
            self.actor += 30 * update @ (taken - odds / odds.sum(1, keepdims=True))
            self.critic += update.sum(1)
            # The batch reuses its arrays: indexing copies `seen`, and `alive` needs a copy too.
            observations, alive, moves = step.observations, step.alive.copy(), moves + len(seen)

    def act(self, observations, greedy=False):
        """All that `train.score` and `train.save_run` ask of a policy."""
        seen = np.array(list(observations.values()))
        return dict(zip(observations, self.choose(seen, greedy), strict=True))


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

    test = {"scenario": flags.scenario, "one_hot": True, "eval_episodes": flags.eval_episodes}
    run = {"name": "actor-critic", "seed": flags.seed, "steps": flags.steps, "seconds": seconds}
    try:
        if flags.out:
            scores = train.save_run(learner, flags.out, **run, **test)
        else:
            scores = train.score(learner, **test)
    except forage_ma.ForageError as error:
        sys.exit(f"error: {error}")
    for player, score in (scores["evaluation"] | scores["references"]).items():
        print(f"{player:<13} return {score['return']:8.1f}  food {score['food']:5.1f}")
