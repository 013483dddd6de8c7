"""Train foragers with MAPPO, whose critic sees the whole world."""

import sys

from train.training import training_command

main = training_command("mappo", __doc__)

if __name__ == "__main__":
    sys.exit(main())
