"""Train foragers with tabular Q-learning."""

import sys

from forage_ma.flags import Arguments, command
from train.learners import ALGORITHMS
from train.training import train_command


@command
def main(arguments: Arguments) -> int:
    return train_command(ALGORITHMS["qlearning"], __doc__, arguments)


if __name__ == "__main__":
    sys.exit(main())
