"""Train foragers with DQN: Q-learning with one network for all."""

import sys

from train.training import training_command

main = training_command("dqn", __doc__)

if __name__ == "__main__":
    sys.exit(main())
