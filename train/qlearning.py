"""Train foragers with tabular Q-learning."""

import sys

from train.training import training_command

main = training_command("qlearning", __doc__)

if __name__ == "__main__":
    sys.exit(main())
