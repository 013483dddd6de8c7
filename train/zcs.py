"""Train foragers with Wilson's zeroth-level classifier system."""

import sys

from forage_ma.flags import Arguments, command
from train.learners import ALGORITHMS
from train.training import train_command


@command
def main(arguments: Arguments) -> int:
    return train_command(ALGORITHMS["zcs"], __doc__, arguments)


if __name__ == "__main__":
    sys.exit(main())
