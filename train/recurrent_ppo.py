"""Train foragers with recurrent PPO, whose GRU remembers what they saw and did."""

import sys

from train.training import training_command

main = training_command("recurrent_ppo", __doc__)

if __name__ == "__main__":
    sys.exit(main())
