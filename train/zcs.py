"""Train foragers with Wilson's zeroth-level classifier system."""

import sys

from train.training import training_command

main = training_command("zcs", __doc__)

if __name__ == "__main__":
    sys.exit(main())
