"""Test a run's policy, in its own world or in another that it fits, and among any others."""

import json
import sys
from pathlib import Path

from forage_ma.flags import Arguments, Parser, command, section_of
from train import load_policy, score
from train.report.terminal import Countdown, print_results
from train.runs.folder import RunFolder
from train.runs.seating import add_seat_flags, player_of, world_for


@command
def main(arguments: Arguments) -> None:
    parser = Parser("python -m train.evaluate RUN_DIR", __doc__)
    add = parser.add_argument
    add("run", type=Path, metavar="RUN_DIR")
    add("--episodes", "--eval-episodes", metavar="N", help="Default: as many as the run had.")
    add("--seed", default=0, metavar="N", help="Other held-out worlds than the usual ones, 0.")
    add_seat_flags(parser)
    add("--json", action="store_true", help="Print all the scores as JSON.")
    parser.add_world(None)
    flags = parser.read(arguments)
    policy = load_policy(flags.run)
    world = world_for([policy], flags.scenario or policy.world, section_of(flags, "world"))
    scores = score(
        policy,
        world,
        others=player_of(flags.others),
        seats=flags.seats,
        eval_episodes=flags.episodes or RunFolder(flags.run).settings().eval_episodes,
        seed=flags.seed,
        progress=Countdown("Testing"),
    )
    if flags.json:
        print(json.dumps({"label": policy.label} | scores, indent=2))
        return
    seats = len(scores["evaluation"]["sampled"]["per_forager"]["food"])
    among = f", in {seats} of the seats among {flags.others or policy.others}"
    where = f"with {world.n_agents} on a map of {world.width}×{world.height}"
    print(f"{policy.label}, {where}{among * (seats < world.n_agents)}")
    print_results(policy.label, scores)


if __name__ == "__main__":
    sys.exit(main())
