"""Train foragers with PPO on Stable-Baselines3."""

import sys

from train.training import training_command

main = training_command("ppo", __doc__)

if __name__ == "__main__":
    sys.exit(main())
