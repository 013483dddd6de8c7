"""The run folder. Each file is written whole or not at all, and holds only text or arrays.

So opening someone else's run executes nothing. `meta.json` has the folder's `format`, the
`algorithm`, the packages' `versions`, the `command` and the `device`. In `checkpoint.npz`, the
arrays `learner.*` belong to the learner, `worlds.*` to the game, and `run.*` to the run's counters.

A lock keeps a second process from writing to the folder. On a file system without locks the run
goes on, and after a kill there the message may ask you to delete `.lock`.
"""

import csv
import errno
import io
import json
import os
import platform
import re
import sys
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np
from pydantic import BaseModel, Field, ValidationError

import forage_ma
from forage_ma.core.config_file import read_config, user_path
from forage_ma.core.errors import ForageError
from forage_ma.core.scenario import OWN_SCENARIOS
from train.run.migrations import FIRST_SCORE, FORMAT, check_whole, keys_of, upgraded_config
from train.run.options import reference_name
from train.run.scores import add_scores, with_score
from train.run.settings import Settings, stored_settings

RUNS = Path("results", "runs")
CONFIG, META, METRICS, SUMMARY = "config.toml", "meta.json", "metrics.csv", "summary.json"
POLICY, CHECKPOINT = "policy.npz", "checkpoint.npz"
EVALUATIONS, POLICIES = "evaluations.csv", "policies"  # from the tests during training
EXTERNAL = "external"  # what `save_run` writes as its algorithm
INIT, OTHERS = "init", "others"  # folders with a copy of another run's policy
_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP
_FIRST_COPY = "000000"  # The copies of a folder of runs are numbered from this.
_LOCK, _UNFINISHED = ".lock", ".unfinished"
_OWN_NAMES = (
    *(CONFIG, META, METRICS, SUMMARY, EVALUATIONS, POLICIES, INIT, OTHERS),
    *("*.npz", "*.png", "*.gif", "model*.zip", "rules.txt", "tensorboard"),
)
_PACKAGES = ("numpy", "numba", "gymnasium", "pettingzoo", "stable-baselines3", "torch")


class RunError(ForageError):
    """A run that cannot start, go on or be opened."""


class _Test(BaseModel):
    """The figures that a test's results have in every game."""

    mean_return: float = Field(alias="return")
    steps: float
    score: float | None = None  # Format 1 had none.


class _Plays(BaseModel):
    sampled: _Test
    greedy: _Test


class _Tests(BaseModel):
    evaluation: _Plays
    references: dict[str, _Test]


class _Summary(_Tests):
    """The part of `summary.json` that other commands rely on."""

    algorithm: str
    label: str
    scenario: str
    seed: int
    steps: int
    seconds: float
    training_world: _Tests | None = None


def run_folders(top: Path) -> Iterator[Path]:
    """The run folders under `top`. Links are followed, but never into a folder twice."""
    met = {*top.resolve().parents}
    for folder, below, files in os.walk(top, followlinks=True):
        if (real := Path(folder).resolve()) in met:
            below.clear()
            continue
        met.add(real)
        if META in files or {CONFIG, SUMMARY} <= {*files}:
            below[:] = {*below} - {INIT, OTHERS}  # Those are copies of other runs' policies.
            yield Path(folder)
        below.sort(key=lambda name: (Path(folder, name).is_symlink(), name))


def runs_in(top: Path) -> list[Path]:
    """The runs at or under a folder. If there is none, the folder itself, which fails to open."""
    return [top] if (top / META).exists() else list(run_folders(top)) or [top]


def roles_of(others: str | Sequence[str] | None) -> dict[str, str]:
    """The co-players' names, by the folder in which a run would keep its copy of each."""
    if isinstance(others, str):
        return {OTHERS: others}
    return {f"{OTHERS}/{n}": name for n, name in enumerate(others or ())}


def borrowed(settings: Settings) -> dict[str, str]:
    """The runs that this one starts from or plays among, by the subfolder for their copies."""
    named = {INIT: settings.init} | roles_of(settings.others)
    return {role: name for role, name in named.items() if name and not reference_name(name)}


def kept_policy(steps: int) -> str:
    return f"{POLICIES}/step-{steps}.npz"


def new_folder(parent: Path, name: str) -> Path:
    """Make a folder that did not exist, named for the time."""
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    parent.mkdir(parents=True, exist_ok=True)
    for attempt in count(1):
        path = parent / (stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def new_run_folder(algorithm: str, settings: Settings) -> "RunFolder":
    return RunFolder(new_folder(RUNS, f"{algorithm}-{settings.scenario}-seed{settings.seed}"))


@contextmanager
def writing(path: Path, replace: bool = True) -> Iterator[IO[bytes]]:
    """A file that becomes `path` once it is complete and on the disk.

    Without `replace`, several commands may race for the path, and only the first to finish gets it.
    """
    draft = path.with_name(f".{path.name}{'' if replace else os.urandom(4).hex()}{_UNFINISHED}")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not replace:
            path.touch(exist_ok=False)
        draft.replace(path)
    except OSError as error:
        raise RunError(
            f"cannot write {path}: {error.strerror or error}. What was saved before is unharmed"
        ) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, wait: float = 0) -> Iterator[None]:
    """Be the only process that writes to `folder`. The system frees the lock if this one dies."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(folder / _LOCK).acquire(timeout=wait))
        except filelock.Timeout:
            # Where `flock` is missing, filelock makes the file itself the lock, which outlives us.
            raise RunError(
                f"{folder} is in use: another process is writing to it. If that one was killed on "
                f"a file system without locks, delete {folder / _LOCK}"
            ) from None
        except (OSError, NotImplementedError) as error:
            if getattr(error, "errno", errno.ENOSYS) not in _NO_LOCKS:
                reason = getattr(error, "strerror", None) or error
                raise RunError(f"cannot write to {folder}: {reason}") from None
            message = "this file system has no locks, so never start two processes on one folder"
            warnings.warn(message, stacklevel=1)
        yield


class RunFolder:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path = user_path(path)

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def contents(self) -> set[str]:
        """The names in the folder, apart from the lock and unfinished writes."""
        names = {entry.name for entry in self.path.iterdir()} if self.path.is_dir() else set()
        return {name for name in names if name != _LOCK and not name.endswith(_UNFINISHED)}

    def is_free(self, but: str = "") -> bool:
        """Whether it holds no run and no part of one. It may hold a file such as a job's log."""
        names = self.contents() - {but}
        if any(fnmatch(name, pattern) for name in names for pattern in _OWN_NAMES):
            return False
        return not (names and any(self.path.rglob(META)))

    def writing(self, name: str) -> Any:
        return writing(self.path / name)

    def write_text(self, name: str, text: str) -> None:
        with self.writing(name) as file:
            file.write(text.encode())

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self.write_text(name, json.dumps(content, indent=2, allow_nan=False) + "\n")

    def write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        with self.writing(name) as file:
            np.savez(file, **arrays)

    def write_metrics(self, columns: Mapping[str, np.ndarray], name: str = METRICS) -> None:
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        table.writerow(columns)
        for row in zip(*columns.values(), strict=True):
            table.writerow("" if np.isnan(value) else f"{value:.15g}" for value in row)
        self.write_text(name, text.getvalue())

    def begin(
        self, identity: dict[str, Any], settings: Settings, device: str | None = None
    ) -> None:
        """Write a run's first two files. `identity` is what `identity_of` gives."""
        versions = {name: metadata.version(name) for name in _PACKAGES}
        own = {"forage_ma": forage_ma.__version__, "python": platform.python_version()}
        main = getattr(sys.modules["__main__"].__spec__, "name", None)
        program = ["python", "-m", main] if main else [Path(sys.argv[0]).name]
        meta: dict[str, Any] = {"format": FORMAT, **identity, "versions": own | versions}
        self.write_text(CONFIG, settings.toml())
        meta |= {"command": program + sys.argv[1:], "device": device}
        self.write_json(META, meta | {"config_keys": list(keys_of(settings.table()))})

    def source(self, role: str, source: str | Path) -> Path:
        """Where to read a run that this one uses: from its own copy, once that has been made."""
        copied = self.has(f"{role}/{POLICY}") or self.has(f"{role}/{_FIRST_COPY}/{POLICY}")
        return self.path / role if copied else Path(source)

    def borrow(self, settings: Settings) -> None:
        """Copy the policies that this run uses of other runs, so that it works without those."""
        for role, source in borrowed(settings).items():
            if self.source(role, source) == self.path / role:
                continue
            # The first run's policy is written last, and so shows that the copy is whole.
            for n, run in reversed(list(enumerate(runs_in(Path(source))))):
                copy = role if run == Path(source) else f"{role}/{n:06}"
                # A report adds up the budgets of all the runs that led to this one.
                earlier = run.glob(f"{INIT}/**/*") if role == INIT else ()
                names = [str(x.relative_to(run)) for x in earlier if x.name in (CONFIG, META)]
                for name in *names, CONFIG, META, POLICY:
                    with RunFolder(run).reading(name) as path:
                        content = path.read_bytes()
                    (self.path / copy / name).parent.mkdir(parents=True, exist_ok=True)
                    with self.writing(f"{copy}/{name}") as file:
                        file.write(content)

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Give the path of a file that must be there, and report any error inside as damage."""
        if not self.path.is_dir():
            raise RunError(f"there is no run folder at {self.path}")
        if not self.has(name):
            if not (self.has(META) or self.has(CONFIG)):
                raise RunError(f"{self.path} is not a run folder: it has no {META}")
            unfinished = name in (POLICY, SUMMARY, METRICS) and not self.has(SUMMARY)
            advice = ". If it was interrupted, finish it with --resume" if unfinished else ""
            raise RunError(f"the run folder {self.path} is incomplete: it has no {name}{advice}")
        try:
            yield self.path / name
        except (RunError, MemoryError):
            raise
        except Exception as error:  # NumPy and zipfile raise a dozen kinds on a damaged file.
            cause = "a field is missing or wrong" if isinstance(error, ValidationError) else error
            cause = f"{error} is missing" if isinstance(error, KeyError) else cause
            raise RunError(f"the run folder {self.path} is damaged: {name}: {cause}") from error

    def algorithm(self) -> str:
        return str(self.meta()["algorithm"])

    def original(self) -> str:
        """The name of the algorithm, or of the one that it is a variant of."""
        return str(self.meta().get("variant_of") or self.algorithm())

    def meta(self) -> dict[str, Any]:
        """The contents of `meta.json`. A format that is newer than ours is refused here."""
        with self.reading(META) as path:
            meta = json.loads(path.read_bytes())
            if meta["format"] > FORMAT:
                raise RunError(
                    f"the run folder {self.path} has format {meta['format']}, newer than the "
                    f"format {FORMAT} that this version reads: upgrade forage-ma"
                )
            return {"algorithm": meta["algorithm"], **meta}

    def kept_policies(self) -> dict[int, str]:
        """The files of the policies from the tests during training, by their steps."""
        names = (path.name for path in (self.path / POLICIES).glob("step-*.npz"))
        steps = (
            int(found[1]) for name in names if (found := re.fullmatch(r"step-(\d+).npz", name))
        )
        return {step: kept_policy(step) for step in sorted(steps)}

    def settings(self) -> Settings:
        meta = self.meta()
        with self.reading(CONFIG) as path:
            table = read_config(path)
            check_whole(table, meta)
            name = table.get("base", table["scenario"])
            if "scenario" in meta.get("code", ()) and name not in OWN_SCENARIOS:
                raise RunError(
                    f"{self.path} is a run in your scenario {name!r}, which is not known here. "
                    "Make it first, or give a command its file with --plugin FILE.py"
                )
            return stored_settings(upgraded_config(table, self.original()))

    def summary(self) -> dict[str, Any]:
        self.algorithm()
        with self.reading(SUMMARY) as path:
            summary: dict[str, Any] = json.loads(path.read_bytes())
            _Summary.model_validate(summary, strict=True)
            for tests in filter(None, [summary, summary.get("training_world")]):
                if "score" not in tests["references"]["random"]:
                    add_scores(tests, FIRST_SCORE)
            return summary

    def metrics(self) -> dict[str, np.ndarray]:
        """The columns of `metrics.csv`, with NaN for an empty cell. A missing `score` is added."""
        columns = self._columns(METRICS)
        if "score" in columns:
            return columns
        settings, summary = self.settings(), self.summary() if self.has(SUMMARY) else {}
        references = summary.get("training_world", summary).get("references", {})
        with self.reading(METRICS):
            return with_score(columns, settings.world, settings.seats, references)

    def evaluations(self) -> dict[str, np.ndarray]:
        """The columns of `evaluations.csv`, or none if the run has no tests during training."""
        due = self.has(SUMMARY) and "eval_points" in self.meta().get("config_keys", ())
        return self._columns(EVALUATIONS) if due or self.has(EVALUATIONS) else {}

    def _columns(self, name: str) -> dict[str, np.ndarray]:
        with self.reading(name) as path:
            lines = csv.reader(path.read_text("utf-8-sig").splitlines())
            stripped = ([cell.strip() for cell in line] for line in lines)
            names, *rows = list(filter(any, stripped)) or [[]]
            if "steps" not in names:
                raise ValueError(
                    "its first line must name steps and the other columns, with commas"
                )
            if any(len(row) != len(names) for row in rows):
                raise ValueError(f"a row does not have the {len(names)} cells of its first line")
            cells = np.array([[cell or "nan" for cell in row] for row in rows], np.float64)
            columns = dict(zip(names, cells.reshape(len(rows), len(names)).T, strict=True))
            if (last := columns["steps"].max(initial=0)) < (end := self._curve_end()):
                raise ValueError(f"it is cut off at step {last:,.0f} of {end:,.0f}")
            return columns

    def _curve_end(self) -> float:
        """The step of a finished run's last row. A curve given to `save_run` may end early."""
        if self.algorithm() == EXTERNAL:
            return float(self.meta().get("curve_end", 0))
        return self.summary()["steps"] if self.has(SUMMARY) else 0

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        with self.reading(name) as path, path.open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
