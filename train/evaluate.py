"""Test a run's policy, in its own world or in another that it fits."""

import json
import sys
from pathlib import Path
from typing import Any

from forage_ma.flags import Arguments, Parser, command, section_of
from forage_ma.scenarios import resolve
from train import load_policy, score
from train.report.terminal import print_results
from train.runs.folder import RunFolder


@command
def main(arguments: Arguments) -> None:
    parser = Parser("python -m train.evaluate RUN_DIR", __doc__)
    add = parser.add_argument
    add("run", type=Path, metavar="RUN_DIR")
    add("--episodes", "--eval-episodes", metavar="N", help="Default: as many as the run had.")
    add("--seed", default=0, metavar="N", help="Other held-out worlds than the usual ones, 0.")
    add("--json", action="store_true", help="Print all the scores as JSON.")
    parser.add_world(None)
    flags = parser.read(arguments)
    policy = load_policy(flags.run)
    world = resolve(flags.scenario or policy.world, section_of(flags, "world"))
    episodes: Any = flags.episodes
    if episodes is None and world == policy.world:
        episodes = RunFolder(flags.run).settings().eval_episodes
    scores = score(policy, world, eval_episodes=episodes, seed=flags.seed)
    if flags.json:
        print(json.dumps({"label": policy.label} | scores, indent=2))
    else:
        print(f"{policy.label}, with {world.n_agents} on a map of {world.width}×{world.height}")
        print_results(policy.label, scores)


if __name__ == "__main__":
    sys.exit(main())
