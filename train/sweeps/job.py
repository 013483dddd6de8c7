"""One run of a comparison, in whichever process it lands."""

import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from forage_ma.errors import ForageError, MapWarning
from train.learners import ALGORITHMS
from train.report.watchers import PictureWatcher
from train.runs.folder import META, RunFolder
from train.runs.loop import Run, Watcher
from train.runs.signals import Interrupted, Signals
from train.sweeps.plan import Job


class Terms(NamedTuple):
    """What all the jobs of a comparison share, and which has no effect on their results."""

    runs: Path  # the folder that holds the run folders
    command: list[str]
    checkpoint_seconds: float


class Ending(NamedTuple):
    """How one attempt at a job ended. A run that is neither finished nor failed can go on."""

    job: Job
    finished: bool = False
    failure: str | None = None
    interruption: Interrupted | None = None


class _Paused(Exception):
    pass


class _Supervisor(Watcher):
    def __init__(self, command: list[str], should_pause: Callable[[], bool]) -> None:
        self._command, self._should_pause = command, should_pause

    def begin(self, run: Run) -> None:
        # The run has recorded this process's command line, which in a worker means nothing.
        with run.folder.reading(META) as path:
            meta = json.loads(path.read_bytes())
        run.folder.write_json(META, meta | {"command": self._command})

    def advance(self, run: Run, new_row: bool) -> None:
        if run.learner.progress < 1 and self._should_pause():
            run.save()
            raise _Paused


def attempt(job: Job, terms: Terms, should_pause: Callable[[], bool]) -> Ending:
    """Take the job's run on from where it is, to its end or until `should_pause`."""
    watchers = [_Supervisor(terms.command, should_pause), *[PictureWatcher()] * job.pictures]
    signals = Signals()
    try:
        with signals.caught(), warnings.catch_warnings():
            warnings.simplefilter("ignore", MapWarning)  # The plan has warned of the map.
            run = Run(ALGORITHMS[job.algorithm], job.settings)
            run.complete(RunFolder(terms.runs / job.name), True, watchers, terms.checkpoint_seconds)
    except _Paused:
        return Ending(job)
    except Interrupted as interruption:
        return Ending(job, interruption=interruption)
    except Exception as error:  # Whatever ends one run, the others go on.
        if signals.received:  # An import that is interrupted may raise anything.
            return Ending(job, interruption=Interrupted(signals.received))
        return Ending(job, failure=str(error) if isinstance(error, ForageError) else repr(error))
    return Ending(job, finished=True)
