"""Train foragers with an actor-critic table: a policy gradient without a network."""

import sys

from train.training import training_command

main = training_command("actor_critic", __doc__)

if __name__ == "__main__":
    sys.exit(main())
