"""A comparison's `runs/` folder: what it holds, and the training of what it lacks."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w
from joblib import cpu_count

from forage_ma.config_file import read_config
from train.loop.run import check_code, check_folder
from train.report.analysis.naming import counted
from train.runs.folder import META, SUMMARY, RunError, RunFolder, locked
from train.runs.migrations import COMPARISON_DEFAULTS
from train.runs.registry import ALGORITHMS
from train.runs.settings import completed
from train.sweeps.cluster import run_on_ray
from train.sweeps.copies import self_contained
from train.sweeps.job import JobResult, SweepContext
from train.sweeps.plan import Job, merged, with_defaults
from train.sweeps.processes import run_in_processes

_CONFIG = "comparison.toml"


def stored_config(runs: Path) -> dict[str, Any] | None:
    """Only format 1 left anything to its defaults."""
    return (
        merged(COMPARISON_DEFAULTS, read_config(runs / _CONFIG))
        if (runs / _CONFIG).exists()
        else None
    )


def as_begun(jobs: list[Job], runs: Path) -> list[Job]:
    """The jobs with the defaults that each learner's first run had, which today's may not be."""
    former = {name for job in jobs if (runs / (name := Path(job.former_name).parts[0])).is_dir()}
    jobs = [
        job._replace(name=job.former_name) if Path(job.former_name).parts[0] in former else job
        for job in jobs
    ]
    begun: dict[Path, dict[str, Any]] = {}
    for job in jobs:
        folder = RunFolder(runs / job.name)
        if folder.path.parent not in begun and folder.has(META):
            with suppress(RunError):  # The run's own check reports the damage.
                begun[folder.path.parent] = folder.settings().learner

    def kept(job: Job) -> Job:
        learner, stored = job.settings.learner, begun.get((runs / job.name).parent)
        if stored is None:
            return job
        own = stored | {name: learner[name] for name in job.given if name in learner}
        options = ALGORITHMS[job.algorithm].options
        return job._replace(settings=completed(options, replace(job.settings, learner=own)))

    return list(map(kept, jobs))


@contextmanager
def claimed(context: SweepContext, config: dict[str, Any], jobs: list[Job]) -> Iterator[None]:
    """Lock `runs`, refuse it if a job's place holds another run, and keep the config to resume."""
    with locked(runs := context.runs):
        for job in jobs:
            folder = RunFolder(runs / job.name)
            check_code(folder, context.identity(job))
            try:
                check_folder(folder, ALGORITHMS[job.algorithm], job.settings, resume=True)
            except RunError as error:
                raise RunError(f"{error}. Choose another --out, or remove that folder") from None
        stored = {name: value for name, value in with_defaults(config).items() if value is not None}
        text = tomli_w.dumps(self_contained(stored, runs), multiline_strings=True)
        RunFolder(runs).write_text(_CONFIG, text)
        yield


def train_all(
    planned: list[Job], context: SweepContext, workers: int | None, ray: str | None
) -> dict[str, str]:
    """Train what is unfinished, with a line for each run as it ends. Gives the failures by name."""
    jobs = [job for job in planned if not RunFolder(context.runs / job.name).has(SUMMARY)]
    if len(jobs) < len(planned):
        print(f"Already finished: {len(planned) - len(jobs):,} of {counted(len(planned), 'run')}")
    if not jobs:
        return {}
    started = time.monotonic()
    failed: dict[str, str] = {}
    numbers = iter(range(1, len(jobs) + 1))

    def ended(result: JobResult) -> None:
        minutes, seconds = divmod(round(time.monotonic() - started), 60)
        count = f"{next(numbers):>{len(str(len(jobs)))}}/{len(jobs)}"
        line = f"{count} {minutes:3}:{seconds:02} {result.job.name}"
        if result.failure:
            failed[result.job.name] = result.failure
            print(f"{line} failed: {result.failure}", file=sys.stderr, flush=True)
        else:
            print(line, flush=True)

    at_once = workers or cpu_count()
    where = f"on Ray ({ray})" if ray else f"{min(at_once, len(jobs))} at a time"
    print(f"Training {counted(len(jobs), 'run')}, {where}, in {context.runs}", flush=True)
    if ray:
        run_on_ray(jobs, context, workers, ended, ray)
    else:
        run_in_processes(jobs, context, at_once, ended)
    return failed
