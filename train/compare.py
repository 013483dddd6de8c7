"""Compare learners over seeds, with intervals.

With no arguments: tables against networks, values against policy gradients and memory against none,
briefly, on regrow. With --config: its learners in its scenarios. With settings that name no
learners: Q-learning against PPO. With run folders: just their report, or with --config one of all.
With run folders and --test-world flags: their report in that world. The runs stay as they are.
"""

import argparse
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from forage_ma.config_file import read_config
from forage_ma.errors import ConfigError
from forage_ma.flags import Arguments, Parser, command, section_of
from forage_ma.scenarios import WorldOptions, resolve
from train.loop.signals import Interrupted, Signals
from train.report.analysis.records import Record, find_runs, read_runs
from train.report.analysis.retesting import retested
from train.report.pages.publishing import check_destination, publish
from train.runs.folder import RUNS, RunError, new_folder
from train.runs.settings import DEFAULT_SCENARIO, DEFAULT_STEPS
from train.runs.worlds import WORLDS
from train.sweeps.cluster import check_address
from train.sweeps.job import SweepContext
from train.sweeps.plan import Job, jobs_of, merged
from train.sweeps.sweep import as_begun, claimed, stored_config, train_all
from train.training import command_line

_SETTINGS = "scenarios", "seeds", "steps", "eval_episodes", "pictures"
# Each differs from one before it in one respect.
INTRODUCTION = {
    "seeds": 5,
    "steps": 3_000_000,
    "pictures": False,
    "learners": [
        {"algorithm": "qlearning", "sharing": "shared"},
        *({"algorithm": name} for name in ("dqn", "actor_critic", "ppo", "recurrent_ppo")),
    ],
}


def _parser() -> Parser:
    parser = Parser("python -m train.compare [RUN_DIR ...]", __doc__)
    add = parser.add_argument
    add("folders", nargs="*", type=Path, metavar="RUN_DIR", help="A run, or a folder with runs.")
    add("--config", type=Path, metavar="FILE", help="A TOML file; flags win over it.")
    scenarios = "Scenarios' names, or their TOML files."
    add("--scenario", "--scenarios", dest="scenarios", nargs="+", metavar="NAME", help=scenarios)
    add("--seeds", metavar="N", help="Seeds 0 to N - 1 for each learner; default 10.")
    add("--steps", metavar="N", help=f"Every run's budget of moves; default {DEFAULT_STEPS:,}.")
    add("--eval-episodes", metavar="N", help="Test episodes of each run.")
    add("--out", type=Path, metavar="DIR", help=f"A new folder in {RUNS} by default.")
    add("--resume", action="store_true", help="Take the settings from the comparison in --out.")
    add("--jobs", type=int, metavar="N", help="Runs at a time; one for each CPU by default.")
    add("--ray", metavar="ADDRESS", help="Run on Ray: HOST:PORT, auto, or local to start one.")
    add("--checkpoint-seconds", type=float, default=10.0, metavar="S", help="Default 10.")
    add("--device", default="cpu", help="Where networks train: cpu (default), cuda, auto.")
    add("--tensorboard", action="store_true", help="Log each run's metrics for TensorBoard too.")
    pictures = "Whether each run gets its own pictures. The report always has its figures."
    add("--pictures", action=argparse.BooleanOptionalAction, help=pictures)
    parser.add_options("world", WorldOptions, shown=dict(resolve(DEFAULT_SCENARIO)))
    parser.add_test_world()
    return parser


def _config(flags: argparse.Namespace) -> dict[str, Any] | None:
    """What to train, if anything."""
    if flags.jobs is not None and flags.jobs < 1:
        raise ConfigError(f"--jobs must be 1 or more, not {flags.jobs}")
    if not flags.checkpoint_seconds >= 0:
        raise ConfigError(f"--checkpoint-seconds must be 0 or more, not {flags.checkpoint_seconds}")
    given = {name: value for name in _SETTINGS if (value := getattr(flags, name)) is not None}
    given |= {part: options for part in WORLDS if (options := section_of(flags, part))}
    if flags.config:
        if not (file := read_config(flags.config)):
            raise ConfigError(f"the config file {flags.config} has no settings")
        return merged(file, given)
    if flags.resume:
        if flags.out is None:
            raise ConfigError("--resume needs --out, the folder of the comparison to continue")
        stored = stored_config(flags.out / "runs")
        if stored is None and not given:
            raise RunError(f"there is no comparison to resume in {flags.out}")
        return merged(stored or {}, given)
    if flags.folders and (given.keys() - {"pictures", "test_world"} or flags.ray):
        raise ConfigError("run folders are only reported on: to train beside them, add --config")
    return None if flags.folders else merged(given or INTRODUCTION)


def _resumption(flags: argparse.Namespace, out: Path) -> str:
    words = [*map(str, flags.folders), "--resume", "--out", str(out)]
    for name, default in (
        ("jobs", None),
        ("ray", None),
        ("checkpoint_seconds", 10),
        ("device", "cpu"),
    ):
        if getattr(flags, name) != default:
            words += [f"--{name.replace('_', '-')}", str(getattr(flags, name))]
    return command_line("compare", *words, *["--tensorboard"] * flags.tensorboard)


def _trained(
    jobs: list[Job], context: SweepContext, flags: argparse.Namespace
) -> tuple[list[Record], list[str]]:
    """The finished runs of these jobs, and the names of the rest."""
    failed = train_all(jobs, context, flags.jobs, flags.ray)
    done = {context.runs / job.name: job.name for job in jobs if job.name not in failed}
    records, unreadable = read_runs(done)
    return records, failed + unreadable


@command
def main(arguments: Arguments) -> int:
    typed = list(sys.argv[1:] if arguments is None else arguments)
    flags = _parser().read(typed)
    config = _config(flags)
    if config and flags.out and (begun := stored_config(flags.out / "runs")):
        config = {"tuned": begun["tuned"]} | config
    jobs = jobs_of(config) if config else []
    if flags.resume and flags.out:
        jobs = as_begun(jobs, flags.out / "runs")
    records, missing = read_runs(find_runs(flags.folders))
    if not (jobs or records):
        raise RunError("none of those folders holds a finished run")
    if flags.ray is not None:
        check_address(flags.ray)
    if flags.out:
        check_destination(flags.out)
    test_world = config.get("test_world") if config else section_of(flags, "test_world")
    if records and test_world:
        records, left_out = retested(records, test_world)
        missing += left_out
        if not (jobs or records):
            raise RunError("none of those runs can be tested in that world")
    out = flags.out or new_folder(RUNS, "compare")
    started_as = ["python", "-m", "train.compare", *typed]
    context = SweepContext(
        out / "runs", started_as, flags.checkpoint_seconds, flags.device, flags.tensorboard
    )
    with claimed(context.runs, config, jobs) if config else nullcontext():
        try:
            with Signals().caught():
                trained, failed = _trained(jobs, context, flags)
                publish(trained + records, failed + missing, out)
        except Interrupted as interruption:
            if config:
                print(
                    f"\nInterrupted. The runs are saved; go on with:\n  {_resumption(flags, out)}"
                )
            return interruption.status
    return 1 if failed or missing else 0


if __name__ == "__main__":
    sys.exit(main())
