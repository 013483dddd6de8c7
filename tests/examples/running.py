import subprocess
import sys
from pathlib import Path

from tests.engine.playing import STARVING

ROOT = Path(__file__).parents[2]

# With one action, any policy plays the same episode. Forager 0 starves in step 2, and forager 1 in
# step 3, just as time runs out on forager 2.
MIXED_ENDING = STARVING | {"map": "*O*...O*F..", "moves": [3], "max_cycles": 3}
MIXED_REWARDS = [[-3, -13], [-2, -2, -12], [1000, -2, -2]]


def output(*words):
    """What Python prints, given these words in the checkout."""
    done = subprocess.run(
        [sys.executable, *map(str, words)], cwd=ROOT, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
