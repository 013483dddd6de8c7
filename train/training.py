"""The command line that `train.ppo`, `train.qlearning` and `train.zcs` share."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import Any

from forage_ma.errors import ConfigError
from forage_ma.flags import Arguments, Parser, section_of
from forage_ma.options import allowed
from forage_ma.scenarios import SCENARIOS, scenario_name
from train.report.terminal import ProgressWatcher, print_results
from train.report.watchers import LiveWatcher, PictureWatcher, TensorBoardWatcher
from train.runs.config_file import read_config, section
from train.runs.folder import META, RUNS, RunError, RunFolder, new_folder
from train.runs.learner import Algorithm
from train.runs.loop import Run, Watcher, check_folder
from train.runs.settings import DEFAULT_SCENARIO, RunOptions, Settings, settings_of
from train.runs.signals import Interrupted, Signals

_SET_BY_SCENARIOS = {name for options in SCENARIOS.values() for name in options}


def program(command: str) -> list[str]:
    """The words that start `command` in the way that this process was started."""
    if Path(sys.argv[0]).stem == "forage-ma":
        return [sys.argv[0], command]
    return [sys.executable, "-m", f"train.{command}"]


def _parser(algorithm: Algorithm, description: str | None) -> Parser:
    parser = Parser(f"python -m train.{algorithm.name}", description)
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="A TOML file with the names below; flags win.")
    for name, field in RunOptions.model_fields.items():
        text = f"{field.description} ({allowed(field)})"
        add(f"--{name.replace('_', '-')}", metavar="N", help=text)
    add("--out", type=Path, metavar="DIR", help=f"The run folder; a new one in {RUNS} by default.")
    add("--resume", action="store_true", help="Continue the run in --out from its checkpoint.")
    add("--checkpoint-seconds", type=float, default=10.0, metavar="S", help="Default 10.")
    add("--device", default="cpu", help="Where PPO's networks train: cpu (default), cuda, auto.")
    add("--no-pictures", action="store_true", help="Skip the figures and the replay.")
    add("--live", action="store_true", help="Show the curves and the heatmap while training.")
    add("--tensorboard", action="store_true", help="Log the metrics for TensorBoard too.")
    parser.add_world(None)
    parser.add_options("learner", algorithm.options)
    parser.epilog = f"The default scenario is {DEFAULT_SCENARIO}."
    return parser


def _layers(flags: argparse.Namespace) -> list[dict[str, Any]]:
    names = "scenario", *RunOptions.model_fields
    given = {name: getattr(flags, name) for name in names if getattr(flags, name) is not None}
    given |= {name: part for name in ("world", "learner") if (part := section_of(flags, name))}
    if not flags.config:
        return [given]
    file = read_config(flags.config)
    if flags.scenario and section(file, "world").keys() >= _SET_BY_SCENARIOS:
        named, own = (
            scenario_name(layer.get("scenario", flags.scenario)) for layer in (given, file)
        )
        if named != own:
            raise ConfigError(
                f"{flags.config} spells out the whole world of {own}, so --scenario {named} would "
                "change only its name: remove the file's [world] section"
            )
    return [file, given]


def _settings(algorithm: Algorithm, flags: argparse.Namespace) -> Settings:
    layers = _layers(flags)
    if not flags.resume:
        return settings_of(algorithm.options, *layers)
    if flags.out is None:
        raise ConfigError("--resume needs --out, the folder of the run to continue")
    folder = RunFolder(flags.out)
    if folder.has(META) or folder.contents() - {"config.toml"}:
        if folder.algorithm() == algorithm.name:
            layers.insert(0, folder.settings().table())
    elif folder.contents():
        layers.insert(0, read_config(folder.path / "config.toml"))
    elif not any(layers):
        # With settings, a job script may always say --resume, even on its first start.
        raise RunError(f"there is no run to resume in {folder.path}: start it without --resume")
    return settings_of(algorithm.options, *layers)


def train_command(algorithm: Algorithm, description: str | None, arguments: Arguments) -> int:
    flags = _parser(algorithm, description).read(arguments)
    if not flags.checkpoint_seconds >= 0:
        raise ConfigError(f"--checkpoint-seconds must be 0 or more, not {flags.checkpoint_seconds}")
    settings, out = _settings(algorithm, flags), flags.out
    if out:
        check_folder(RunFolder(out), algorithm, settings, flags.resume)
    watchers: list[Watcher] = [ProgressWatcher()]
    if flags.tensorboard:
        watchers.append(TensorBoardWatcher())
    if flags.live:
        watchers.append(LiveWatcher(f"{algorithm.name} on {settings.scenario}"))
    if not flags.no_pictures:
        watchers.append(PictureWatcher())
    try:
        with Signals().caught():
            run = Run(algorithm, settings, flags.device)
            out = out or new_folder(
                RUNS, f"{algorithm.name}-{settings.scenario}-seed{settings.seed}"
            )
            summary = run.complete(RunFolder(out), flags.resume, watchers, flags.checkpoint_seconds)
    except Interrupted as interruption:
        if out and RunFolder(out).has(META):
            kept = {"--no-pictures": flags.no_pictures, "--tensorboard": flags.tensorboard}
            kept |= {"--live": flags.live, f"--device={flags.device}": flags.device != "cpu"}
            words = [
                *program(algorithm.name),
                "--resume",
                "--out",
                str(out),
                *filter(kept.get, kept),
            ]
            print(f"\nInterrupted. The run is saved; continue it with:\n  {shlex.join(words)}")
        return interruption.status
    print_results(summary["label"], summary)
    print(f"\n{summary['steps']:,} steps in {summary['seconds']:.2f} s. Saved in {out}")
    return 0
