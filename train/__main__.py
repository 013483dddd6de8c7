"""`python -m train` and the `forage-ma` command: list the commands, or run one."""

import sys
from importlib import import_module

from forage_ma.errors import unknown
from forage_ma.flags import Arguments, command

COMMANDS = {
    "ppo": ("train.ppo", "train with PPO"),
    "qlearning": ("train.qlearning", "train with tabular Q-learning"),
    "zcs": ("train.zcs", "train with Wilson's classifier system"),
    "compare": ("train.compare", "compare learners over seeds, with intervals"),
    "evaluate": ("train.evaluate", "test a run, also in another world"),
    "watch": ("train.watch", "replay a run's test episodes"),
    "solve": ("train.solve", "solve a one-forager world exactly"),
    "join": ("train.join", "let a run's policy forage on a server"),
    "play": ("forage_ma.play", "steer a forager by keyboard"),
    "server": ("forage_ma.server", "serve worlds over TCP, with a web view"),
}


@command
def main(arguments: Arguments) -> int:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print("Each command takes --help, and runs in either form:\n")
        for name, (path, purpose) in COMMANDS.items():
            print(f"  python -m {path:<17} forage-ma {name:<10} {purpose}")
        return 0
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    module = import_module(COMMANDS[name][0])
    if hasattr(module, "__path__"):
        module = import_module(".__main__", module.__name__)
    return int(module.main(rest))


if __name__ == "__main__":
    sys.exit(main())
