"""Random worlds and random play, for the tests of the engine and the environments."""

import numpy as np
from hypothesis import strategies as st

from forage_ma import SCENARIOS, WorldConfig

# With these actions, forager 0 starves in step 2, forager 1 in step 3 and forager 2 in step 6.
STARVING = {
    "map": "*O*....O*",
    "drop_agents": True,
    "initial_energy": 6,
    "fitness_blocked": -3,
    "fitness_moved": -2,
    "fitness_nomove": -1,
    "fitness_dead": -10,
}
EVERY_SCENARIO = [*SCENARIOS, "Foraging-8x8-2p-2f-v1", "Foraging-2s-10x10-3p-3f-coop-v3"]
STARVING_ACTIONS = [3, 3, 0]
STARVING_REWARDS = [[-3, -13], [-2, -2, -12], [-1, -1, -1, -1, -1, -11]]

_SWITCHES = ("wrap", "static_food", "drop_agents", "soft_obstacles", "graze")
_OUTCOMES = ("nomove", "blocked", "staffed", "moved", "food")


@st.composite
def worlds(draw):
    """Small, crowded worlds over every option."""
    # Hypothesis favours simple values, which here would mean idle foragers on empty maps.
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    width, height = draw(st.integers(1, 6)), draw(st.integers(1, 5))
    cells = random.choice(list(".OF"), (height, width), p=random.dirichlet([3, 1, 2]))
    cells.flat[random.integers(cells.size)] = "."
    options = {name: draw(st.booleans()) for name in (*_SWITCHES, "one_hot")}
    if draw(st.booleans()):
        starts = random.permutation(np.argwhere(cells.T != "O"))
        options["start_positions"] = starts[: random.integers(1, 5)]
    else:
        options["n_agents"] = min(random.integers(1, 5), (cells == ".").sum())
    for outcome in _OUTCOMES:
        options[f"fitness_{outcome}"] = random.integers(-20, 20) / 4
        options[f"energy_{outcome}"] = random.integers(-2, 6)
    moves = random.permutation(9)[: random.choice([1, 3, 5, 9, 9, 9])]
    if moves.any() and random.random() < 0.4:
        cells[(cells == "F") & (random.random(cells.shape) < 0.6)] = "H"
        foragers = options.get("n_agents") or len(options["start_positions"])
        crew = min(random.choice([1, 2, 2, 2, 3]), foragers, np.count_nonzero(moves))
        options |= {"heavy_food": True, "heavy_crew": crew, "energy_heavy": random.integers(-2, 6)}
        options |= {f"fitness_{name}": random.integers(-20, 20) / 4 for name in ("heavy", "lone")}
    if random.random() < 0.25:
        options["regrowth"] = random.choice([0, 0.3, 1], random.integers(1, 5))
    texts = [cells]
    for _ in range(random.choice([0, 0, 1, 3])):
        # Each has room for the starts, and as many free cells as the first.
        other = random.permutation(cells.ravel()).reshape(cells.shape)
        for x, y in options.get("start_positions", ()):
            other[y, x] = "."
        more = 0 if options["wrap"] else random.integers(2, size=2)
        texts.append(np.pad(other, np.outer(more, [0, 1]), constant_values="."))
    room = (cells == ".").sum() - (options.get("n_agents") or len(options["start_positions"]))
    if room > 0 and random.random() < 0.3:
        options["random_food"] = random.integers(1, room + 1)
    senses = st.sampled_from(["neighbours", "position", "energy", "last_action", "id"])
    return WorldConfig(
        maps=["|".join(map("".join, text)) for text in texts],
        moves=moves,
        move_order=draw(st.sampled_from(["random", "fixed"])),
        max_cycles=random.integers(1, 30),
        respawn_food=random.random() < 0.8,
        respawn_delay=draw(st.integers(0, 4)),
        end_on_food=random.random() < 0.2,
        fitness_dead=random.integers(-50, 0),
        initial_energy=random.integers(1, 30),
        reward=draw(st.sampled_from(["fitness", "energy"])),
        observe=draw(st.just(["neighbours"]) | st.lists(senses, min_size=1, max_size=4)),
        team_reward=draw(st.sampled_from([False, True, 0.25])),
        history=random.choice([0, 0, 0, 1, 3]),
        sight=draw(st.sampled_from([1, 1, 2, 3])),
        **options,
    )


def random_actions(env, random):
    return {agent: int(random.integers(len(env.config.moves))) for agent in env.agents}


def play(env, steps, seed=0):
    """All that a parallel environment shows in random play, across resets, as plain values."""
    random, shown = np.random.default_rng(seed), []
    for _ in range(steps):
        if not env.agents:
            env.reset()
        observations, *rest = env.step(random_actions(env, random))
        seen = {agent: observation.tolist() for agent, observation in observations.items()}
        shown.append((seen, *rest, env.state().tobytes()))
    return shown


def play_batch(batch, steps, seed=0):
    """The same for a batch."""
    shape = steps, batch.n_worlds, batch.n_agents
    rounds = np.random.default_rng(seed).integers(batch.action_space.n, size=shape)
    return [[a.tobytes() for a in (*batch.step(actions), batch.state())] for actions in rounds]


def food_of(env, kinds="FH"):
    """The cells with these kinds of food, hidden or not, read from `state()`."""
    config = env.config
    planes = env.state()[: -4 * config.n_agents - 1].reshape(-1, config.height, config.width)
    shown = "FHO" if config.heavy_food else "FO"
    return {(x, y) for plane, y, x in np.argwhere(planes).tolist() if shown[plane] in kinds}
