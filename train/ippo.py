"""Train foragers with IPPO: plain PPO, whose critic sees only what the forager sees."""

import sys

from train.training import training_command

main = training_command("ippo", __doc__)

if __name__ == "__main__":
    sys.exit(main())
