"""Train foragers with VDN, whose team's value is the sum of theirs."""

import sys

from train.training import training_command

main = training_command("vdn", __doc__)

if __name__ == "__main__":
    sys.exit(main())
