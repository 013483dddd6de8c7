"""Contenders take turns, so that a busy moment of the machine hits them alike."""

import itertools
import statistics
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

# Does a short stretch of work, and says how many agent-steps or samples that was.
Work = Callable[[], float]


class Effort(NamedTuple):
    rounds: int
    seconds: float  # of each contender in each round
    quick: bool  # small sizes too: a check of the benchmark, not a figure


class Row(NamedTuple):
    what: str
    measured: str
    detail: str = ""
    target: str = ""
    met: bool | None = None


def at_least(what: str, ratio: float, must: float, detail: str) -> Row:
    return Row(what, times(ratio), detail, f"{must:,g}× or more", ratio >= must)


def at_most(what: str, ratio: float, must: float, detail: str) -> Row:
    return Row(what, times(ratio), detail, f"{must:,g}× or less", ratio <= must)


def skipped(what: str, peer: str) -> Row:
    return Row(what, "skipped", f"{peer} is not installed")


def times(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 10 else 0}f}×"


def per_second(rate: float) -> str:
    return f"{rate / 1e6:,.3g} M/s" if rate >= 1e6 else f"{rate / 1e3:,.3g} k/s"


class Rates:
    """Each contender's rate in each round, after one stretch to warm up."""

    def __init__(self, contenders: Mapping[str, Work], effort: Effort) -> None:
        for work in contenders.values():
            work()
        self._rates: dict[str, list[float]] = {name: [] for name in contenders}
        for _, (name, work) in itertools.product(range(effort.rounds), contenders.items()):
            done, start = 0.0, time.perf_counter()
            while (spent := time.perf_counter() - start) < effort.seconds or not done:
                done += work()
            self._rates[name].append(done / spent)

    def median(self, name: str) -> float:
        return statistics.median(self._rates[name])

    def ratio(self, name: str, base: str) -> float:
        """The median of the rounds' ratios."""
        pairs = zip(self._rates[name], self._rates[base], strict=True)
        return statistics.median(ours / theirs for ours, theirs in pairs)

    def both(self, name: str, base: str) -> str:
        return f"{per_second(self.median(name))} against {per_second(self.median(base))}"
