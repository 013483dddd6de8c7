"""An agent that steps onto any food that it sees, and never into an obstacle or a forager.

Start `python -m forage_ma.server --scenario regrow`, then run this with
`--world regrow --delay 0.2` and watch it on the server's page.
"""

import argparse
import contextlib
import random
import sys
import time

from forage_ma.server import Client, ServerError

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--host", default="127.0.0.1")
parser.add_argument("--port", type=int, default=4567)
parser.add_argument("--world", default="WOOD1", help="an id or a name")
parser.add_argument("--moves", type=int, default=1000)
parser.add_argument("--delay", type=float, default=0.0, help="seconds between moves")
parser.add_argument("--seed", type=int)
flags = parser.parse_args()


def towards(symbol: str, neighbours: str) -> list[int]:
    return [direction for direction, cell in enumerate(neighbours, 1) if cell == symbol]


rng = random.Random(flags.seed)
moves = meals = bumps = 0
try:
    with Client(flags.host, flags.port) as client, contextlib.suppress(KeyboardInterrupt):
        world = client.join(flags.world)
        print(f"forager {client.number} in {world.name}", flush=True)
        while moves < flags.moves:
            sight = client.look()  # Others may have moved since the last reply.
            choices = towards("F", sight.neighbours) or towards(".", sight.neighbours) or [0]
            sight = client.move(rng.choice(choices))
            moves += 1
            meals += sight.outcome == "food"
            bumps += sight.outcome in ("blocked", "staffed")
            time.sleep(flags.delay)
except ServerError as error:
    sys.exit(f"error: {error}")
print(f"ate {meals} times in {moves} moves, and bumped {bumps} times")
