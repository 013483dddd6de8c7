"""One run of a comparison, in whichever process it lands."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from forage_ma.errors import ForageError, MapWarning
from train.loop.run import Callback, Run
from train.loop.signals import Interrupted, Signals
from train.report.progress.callbacks import PictureCallback, TensorBoardCallback
from train.runs.folder import META, RunFolder
from train.runs.registry import ALGORITHMS
from train.sweeps.plan import Job


class SweepContext(NamedTuple):
    """What all the jobs of a comparison share, beyond their settings."""

    runs: Path  # the folder that holds the run folders
    command: list[str]
    checkpoint_seconds: float
    device: str = "cpu"
    tensorboard: bool = False


class JobResult(NamedTuple):
    """How one attempt at a job ended. A run that is neither finished nor failed can go on."""

    job: Job
    finished: bool = False
    failure: str | None = None
    interruption: Interrupted | None = None


class _Paused(Exception):
    pass


class _Supervisor(Callback):
    def __init__(self, command: list[str], should_pause: Callable[[], bool]) -> None:
        self._command, self._should_pause = command, should_pause

    def begin(self, run: Run) -> None:
        # The run has recorded this process's command line, which in a worker means nothing.
        run.folder.write_json(META, run.folder.meta() | {"command": self._command})

    def advance(self, run: Run, new_row: bool) -> None:
        if run.learner.progress < 1 and self._should_pause():
            run.save()
            raise _Paused


def attempt(job: Job, context: SweepContext, should_pause: Callable[[], bool]) -> JobResult:
    """Take the job's run on from where it is, to its end or until `should_pause`."""
    callbacks = [_Supervisor(context.command, should_pause), *[PictureCallback()] * job.pictures]
    signals = Signals()
    try:
        with signals.caught(), warnings.catch_warnings():
            callbacks += [TensorBoardCallback()] if context.tensorboard else []
            warnings.simplefilter("ignore", MapWarning)  # The plan has warned of the map.
            folder = RunFolder(context.runs / job.name)
            run = Run(ALGORITHMS[job.algorithm], job.settings, context.device, folder)
            run.complete(folder, True, callbacks, context.checkpoint_seconds)
    except _Paused:
        return JobResult(job)
    except Interrupted as interruption:
        return JobResult(job, interruption=interruption)
    except Exception as error:  # Whatever ends one run, the others go on.
        if signals.received:  # An import that is interrupted may raise anything.
            return JobResult(job, interruption=Interrupted(signals.received))
        return JobResult(job, failure=str(error) if isinstance(error, ForageError) else repr(error))
    return JobResult(job, finished=True)
