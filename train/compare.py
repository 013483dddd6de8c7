"""Compare learners over seeds, with intervals.

With no arguments: tables against networks, values against policy gradients and memory against none,
briefly, on regrow. With --config: its learners in its scenarios. With settings that name no
learners: Q-learning against PPO. With run folders: just their report, or with --config one of all.
With --benchmark: your learners beside that benchmark's baselines, which are not trained again.
With run folders and --test-world flags: their report in that world. The runs stay as they are.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from joblib import cpu_count

from forage_ma.core.config_file import read_config
from forage_ma.core.errors import ConfigError, quoted
from forage_ma.flags import Arguments, command, section_of
from train.benchmarks.definition import benchmark_names
from train.benchmarks.entering import Contest, check_run, chosen_seeds
from train.report.analysis.naming import counted
from train.report.analysis.records import Record, find_runs, read_runs
from train.report.analysis.retesting import retested
from train.report.pages.publishing import check_destination, publish
from train.report.progress.callbacks import TensorBoardCallback
from train.run.folder import EXTERNAL, RUNS, RunError, new_folder
from train.run.options import DEFAULT_STEPS
from train.run.plug_ins import Parser, plug_in_flags
from train.run.settings import DEFAULT_SCENARIO, WORLDS
from train.run.signals import Interrupted, Signals
from train.studies.cluster import check_address
from train.studies.job import SweepContext, with_own_code
from train.studies.plan import BUDGETS, TEST_SETTINGS, contest_of, jobs_of, merged
from train.studies.shards import Shard
from train.studies.sweep import (
    as_begun,
    check_runs,
    check_same_study,
    claimed,
    print_plan,
    rehearse,
    stored_config,
    train_all,
    with_begun_validation,
)
from train.training import add_run_flags, command_line

_SETTINGS = "benchmark", "learners", "scenarios", "seeds", *BUDGETS, "pictures", *TEST_SETTINGS
# The study that runs without arguments. Each learner differs from an earlier one in one respect.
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
    config = "A TOML file. A later file wins, and flags win over all."
    add("--config", type=Path, action="append", default=[], metavar="FILE", help=config)
    add("--benchmark", metavar="NAME", help=f"One of {', '.join(benchmark_names())}.")
    add("--learners", nargs="+", metavar="NAME", help="Ours, or those of a --plugin file.")
    scenarios = "Scenarios' names, or their TOML files."
    add("--scenario", "--scenarios", dest="scenarios", nargs="+", metavar="NAME", help=scenarios)
    add("--seeds", metavar="N", help="Seeds 0 to N - 1, default 10; or a benchmark's first N.")
    add("--steps", metavar="N", help=f"Every run's budget of moves; default {DEFAULT_STEPS:,}.")
    each = "A budget of N moves for each forager that learns."
    add("--steps-per-forager", metavar="N", help=each)
    add_run_flags(parser, "world_steps", *TEST_SETTINGS)
    add("--out", type=Path, metavar="DIR", help=f"A new folder in {RUNS} by default.")
    add("--resume", action="store_true", help="Take the settings from the comparison in --out.")
    add("--jobs", type=int, metavar="N", help="Runs at a time; one for each CPU by default.")
    add("--ray", metavar="ADDRESS", help="Run on Ray: HOST:PORT, auto, or local to start one.")
    shard = "Train share I of N, from 0, in --out. The same command without it then reports."
    add("--shard", metavar="I/N", help=shard)
    add("--dry-run", action="store_true", help="List the runs and their options; write nothing.")
    interval = "The time between checkpoints; default 10."
    add("--checkpoint-seconds", type=float, default=10.0, metavar="S", help=interval)
    add("--device", default="cpu", help="Where networks train: cpu (default), cuda, auto.")
    add("--tensorboard", action="store_true", help="Log each run's metrics for TensorBoard too.")
    pictures = "Whether each run gets its own pictures. The report always has its figures."
    add("--pictures", action=argparse.BooleanOptionalAction, help=pictures)
    parser.add_world_options(shown=DEFAULT_SCENARIO)
    parser.add_test_world()
    return parser


class Request(NamedTuple):
    """What the flags or the keywords of `train.study` ask for."""

    given: dict[str, Any]  # shaped like a config, over which it wins
    out: Path | None = None
    resume: bool = False
    jobs: int | None = None
    ray: str | None = None
    device: str = "cpu"
    tensorboard: bool = False
    shard: str | tuple[int, int] | None = None
    dry_run: bool = False
    checkpoint_seconds: float = 10.0
    config: Sequence[Path] = ()
    folders: Sequence[Path] = ()


def _config(request: Request) -> dict[str, Any] | None:
    """What to train, if anything."""
    given, jobs, seconds = request.given, request.jobs, request.checkpoint_seconds
    if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
        raise ConfigError(f"--jobs must be 1 or more, not {quoted(jobs)}")
    if not seconds >= 0:
        raise ConfigError(f"--checkpoint-seconds must be 0 or more, not {seconds}")
    if request.config:
        files = [read_config(path) for path in request.config]
        if not all(files):
            raise ConfigError(f"the config file {request.config[files.index({})]} has no settings")
        return merged(*files, given)
    if request.resume:
        if request.out is None:
            raise ConfigError("--resume needs --out, the folder of the comparison to continue")
        stored = stored_config(request.out / "runs")
        if stored is None and not given:
            raise RunError(f"there is no comparison to resume in {request.out}")
        return merged(stored or {}, given)
    if "benchmark" in given:
        return merged(given)
    trains = request.ray or request.shard or request.dry_run
    if request.folders and (given.keys() - {"pictures", "test_world"} or trains):
        raise ConfigError("run folders are only reported on: to train beside them, add --config")
    return None if request.folders else merged(given or INTRODUCTION)


def _resumption(flags: argparse.Namespace, out: Path) -> str:
    words = [*map(str, flags.folders), "--resume", "--out", str(out), *plug_in_flags(flags.plugin)]
    for name in "jobs", "ray", "shard", "checkpoint_seconds", "device":
        if getattr(flags, name) != Request._field_defaults[name]:
            words += [f"--{name.replace('_', '-')}", str(getattr(flags, name))]
    return command_line("compare", *words, *["--tensorboard"] * flags.tensorboard)


def _check_entrant(contest: Contest, run: Record) -> None:
    """Refuse a finished run that was not trained on the benchmark's terms."""
    try:
        if run.algorithm == EXTERNAL:
            raise ConfigError(
                "a benchmark tests a learner during its training, so it takes no run from "
                "save_run: write the learner as a train.Algorithm"
            )
        if run.settings.scenario not in contest.tasks:
            raise ConfigError(f"its scenario is none of {', '.join(contest.tasks)}")
        chosen_seeds(contest.benchmark, [run.settings.seed], are_listed=True)
        check_run(contest.benchmark, run.algorithm, run.variant_of or run.algorithm, run.settings)
    except ConfigError as error:
        raise ConfigError(f"{run.name}: {error}") from None


def compare(
    request: Request, started_as: list[str], interrupted: Callable[[Path], None] | None = None
) -> tuple[Path, dict[str, str]]:
    """Train and report. Gives the folder, and the reason for each run that the report lacks.

    `interrupted` is told the folder if training was under way when a signal came.
    """
    shard = None if request.shard is None else Shard.parse(request.shard)
    config, out = _config(request), request.out
    if shard and not (out or request.dry_run):
        raise ConfigError("--shard needs --out, the folder that all the shards share")
    if config and out and (begun := stored_config(out / "runs")):
        config = {"tuned": begun["tuned"]} | config
    jobs, contest = jobs_of(config) if config else [], contest_of(config)
    if shard and config and out:
        check_same_study(out / "runs", config)
    if request.resume and out:
        jobs = as_begun(jobs, out / "runs")
    if out and config and "validation_episodes" not in config:
        jobs = with_begun_validation(jobs, out / "runs")
    reports = not (shard or request.dry_run)
    records, missing = read_runs(find_runs(request.folders) if reports else {})
    if request.folders and reports and not (jobs or records):
        raise RunError("none of those folders holds a finished run")
    if contest:
        for run in records:
            _check_entrant(contest, run)
    if request.ray is not None:
        check_address(request.ray, connect=not request.dry_run)
    if out:
        check_destination(out)
    if records and (test_world := (config or request.given).get("test_world")):
        records, left_out = retested(records, test_world)
        missing += left_out
        if not (jobs or records):
            raise RunError("none of those runs can be tested in that world")
    jobs = with_own_code(jobs, elsewhere=bool(request.ray) or (request.jobs or cpu_count()) > 1)
    if out:
        check_runs(out / "runs", jobs)
    # The machines of a cluster may have a GPU that this one lacks.
    device = "cpu" if request.ray else request.device
    rehearse(jobs, (out or RUNS) / "runs", device if request.dry_run else None)
    out = out or (RUNS if request.dry_run else new_folder(RUNS, "compare"))
    about = request.checkpoint_seconds, request.device, request.tensorboard
    context = SweepContext(out / "runs", started_as, *about)
    held = claimed(context.runs, config, shard) if config and jobs else nullcontext()
    if shard:
        planned, jobs = len(jobs), shard.share(jobs)
        print(f"Shard {shard} has {len(jobs):,} of the study's {counted(planned, 'run')}")
    if request.dry_run:
        if request.tensorboard:
            TensorBoardCallback()  # It says so if TensorBoard is not installed.
        print_plan(jobs, request.out and context.runs)
        return out, {}
    with held:
        try:
            with Signals().caught():
                failed = train_all(jobs, context, request.jobs, request.ray)
                if shard:
                    print("When all shards have ended, the same command without --shard reports.")
                    return out, failed
                done = {context.runs / job.name: job.name for job in jobs if job.name not in failed}
                trained, unreadable = read_runs(done)
                lacking = failed | dict.fromkeys(unreadable + missing, "it cannot be read")
                if failed and not (trained or records):
                    return out, lacking
                publish(trained + records, list(lacking), out, contest)
        except Interrupted:
            if config and interrupted:
                interrupted(out)
            raise
    return out, lacking


@command
def main(arguments: Arguments) -> int:
    typed = list(sys.argv[1:] if arguments is None else arguments)
    flags = _parser().read(typed)
    given = {name: value for name in _SETTINGS if (value := getattr(flags, name)) is not None}
    given |= {part: options for part in WORLDS if (options := section_of(flags, part))}
    request = Request(given, *(getattr(flags, name) for name in Request._fields[1:]))

    def interrupted(out: Path) -> None:
        print(f"\nInterrupted. The runs are saved; go on with:\n  {_resumption(flags, out)}")

    try:
        _, lacking = compare(request, ["python", "-m", "train.compare", *typed], interrupted)
    except Interrupted as interruption:
        return interruption.status
    return 1 if lacking else 0


if __name__ == "__main__":
    sys.exit(main())
