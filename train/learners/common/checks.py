"""Checks on what a variant's methods give. Each failure names the method."""

import inspect
import math
import warnings
from numbers import Real
from types import FunctionType
from typing import Any
from unittest.mock import ANY

import numpy as np
import torch
from torch import Tensor, nn

from forage_ma.core.errors import ConfigError, UnusedWarning, quoted
from train.learners.common.inputs import Inputs
from train.learners.common.muon import Muon
from train.learners.common.own_networks import example
from train.learners.common.torch_state import own_settings, seeded
from train.run.folder import RunError

CLASS_METHODS = "make_network", "make_encoder", "act"
_METHODS = "rewards", "returns", "advantages", "targets", "losses", "loss", "make_mixer"
_MISSPELT = "reward", "advantage", "make_optimiser"


def _described(given: Any) -> str:
    if isinstance(given, np.ndarray | Tensor):
        kind = "a tensor" if isinstance(given, Tensor) else "an array"
        return f"{kind} of shape {(*given.shape,)}"
    if isinstance(given, tuple) and given:
        return ", ".join(map(_described, given))
    return quoted(given)


def _refusal(learner: Any, method: str, wanted: str, given: Any) -> RunError:
    name = f"{type(learner).__name__}.{method}"
    return RunError(f"{name} must give {wanted}, not {_described(given)}")


def _check_finite(learner: Any, method: str, finite: Any) -> None:
    """Blame a variant's method for NaN. From our own, the run reports that training diverged."""
    if not finite and learner._overrides(method):
        name = f"{type(learner).__name__}.{method}"
        raise RunError(f"{name} gave NaN or an infinite number at step {learner.steps:,}")


def checked(learner: Any, method: str, given: Any, alive: np.ndarray) -> np.ndarray:
    """Check that a method gave a number for each move of a rollout. The dead get zeros."""
    array = given.numpy(force=True) if isinstance(given, Tensor) else np.asarray(given)
    if array.shape != alive.shape or array.dtype.kind not in "fiub":
        wanted = f"numbers of shape {alive.shape} (steps, worlds, agents)"
        raise _refusal(learner, method, wanted, given)
    array = np.where(alive, array, 0)
    _check_finite(learner, method, np.isfinite(array).all())
    return array


def checked_losses(learner: Any, method: str, given: Any) -> dict[str, float]:
    """Check a dict whose "loss" is about to be minimised, and give its numbers for the log."""
    if not (isinstance(given, dict) and "loss" in given):
        raise _refusal(learner, method, 'a dict with the key "loss"', given)
    for name, value in given.items():
        if not (isinstance(value, Real) or (isinstance(value, Tensor) and value.ndim == 0)):
            raise _refusal(learner, method, f"its {name} as a single number", value)
    if not getattr(given["loss"], "requires_grad", False):
        raise _refusal(learner, method, "a loss that has a gradient", given["loss"])
    logged = {name: float(x.item() if isinstance(x, Tensor) else x) for name, x in given.items()}
    _check_finite(learner, method, all(map(math.isfinite, logged.values())))
    return logged


def check_shape(learner: Any, method: str, given: Any, shape: tuple) -> None:
    if not (isinstance(given, Tensor) and given.shape == shape):
        raise _refusal(learner, method, f"a tensor of shape {(*shape,)}", given)


def check_module(learner: Any, method: str, module: Any, call: Any, *shapes: tuple) -> None:
    """Call a user's module once, by `call(module)`, before any of the budget is spent."""
    if not isinstance(module, nn.Module):
        raise _refusal(learner, method, "a torch.nn.Module", module)
    with torch.no_grad():
        given = call(module.eval())
    module.train()
    outputs = list(given) if isinstance(given, tuple) else [given]
    if method == "make_network" and outputs and isinstance(outputs[-1], dict):
        for name, extra in outputs.pop().items():
            if not (isinstance(extra, Tensor) and extra.shape[:3] == shapes[0][:3]):
                wanted = f"a module whose extra {quoted(name)} is by (step, world, agent)"
                raise _refusal(learner, method, wanted, extra)
    if [isinstance(x, Tensor) and (*x.shape,) for x in outputs] != list(shapes):
        wanted = f"a module that gives tensors of shape {', '.join(map(str, shapes))}"
        raise _refusal(learner, method, wanted.replace("<ANY>", "any width"), given)
    _check_finite(learner, method, not any(x.isnan().any() for x in outputs))


def check_network(learner: Any) -> None:
    """Try a spare copy of the network as training calls it, and as tests do, without the state."""
    spaces, options = learner.spaces, learner.options
    if (encoder := learner.make_encoder(spaces, options)) is not None:
        zeros = torch.zeros(2, spaces.n_inputs)
        check_module(learner, "make_encoder", encoder, lambda module: module(zeros), (2, ANY))
    network = learner.make_network(spaces, options)
    inputs = Inputs(spaces, example(spaces, options))
    shapes = [(*inputs.alive.shape, n) for n in options.heads(spaces).values()]
    shapes.append((*inputs.hidden.shape,))
    check_module(learner, "make_network", network, lambda module: module(inputs), *shapes)
    with own_settings(1, torch.Generator()), seeded(0):
        others = {id(each) for each in learner.make_network(spaces, options).parameters()}
    if any(each.requires_grad and id(each) in others for each in network.parameters()):
        method = "make_network" if encoder is None else "make_encoder"
        raise RunError(
            f"{type(learner).__name__}.{method} must make new weights at each call, or one run "
            "would start from what another has learned. Use copy.deepcopy, or freeze them"
        )
    if getattr(options, "central_critic", False):
        inputs = inputs.replace(states=torch.ones(*inputs.alive.shape[:2], spaces.state_size))
        check_module(learner, "make_network", network, lambda module: module(inputs), *shapes)


def check_optimizers(learner: Any) -> None:
    for optimizer in learner.optimizers:
        if not hasattr(optimizer, "param_groups"):
            raise _refusal(learner, "make_optimizer", "a torch optimiser", optimizer)
        if learner.options.optimizer == "muon" and not isinstance(optimizer, Muon):
            reason = f"{type(learner).__name__}.make_optimizer makes another optimiser"
            warnings.warn(f"muon has no effect on this run: {reason}", UnusedWarning, stacklevel=1)


def check_class(learner: type, stock: type) -> None:
    """Refuse a variant's methods that would never be called, or that cannot be called."""
    name = learner.__name__
    own = [method for method in _METHODS if hasattr(stock, method)] + ["make_optimizer"]
    for method in *_METHODS, *_MISSPELT:
        if method not in own and hasattr(learner, method):
            raise ConfigError(
                f"{name}.{method} would never be called: a {stock.__name__} has {', '.join(own)}"
            )
    for method in *CLASS_METHODS, *own, "update":
        _check_arguments(learner, stock, method)


def _check_arguments(learner: type, stock: type, method: str) -> None:
    ours, theirs = (inspect.getattr_static(each, method) for each in (stock, learner))
    wanted = inspect.signature(ours.__get__(ANY, stock)).parameters
    name = f"{learner.__name__}.{method}"
    arguments = ", ".join(["cls" if method in CLASS_METHODS else "self", *wanted])
    if method in CLASS_METHODS and inspect.isfunction(theirs):
        raise ConfigError(
            f"{name} must be a @classmethod of ({arguments}), because a stored policy is loaded "
            "without a learner"
        )
    if isinstance(theirs, FunctionType | classmethod | staticmethod):
        try:
            inspect.signature(theirs.__get__(ANY, learner)).bind(*wanted)
        except TypeError:
            raise ConfigError(f"{name} must take ({arguments})") from None
