"""The public names, their parameters and the commands' flags, as plain data."""

import contextlib
import inspect
import io
import re

import forage_ma
import forage_ma.server
import train
from train.__main__ import COMMANDS, main


def parameters(function):
    """Each parameter's kind and default, in order."""
    return {
        name: [given.kind.name, None if given.default is given.empty else repr(given.default)]
        for name, given in inspect.signature(function).parameters.items()
    }


def members(owner):
    """Of a class or an instance: what this project gave it, with a method's parameters."""
    found = {}
    for name in dir(owner):
        member = inspect.getattr_static(owner, name, None)
        if name.startswith(("_", "model_")):
            continue
        ours = getattr(member, "__module__", "").startswith(("forage_ma", "train"))
        if inspect.isfunction(member) and ours:
            found[name] = parameters(member)
        elif not callable(member) and not isinstance(member, classmethod):
            found[name] = None
    return found


def flags(command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([command, "--help"])
    return sorted(set(re.findall(r"(?:^  |, )(--[\w.-]+\w)", text.getvalue(), re.MULTILINE)))


def surface(run):
    """`run` is the folder of a finished run."""
    names = {}
    for module in forage_ma, forage_ma.server, train:
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isfunction(value):
                names[path] = {"()": parameters(value)}
            else:
                names[path] = members(value) if inspect.isclass(value) else {}
    for name in "parallel_env", "env", "batch", "single_agent_env", "joint_env", "sb3_vec_env":
        names[f"{name}()"] = members(getattr(forage_ma, name)())
    names["reference_policy()"] = members(forage_ma.reference_policy("random", forage_ma.env()))
    names["load_policy()"] = members(train.load_policy(run))
    names["options"] = dict.fromkeys(forage_ma.WorldConfig.model_fields)
    names["scenarios"] = dict.fromkeys(forage_ma.SCENARIOS)
    return names | {f"forage-ma {name}": dict.fromkeys(flags(name)) for name in COMMANDS}
