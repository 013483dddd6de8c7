"""Level-based foraging: 4 players, 15×15 cells, 8 foods, sight 1, episodes of 200 steps."""

import gymnasium
import numpy as np

from benchmarks.timing import Work

PLAYERS, SIDE, FOODS, STEPS = 4, 15, 8, 200


def lbforaging() -> Work:
    from lbforaging.foraging import ForagingEnv

    env = ForagingEnv(
        players=PLAYERS,
        min_player_level=1,
        max_player_level=2,
        min_food_level=1,
        max_food_level=None,
        field_size=(SIDE, SIDE),
        max_num_food=FOODS,
        sight=1,
        max_episode_steps=STEPS,
        force_coop=False,
    )
    return _random_play(env)


def lbforaging_task(name: str) -> Work:
    """One of its own tasks with 4 players, without Gymnasium's wrappers."""
    return _random_play(gymnasium.make(f"lbforaging:{name}").unwrapped)


def _random_play(env: gymnasium.Env) -> Work:
    env.reset(seed=0)
    drawn = np.random.default_rng(0).integers(6, size=(STEPS, PLAYERS)).tolist()

    def work() -> int:
        for actions in drawn:
            _, _, done, truncated, _ = env.step(actions)
            if done or truncated:
                env.reset()
        return STEPS * PLAYERS

    return work


def jumanji(n_worlds: int, grid_observation: bool) -> Work:
    """One compiled scan over a whole episode of all worlds, with one reset each.

    That spares it `AutoResetWrapper`, which under `vmap` pays for a reset in every step.
    """
    import jax
    from jumanji.environments.routing.lbf import LevelBasedForaging
    from jumanji.environments.routing.lbf.generator import RandomGenerator

    generator = RandomGenerator(SIDE, PLAYERS, FOODS, fov=1)
    env = LevelBasedForaging(generator, time_limit=STEPS, grid_observation=grid_observation)

    def step(states, actions):
        states, result = jax.vmap(env.step)(states, actions)
        # A sum, so that the compiler cannot drop the observations.
        return states, result.observation.agents_view.sum() + result.reward.sum()

    @jax.jit
    def episode(keys, drawn):
        return jax.lax.scan(step, jax.vmap(env.reset)(keys)[0], drawn)[1]

    keys = jax.random.split(jax.random.PRNGKey(0), n_worlds)
    drawn = jax.random.randint(keys[0], (STEPS, n_worlds, PLAYERS), 0, 6)

    def work() -> int:
        episode(keys, drawn).block_until_ready()
        return drawn.size

    return work
