"""A learner of your own, in plain NumPy, with all that the baselines have.

Run this file to train it. After `pip install ./examples`, whose pyproject.toml names ALGORITHM,
the commands know it too: `python -m train linear`, evaluate, watch and compare.
"""

import argparse
import sys

import numpy as np
from pydantic import Field

import forage_ma
import train


class Options(train.LearnerOptions):
    n_worlds: int = Field(64, ge=1, description="Worlds at once.")
    gamma: float = Field(0.9, ge=0, le=1, description="The discount.")
    learning_rate: float = Field(30.0, gt=0, description="The actor's step size.")


class LinearActor(train.MemorylessActor):
    """Logits and values are sums of weights, with a row of them for each value of each feature."""

    def __init__(self, world, options, arrays):
        self.actor, self.critic = arrays["actor"], arrays["critic"]
        self.starts, self.reward_scale = arrays["starts"], train.largest_reward(world)

    def probabilities(self, observations, foragers, greedy):
        logits = self.actor[observations + self.starts].sum(1)
        logits -= logits.max(1, keepdims=True)
        weights = logits == 0 if greedy else np.exp(logits)
        return weights / weights.sum(1, keepdims=True)

    def values(self, observations, foragers):
        return self.critic[observations + self.starts].sum(-1) * self.reward_scale


class ActorCritic(train.Learner):
    """One-step actor-critic, shared by all foragers."""

    def __init__(self, training):
        super().__init__(training)
        if self.world.one_hot:
            raise forage_ma.ConfigError("linear learns from codes: leave one_hot out")
        sizes = self.batch.observation_space.nvec
        self.arrays = {
            "actor": np.zeros((sizes.sum(), self.batch.action_space.n)),
            "critic": np.zeros(sizes.sum()),
            "starts": sizes.cumsum() - sizes,  # Observation + starts = the rows of its weights.
        }
        self.policy = LinearActor(self.world, self.options, self.arrays)

    def advance(self, until):
        batch, policy, options = self.batch, self.policy, self.options
        while True:
            alive, actions = batch.alive, np.zeros((batch.n_worlds, batch.n_agents), int)
            observations = batch.observations[alive]
            probs = policy.probabilities(observations, None, greedy=False)
            actions[alive] = (probs.cumsum(1)[:, :-1] < self.rng.random((len(probs), 1))).sum(1)
            step = batch.step(actions)
            # A time-out has a future, and a death has none.
            future = policy.values(step.final_observations, None) * ~step.terminated
            td_target = (step.rewards + options.gamma * future)[alive]
            td_error = (td_target - policy.values(observations, None)) / policy.reward_scale
            rows, change = observations + policy.starts, td_error[:, None] / observations.size
            gradient = np.eye(probs.shape[1])[actions[alive]] - probs
            np.add.at(policy.actor, rows, (options.learning_rate * change * gradient)[:, None])
            np.add.at(policy.critic, rows, change)
            if self.reached(until):
                return {"td_error": np.abs(td_error).mean()}

    def policy_arrays(self):
        """They are its whole state too, so the run can save and restore them as they are."""
        return self.arrays


ALGORITHM = train.Algorithm("linear", Options, ActorCritic, LinearActor)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="regrow", choices=forage_ma.SCENARIOS)
    parser.add_argument("--steps", type=int, default=1_000_000, help="moves of living foragers")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--eval-episodes", type=int, help="by default, as many as the baselines'")
    parser.add_argument("--out", help="a new run folder; one in results/runs by default")
    parser.add_argument("--no-pictures", dest="pictures", action="store_false")
    try:
        run = train.fit(ALGORITHM, **vars(parser.parse_args()))
    except forage_ma.ForageError as error:
        sys.exit(f"error: {error}")
    for player, score in (run.summary["evaluation"] | run.summary["references"]).items():
        print(f"{player:<13} return {score['return']:8.1f}  food {score['food']:5.1f}")
    print(f"Saved in {run.folder}")
