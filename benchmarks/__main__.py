"""Measure speed and memory, and print a Markdown table. Run it on an otherwise idle machine."""

import os
import platform
import sys

from llvmlite.binding import get_host_cpu_name

from benchmarks import environments, learners, processes, race
from benchmarks.timing import Effort
from forage_ma.errors import unknown
from forage_ma.flags import Arguments, Parser, command

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        environments.stepping,
        environments.threads,
        environments.scaling,
        learners.qlearning,
        learners.ppo,
        processes.startup,
        processes.cold,
        processes.memory,
        race.race,
        environments.jumanji,
    )
}


@command
def main(arguments: Arguments) -> None:
    parser = Parser("python -m benchmarks", __doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--quick", action="store_true", help="One round: a check, not a figure.")
    flags = parser.read(arguments)
    for name in set(flags.names) - set(BENCHMARKS):
        raise unknown("benchmark", name, BENCHMARKS)
    effort = Effort(1, 0.0, True) if flags.quick else Effort(9, 0.4, False)
    machine = f"{os.cpu_count()} cores ({get_host_cpu_name()}), Python {platform.python_version()}"
    print(f"{machine}; medians of {effort.rounds} rounds.\n")
    print("| What | Measured | Detail | Target |\n|---|---|---|---|")
    for name in flags.names or BENCHMARKS:
        for row in BENCHMARKS[name](effort):
            target = row.target + ("" if row.met in (None, True) else ": **missed**")
            print(f"| {row.what} | {row.measured} | {row.detail} | {target} |", flush=True)


if __name__ == "__main__":
    sys.exit(main())
