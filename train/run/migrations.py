"""Upgrades the runs of earlier versions as they are read.

Each value here says how runs behaved before some option or array existed, whatever its default is
today. So add a line for each new option or array, and never change an existing one.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from forage_ma.core.config_file import section, tidy_name

FORMAT = 4
# Earlier formats hold digests of a user's bytecode, which no code of today can be checked against.
FIRST_WITH_SOURCE_DIGESTS = 4

_ADAM = {"optimizer": "adam", "weight_decay": 0.0}
_UNDAMPED = {"damp_unrewarded": False}
# These options were added after format 1, and are listed by section or algorithm. An option whose
# old behaviour is None needs no line, because a config leaves out whatever is None.
ADDED_OPTIONS: dict[str, dict[str, Any]] = {
    "world": {
        "history": 0,
        "regrowth": [],
        "heavy_food": False,
        "heavy_crew": 2,
        "fitness_heavy": 1000,
        "fitness_lone": 0,
        "energy_heavy": 1000,
        "maps": [],
        "map_files": [],
        "n_maps": 0,
        "random_food": 0,
    },
    "lbf": {"action_masks": False},
    "recurrent_ppo": {
        "sharing": "shared",
        "recurrent": True,
        "central_critic": False,
        "critic_id": False,
        **_ADAM,
        **_UNDAMPED,
    },
    "ippo": _UNDAMPED,
    "mappo": {"sharing": "shared", "central_critic": True, "critic_id": False} | _ADAM | _UNDAMPED,
    **dict.fromkeys(
        ["dqn", "vdn", "qmix"],
        # A tuned `evaluation_epsilon` must not take the place of a stored None.
        {"recurrent": False, "hidden_size": 64, "evaluation_epsilon": "none"}
        | {"advantage_learning": 0.0, "dueling": False, **_ADAM},
    ),
}
# Arrays of a checkpoint that have another name today.
RENAMED_ARRAYS = {
    "history.stretch": "history.iteration",
    "learner.replay.codes": "learner.replay.observations",
    "learner.replay.next_codes": "learner.replay.next_observations",
}
# These arrays were added to the checkpoint. An older run gets their initial values.
ADDED_ARRAYS = (
    "learner.advantage_stds",
    "run.rng",
    "run.clock",
    "run.cohort_sums",
    "worlds.eaten_heavy",
    "worlds.map_id",
    "worlds.random_food",
)
# Up to format 3 a test stopped after 20,000 steps. A longer episode is now played to its end, and
# a world that is too long for that keeps its old test, as a test world.
_CUT_OFF, _ENDLESS = 20_000, 1_000_000
FIRST_SCORE = "relative"  # A summary without scores can only be from the woods.
# Before this format, validation played the test world as it is, and no run counted world steps.
OWN_VALIDATION_MAPS = WORLD_STEPS = 4
# What a comparison of format 1 left to its defaults.
COMPARISON_DEFAULTS = {
    "scenarios": "regrow",
    "seeds": 10,
    "steps": 10_000_000,
    "pictures": True,
    "tuned": False,
    "learners": ["qlearning", "ppo"],
}

# Later formats list their keys in `meta.json`.
FORMAT_1_KEYS = {
    "world": """map wrap n_agents moves move_order max_cycles respawn_food static_food respawn_delay
        fitness_nomove fitness_blocked fitness_staffed fitness_moved fitness_food fitness_dead
        initial_energy energy_food energy_nomove energy_blocked energy_staffed energy_moved
        drop_agents end_on_food soft_obstacles graze reward team_reward observe sight one_hot""",
    "ppo": """sharing others n_worlds stagger n_steps batch_size n_epochs learning_rate
        learning_rate_end gamma gae_lambda clip_range ent_coef ent_coef_end vf_coef max_grad_norm
        net_arch reward_scale threads""",
    "qlearning": """sharing n_worlds gamma initial_value exploration schedule_by alpha alpha_end
        epsilon epsilon_end temperature temperature_end""",
    "zcs": "sharing population wildcards initial_strength beta gamma tau chi mu rho phi reward",
}

# The order in which varied options stand in the name of a study's folder. A study finds its begun
# runs by those names, so they must not follow the order in which a class declares its options.
_NAMING_ORDERS = {
    "qlearning": """n_worlds gamma initial_value exploration schedule_by alpha alpha_end alpha_decay
        alpha_span epsilon epsilon_end epsilon_decay epsilon_span temperature temperature_end""",
    "dqn vdn qmix": """n_worlds stagger gamma td_lambda exploration epsilon epsilon_end temperature
        temperature_end exploration_fraction learning_rate learning_rate_end buffer_size batch_size
        sequence_length train_freq target_update_interval max_grad_norm net_arch reward_scale
        threads""",
    "actor_critic ppo recurrent_ppo mappo": """others n_worlds stagger n_steps batch_size n_epochs
        learning_rate learning_rate_end value_rate gamma gae_lambda clip_range ent_coef ent_coef_end
        ent_coef_fraction vf_coef max_grad_norm hidden_size net_arch reward_scale threads""",
}


def in_naming_order(options: dict[str, Any], algorithm: str) -> dict[str, Any]:
    """The same options. Those that no order names come last."""
    order = next((text for key, text in _NAMING_ORDERS.items() if algorithm in key.split()), "")
    return {name: options[name] for name in order.split() if name in options} | options


def keys_of(table: dict[str, Any]) -> Iterator[str]:
    """A config's keys, with a section's as `world.wrap`."""
    for name, value in table.items():
        names = [f"{name}.{key}" for key in value] if isinstance(value, dict) else [name]
        yield from (tidy_name(key) for key in names)


def _stored_keys(meta: Mapping[str, Any], table: dict[str, Any]) -> Iterable[str]:
    if meta["format"] > 1:
        return list(meta["config_keys"])
    return [
        *("scenario", "seed", "episodes" if "episodes" in table else "steps", "eval_episodes"),
        *(f"world.{name}" for name in FORMAT_1_KEYS["world"].split()),
        *(f"learner.{name}" for name in FORMAT_1_KEYS.get(meta["algorithm"], "").split()),
    ]


def check_whole(table: dict[str, Any], meta: Mapping[str, Any]) -> None:
    """Raise `ValueError` if a stored config has lost a key, which a default must not fill."""
    present = set(keys_of(table))
    if lost := [key for key in _stored_keys(meta, table) if key not in present]:
        more = f" and {len(lost) - 1} more" * (len(lost) > 1)
        raise ValueError(f"it lacks {lost[0]}{more}, which the run stored")


def upgraded_config(table: dict[str, Any], algorithm: str) -> dict[str, Any]:
    world = section(table, "world")  # Formats 1 to 3 had the woods and LBF alone.
    game = "lbf" if "task" in world else "world" if "energy_food" in world else ""
    added = {
        "world": ADDED_OPTIONS.get(game, {}),
        "learner": ADDED_OPTIONS.get(algorithm, {}),
    }
    added |= {"test_world": added["world"]} if "test_world" in table else {}
    table = table | {name: options | section(table, name) for name, options in added.items()}
    tested = table.get("test_world", table["world"])
    if tested.get("max_cycles", 0) > _ENDLESS:
        table["test_world"] = tested | {"max_cycles": _CUT_OFF}
    return table


def upgraded_checkpoint(
    saved: Mapping[str, np.ndarray], at_start: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """An older checkpoint in today's form. `at_start` is this run's state before any step."""
    state = {name: at_start[name] for name in ADDED_ARRAYS if name in at_start} | dict(saved)
    if "learner.own_outline" in at_start.keys() - saved.keys():
        state = _with_torchs_optimizers(state)
    if "run.shortened" in state:  # The episodes that ran then belong to the first cohort.
        state["run.cohorts"] = -state["run.shortened"].astype(np.int64)
    return state | {new: state[old] for old, new in RENAMED_ARRAYS.items() if old in state}


def _with_torchs_optimizers(state: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Convert Adam's state from format 3, which had one step count for all parameters."""
    upgraded: dict[str, np.ndarray] = {}
    for name, array in state.items():
        if found := re.fullmatch(r"(learner\.(?:forager_(\d+)\.)?adam)\.(\w+)\.(\d+)", name):
            adam, network, moment, n = found.groups()
            path = f"learner.own.optimizers.{network or 0}.{n}"
            upgraded |= {f"{path}.{moment}": array, f"{path}.step": state[f"{adam}.step"]}
        elif not re.fullmatch(r"learner\.((forager_\d+\.)?adam\.step|loss)", name):
            upgraded[name] = array
    return upgraded
