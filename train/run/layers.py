"""The list of layers from which a run gets its settings. A later one wins:

1. The tuned options, which lie over the defaults of the learner and of the scenario.
2. A variant's own defaults.
3. The world and the options of the run that `init` names.
4. Config files.
5. Flags or keywords.

A value is inherited if it comes from the first three layers, or from an earlier run's
`config.toml`. An inherited value never cancels one that the user gives:

- If an inherited choice would leave a given option unused, as a softmax leaves `epsilon`, that
  choice goes back to its default. No feature is switched on unasked.
- An inherited end of a schedule is lowered to a given start, so that the schedule never rises.
- In another world, options that had their default for the old one, such as `n_worlds`, get their
  default for the new one. Another scenario gets only the world options in which the earlier run
  differed from its own scenario.
- With `init` and other rewards in the same scenario, the earlier `reward_scale` is kept, because
  the learned values are in its units.
"""

import tomllib
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from forage_ma.core.config import GameConfig
from forage_ma.core.config_file import read_config, section
from forage_ma.core.errors import ConfigError, MapWarning, UnusedWarning
from forage_ma.core.scenario import for_test, resolve, senses_for
from train.run.folder import (
    CONFIG,
    INIT,
    META,
    OTHERS,
    POLICY,
    RunError,
    RunFolder,
    borrowed,
    roles_of,
)
from train.run.learner import Algorithm
from train.run.migrations import upgraded_config
from train.run.options import BUDGETS, RunOptions, reference_name
from train.run.registry import check_code, identity_of
from train.run.settings import (
    Inherited,
    Layer,
    Settings,
    SpeltOut,
    VariantDefaults,
    chosen,
    scenario_in,
    settings_of,
)
from train.woods.map_names import holds_maps_out, overlap, with_their_maps

# The defaults of these options follow the world or the kind of budget.
_FOLLOWERS = "n_worlds", "stagger", "initial_value", "reward_scale"


def layered_settings(algorithm: Algorithm, *given: Layer, tuned: bool = True) -> Settings:
    """The settings of a new run. `given` has the user's config files, and then the flags."""
    own = _followed(algorithm, given)
    init = next((layer["init"] for layer in reversed(own) if "init" in layer), None)
    source = [_source_layer(algorithm, init, own)] if init else []
    layers = [VariantDefaults(learner=algorithm.own_defaults()), *source, *own]
    layers = [_tuned_layer(algorithm, layers), *layers] if tuned else layers
    settings = settings_of(algorithm.options, *layers)
    algorithm.options.check_storable(settings.learner)
    _warn(algorithm, settings, layers)
    return settings


def settings_for(
    algorithm: Algorithm,
    given: list[Layer],
    out: RunFolder | None,
    resume: bool,
    tuned: bool = True,
) -> Settings:
    """The settings of a run that starts or resumes in the folder `out`."""
    if resume and out is None:
        raise ConfigError("--resume needs --out, the folder of the run to continue")
    if not (resume and out) or (out.is_free() and any(given)):
        # A job script may say --resume even on its first start.
        return layered_settings(algorithm, *given, tuned=tuned)
    if out.is_free():
        raise RunError(f"there is no run to resume in {out.path}: start it without --resume")
    if out.is_free(but=CONFIG):  # The run was stopped between its first two files.
        begun = read_config(out.path / CONFIG)
    elif out.algorithm() == algorithm.name:
        check_code(out, identity_of(algorithm, run := out.settings()))
        begun = run.table()
        if not (tuned or run.init):  # A run that has tuned options will then be seen to differ.
            own = run.learner.keys() - tuned_in(algorithm, run)
            begun["learner"] = {name: x for name, x in begun["learner"].items() if name in own}
    else:
        raise RunError(f"{out.path} holds a run of {out.algorithm()}, not of {algorithm.name}")
    # The run has settled every option already. The user's layers may only repeat them.
    return settings_of(algorithm.options, Inherited(begun), *_followed(algorithm, given))


@cache
def _tuned_tables() -> dict[str, Any]:
    return tomllib.loads(files("train.run").joinpath("tuned.toml").read_text("utf-8"))


def _tuned_layer(algorithm: Algorithm, layers: Sequence[Layer]) -> Inherited:
    """The first table of tuned.toml that fits. None was tuned for a budget in episodes."""
    budget = next((layer for layer in reversed(layers) if layer.keys() & BUDGETS), {})
    sharing = getattr(algorithm.options.model_fields.get("sharing"), "default", "shared")
    for layer in layers:
        sharing = str(section(layer, "learner").get("sharing", sharing)).strip().lower()
    scenario, tables = scenario_in(*layers), _tuned_tables().get(algorithm.original.name, {})
    world = resolve(scenario)
    places = [scenario.base if scenario.wrappers else scenario.name, world.game]
    places += ["slow games"] * world.slow
    found = (tables.get(kind, {}).get(place) for kind in (sharing, "shared") for place in places)
    table: Layer = {} if budget.get("episodes") else next((x for x in found if x is not None), {})
    learner = {name: table[name] for name in table if name not in BUDGETS}
    return Inherited({name: table[name] for name in table if name in BUDGETS}, learner=learner)


def tuned_in(algorithm: Algorithm, settings: Settings) -> dict[str, Any]:
    """The tuned options that a run has. A variant has those that it does not set itself."""
    names = "scenario", "base", "episodes", "learner"
    run = {name: value for name in names if (value := getattr(settings, name))}
    return {
        name: value
        for name, value in _tuned_layer(algorithm, [run])["learner"].items()
        if settings.learner.get(name) == value and name not in algorithm.own_defaults()
    }


def config_layer(path: Path, out: RunFolder | None = None) -> Layer:
    """A config file. A run's own keeps its meaning: what came later is as it was then."""
    table, folder = read_config(path), RunFolder(path.parent)
    if path.name == CONFIG and folder.has(META):
        return Inherited(_with_copies(upgraded_config(table, folder.original()), folder, out))
    if table.keys() >= {"scenario", "seed", "eval_episodes", "world"}:
        n_options = len(dict(resolve(scenario_in(table))))
        if len(section(table, "world")) > n_options / 2:  # It is a copy of a run's config.
            return SpeltOut(table)
    return table


def _with_copies(table: Layer, folder: RunFolder, out: RunFolder | None = None) -> Layer:
    """A run's config, naming the run's copies of other runs, since the originals may have changed.

    A run that is begun in `out` with the originals' paths keeps those.
    """
    begun = borrowed(out.settings()) if out and out.has(META) else {}

    def copy_of(role: str, source: Any) -> Any:
        kept = reference_name(source) or str(source) == begun.get(role)
        return source if kept else str(folder.source(role, source))

    for role, holder in (INIT, table), (OTHERS, table.get("learner", {})):
        if isinstance(source := holder.get(role), str | Path):
            holder[role] = copy_of(role, source)
        elif isinstance(source, list):
            holder[role] = [copy_of(*each) for each in roles_of(source).items()]
    return table


def _followed(algorithm: Algorithm, given: Sequence[Layer]) -> list[Layer]:
    """The user's layers, where an earlier run's config follows what the later ones change."""
    layers = []
    for n, layer in enumerate(given, 1):
        changes = {name for later in given[n:] for name in later} & {"scenario", "world", *BUDGETS}
        if changes and isinstance(layer, Inherited | SpeltOut) and "seed" in layer:
            run, old = settings_of(None, layer), scenario_in(layer)
            moves = (new := scenario_in(layer, *given[n:]).name) != old.name
            if moves and run.base:
                raise ConfigError(
                    f"the config spells out the whole world of {old.name}, so the scenario {new} "
                    "would change only its name: remove the file's [world] section"
                )
            layer = type(layer)(layer | _loosened(algorithm, run, moves or "world" in changes))
            layer |= {"world": _edits(resolve(old), run.world)} if moves else {}
        layers.append(layer)
    return layers


def _loosened(algorithm: Algorithm, run: Settings, new_world: bool) -> Layer:
    """A run's learner options and test world, less what merely followed from its world."""
    options = algorithm.options
    defaults = {name: x for name, x in options.defaults().items() if name in _FOLLOWERS}
    usual = options(**run.learner | defaults).resolved(run.world, run.episodes).table()
    unset = {name: x for name, x in defaults.items() if run.learner.get(name) == usual.get(name)}
    layer = {"learner": run.learner | unset}
    if run.test_world and new_world:
        usual_test = for_test(run.world, *scenario_in(run.table()).test_layers())
        layer["test_world"] = _edits(usual_test, run.test_world)
    return layer


def _edits(usual: GameConfig, world: GameConfig) -> dict[str, Any]:
    """The options that make `world` of `usual`."""
    before, after = usual.table(), world.table()
    names = {name for name in before | after if before.get(name) != after.get(name)}
    return {name: after.get(name) for name in sorted(with_their_maps(names))}


def _source_layer(algorithm: Algorithm, init: Any, later: Sequence[Layer]) -> Layer:
    """The source's world, or only its senses in a named scenario; and its learner's options."""
    source = RunFolder(RunOptions(init=init).init or "")
    if source.original() != algorithm.original.name:
        raise ConfigError(
            f"init does not fit: {source.path} is a run of {source.algorithm()}, "
            f"not of {algorithm.name}"
        )
    run = source.settings()
    table = _with_copies(run.table(), source)
    # A source of another variant may have options that this one lacks, or sets itself.
    own = algorithm.own_defaults() if source.algorithm() != algorithm.name else {}
    known = algorithm.options.model_fields.keys() - own.keys()
    learner = {name: value for name, value in table["learner"].items() if name in known}
    if source.has(POLICY):
        learner |= algorithm.options(**learner).continued(source.arrays(POLICY))
    new_world = any("world" in layer for layer in later)
    table |= _loosened(algorithm, replace(run, learner=learner), new_world)
    layer = Inherited({name: table[name] for name in table if name not in RunOptions.model_fields})
    if any("scenario" in each for each in later):
        layer = Inherited(world=senses_for(scenario_in(*later), run.world))
    layer["learner"] = {name: x for name, x in table["learner"].items() if name in known}
    old, new = scenario_in(table), scenario_in(table, *later)
    if (new.root_name, new.wrappers) == (old.root_name, old.wrappers):
        # In its own scenario, the learned values stay true only if rewards keep their scale.
        layer["learner"] |= {name: x for name, x in learner.items() if name == "reward_scale"}
        layer.learned_in = run.world
    return layer


def _warn(algorithm: Algorithm, run: Settings, layers: Sequence[Layer]) -> None:
    """Say before training which of the user's choices will not do what they seem to."""
    central = algorithm.keep_final_state or bool(run.learner.get("central_critic"))
    in_test = run.tested_in.unread_in_a_run(sees_state=False)
    # The test world takes its options from the training world, and so may read them.
    in_training = run.world.unread_in_a_run(sees_state=central)
    in_neither = {name: reason for name, reason in in_training.items() if name in in_test}
    scenario = scenario_in(*layers)
    for part, defaults, unread in (
        ("learner", algorithm.options.defaults(), algorithm.options(**run.learner).unread()),
        ("world", dict(resolve(scenario)), in_neither),
        ("test_world", dict(run.world), in_test),
    ):
        variants = algorithm.own_defaults() if part == "learner" else {}
        for name in sorted({*chosen(layers, part, defaults), *variants} & unread.keys()):
            message = f"{part}.{name} has no effect on this run: it is read only if {unread[name]}"
            warnings.warn(message, UnusedWarning, stacklevel=1)
    own = [section(x, "test_world") for x in layers if not isinstance(x, Inherited | SpeltOut)]
    if holds_maps_out(run.world, run.tested_in, [*scenario.test_layers(), *own]):
        sources = [RunFolder(run.init).settings().world] if run.init else []
        if seen := overlap(run.tested_in, run.world, *sources):
            warnings.warn(seen, MapWarning, stacklevel=1)
