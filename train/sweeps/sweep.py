"""A comparison's `runs/` folder: what it holds, and the training of what it lacks."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w
from joblib import cpu_count

from train.learners import ALGORITHMS
from train.report.naming import counted
from train.runs.config_file import read_config
from train.runs.folder import SUMMARY, RunError, RunFolder, locked
from train.runs.loop import check_folder
from train.sweeps.cluster import run_on_ray
from train.sweeps.job import JobResult, SweepContext
from train.sweeps.plan import Job
from train.sweeps.processes import run_in_processes

_CONFIG = "comparison.toml"


def stored_config(runs: Path) -> dict[str, Any] | None:
    return read_config(runs / _CONFIG) if (runs / _CONFIG).exists() else None


@contextmanager
def claimed(runs: Path, config: dict[str, Any], jobs: list[Job]) -> Iterator[None]:
    """Lock `runs`, refuse it if a job's place holds another run, and keep the config to resume."""
    with locked(runs):
        for job in jobs:
            folder = RunFolder(runs / job.name)
            try:
                check_folder(folder, ALGORITHMS[job.algorithm], job.settings, resume=True)
            except RunError as error:
                raise RunError(f"{error}. Choose another --out, or remove that folder") from None
        world = dict(config["world"])
        if files := world.get("map_file"):
            files = files if isinstance(files, list) else [files]
            world["map_file"] = [str(Path(file).resolve()) for file in files]
        RunFolder(runs).write_text(_CONFIG, tomli_w.dumps(config | {"world": world}))
        yield


def train_all(
    planned: list[Job], context: SweepContext, workers: int | None, ray: str | None
) -> list[str]:
    """Train what is unfinished, with a line for each run as it ends. Names the runs that failed."""
    jobs = [job for job in planned if not RunFolder(context.runs / job.name).has(SUMMARY)]
    if len(jobs) < len(planned):
        print(f"Already finished: {len(planned) - len(jobs):,} of {counted(len(planned), 'run')}")
    if not jobs:
        return []
    started, failed = time.monotonic(), []
    numbers = iter(range(1, len(jobs) + 1))

    def ended(result: JobResult) -> None:
        minutes, seconds = divmod(round(time.monotonic() - started), 60)
        count = f"{next(numbers):>{len(str(len(jobs)))}}/{len(jobs)}"
        line = f"{count} {minutes:3}:{seconds:02} {result.job.name}"
        if result.failure:
            failed.append(result.job.name)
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
