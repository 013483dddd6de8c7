"""Train foragers with QMIX, whose team's value is a monotonic mix of theirs."""

import sys

from train.training import training_command

main = training_command("qmix", __doc__)

if __name__ == "__main__":
    sys.exit(main())
