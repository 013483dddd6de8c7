"""How a network learner is made, saved and loaded, so that what is scored is what was trained."""

import inspect
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from forage_ma.core.attributes import OUTLINE
from forage_ma.core.errors import ConfigError
from forage_ma.core.state_dicts import StateDict, copy_into
from train.learners.common.actors import Choose, Played, network_actor
from train.learners.common.attributes import Saved, restore
from train.learners.common.checks import CLASS_METHODS, check_class, check_optimizers
from train.learners.common.distributions import allowed
from train.learners.common.options import NetworkOptions
from train.learners.common.own_networks import (
    OwnActor,
    Reads,
    load_plain,
    load_weights,
    plain_arrays,
    plain_parts,
    reads_of,
    unchanged,
)
from train.learners.common.spaces import Seen, Spaces
from train.learners.common.torch_state import load_arrays, own_settings, seeded, to_arrays
from train.run.folder import RunError
from train.run.learner import Algorithm, Learner, Training


class StoringLearner(Learner):
    _options_class: ClassVar[type[NetworkOptions]]
    spaces: Spaces
    networks: list[nn.Module]
    optimizers: list[torch.optim.Optimizer]
    _prefixes: list[str]
    _hidden: np.ndarray
    _last_actions: np.ndarray
    _generator: torch.Generator | None = None  # A variant's random numbers in torch come from this.
    _minimising = False

    def __init__(self, training: Training) -> None:
        self._earlier_names = set(vars(self))  # A variant may set some before it calls this.
        super().__init__(training)

    def _stock_ends(self) -> None:
        """Our own `__init__` calls this last. Any attribute that is set later is a variant's."""
        check_optimizers(self)
        self._stock_names = vars(self).keys() - self._earlier_names
        self._stock_names |= {"_stock_names", "_generator", "_minimising"}

    @abstractmethod
    def _modules(self) -> dict[str, nn.Module]:
        """The modules that a stored policy holds, by the prefix of their arrays' names."""

    @abstractmethod
    def _observe(self) -> Seen: ...

    @abstractmethod
    def _play(self, seen: Seen, choose: Choose) -> Played: ...

    @classmethod
    def create(cls, training: Training) -> Self:
        """Runs the whole `__init__`, a variant's part too, from the run's seed."""
        generator = None if cls is cls._stock() else torch.Generator()
        generator = generator and generator.manual_seed(training.seed + 1)
        options: Any = training.options
        with own_settings(options.threads, generator), seeded(training.seed):
            learner = cls(training)
        # If not, `super().__init__` was never called, which the run then reports.
        if hasattr(learner, "_stock_names"):
            learner._generator = generator
            for path, parameter in learner._strays().items():
                parameter.register_hook(partial(learner._refuse_stray, path))
        return learner

    @classmethod
    def _stock(cls) -> Any:
        """The class of ours that this one derives from: `PPOLearner` or `DQNLearner`."""
        return next(base for base in cls.__mro__ if "_options_class" in vars(base))

    @classmethod
    @cache
    def _overrides(cls, *methods: str) -> bool:
        """Whether a variant has overridden any of these methods."""
        find = partial(inspect.getattr_static, default=None)
        return any(find(cls, name) is not find(cls._stock(), name) for name in methods)

    @classmethod
    def _changes_network(cls) -> bool:
        return cls._overrides(*CLASS_METHODS)

    @classmethod
    def _reads(cls, spaces: Spaces, options: Any) -> Reads:
        if cls._overrides("act"):
            return Reads(whole_worlds=True, observations_alone=False)
        if cls._changes_network():
            with own_settings(1, torch.Generator()), seeded(0):
                spare = cls.make_network(spaces, options)  # type: ignore[attr-defined]
            # The spare may share a frozen, pretrained module with the real network.
            with unchanged(spare):
                return reads_of(spare, spaces, options)
        more = options.recurrent or getattr(options, "central_critic", False)
        return Reads(whole_worlds=False, observations_alone=spaces.discrete and not more)

    @classmethod
    def adapt_algorithm(cls, algorithm: Algorithm) -> Algorithm:
        """If the variant has changed the network, make its stored policies use that module."""
        if not issubclass(algorithm.options, cls._options_class):
            raise ConfigError(
                f"{cls.__name__} cannot be the learner of {algorithm.name}: a PPOLearner varies "
                "ippo, recurrent_ppo or mappo, and a DQNLearner varies dqn, vdn or qmix"
            )
        parent = algorithm.parent
        if parent and isinstance(parent.learner, type) and not issubclass(cls, parent.learner):
            raise ConfigError(
                f"{cls.__name__} would lose what {parent.learner.__name__} does for {parent.name}: "
                f"make it a subclass of train.algorithm({parent.name!r}).learner"
            )
        check_class(cls, cls._stock())
        if cls is not cls._stock():
            algorithm = algorithm._replace(learner=cls)
        if not (algorithm.actor is network_actor or isinstance(algorithm.actor, OwnActor)):
            return algorithm
        actor: Any = OwnActor(cls) if cls._changes_network() else network_actor
        return algorithm._replace(actor=actor)

    def _attributes(self) -> Saved:
        """The optimisers, and all that a variant keeps on the learner."""
        stock = [value for name, value in vars(self).items() if name in self._stock_names]
        own = {name: value for name, value in vars(self).items() if name not in self._stock_names}
        modules = self._modules().values()
        parts = [part for each in modules for part in (*each.modules(), *each.parameters())]
        return Saved({"optimizers": self.optimizers} | own, [self, *stock, *parts])

    def _strays(self) -> dict[str, Tensor]:
        """A variant's parameters that no optimiser holds."""
        saved = self._attributes()
        groups = [group for each in saved.optimizers for group in each.param_groups]
        held = {id(parameter) for group in groups for parameter in group["params"]}
        found = {path.replace("own", "self", 1): x for path, x in saved.parameters.items()}
        for module in self._modules().values():  # Torch overlooks layers in a plain list or dict.
            plain = plain_parts(module).parameters.items()
            found |= {path.replace("own", type(module).__name__, 1): x for path, x in plain}
        return {path: x for path, x in found.items() if x.requires_grad and id(x) not in held}

    @contextmanager
    def _refusing_strays(self) -> Iterator[None]:
        """Inside, a gradient that reaches a parameter without an optimiser is an error."""
        self._minimising = True
        try:
            yield
        finally:
            self._minimising = False

    def _refuse_stray(self, path: str, gradient: Tensor) -> None:
        if self._minimising and path in self._strays():
            name, advice = path, "Keep a network's layers in an nn.ModuleList or nn.ModuleDict"
            if path.startswith("self."):
                name = f"self.{path.split('.')[1]}"
                advice = "In __init__, give its parameters to self.optimizers[0].add_param_group"
            raise RunError(
                f"the loss of {type(self).__name__} depends on {name}, which no optimiser holds, "
                f"so it would never be trained. {advice}, or freeze them with requires_grad_(False)"
            )

    def check_stored(self, actor: Any) -> None:
        """Play one step with the trained network and with the stored one, and compare them."""
        if not hasattr(actor, "network"):  # The variant has brought an actor of its own.
            return
        seen = self._observe()

        def best(scores: np.ndarray, agents: int | slice) -> np.ndarray:
            masks = None if seen.action_masks is None else seen.action_masks[:, :, agents]
            return allowed(scores, masks).argmax(axis=-1)

        own = torch.Generator().manual_seed(0) if self._generator else None
        with own_settings(self.options.threads, own):
            trained = self._play(seen, best)
        # The stored network is given the same actions. Otherwise a near tie could make the two
        # choose differently, and a network that acts agent by agent would then differ.
        stored = actor.network.play(seen._replace(states=None), _replaying(trained.actions), 0)
        ours, theirs = trained.heads[0][seen.alive], stored.heads[0][seen.alive]
        room = 1e-3 * np.abs(ours[np.abs(ours) < 1e8]).max(initial=1e-3)
        if not np.allclose(ours, theirs, rtol=1e-3, atol=room):
            raise RunError(
                f"the policy of {type(self).__name__}, once it is stored and loaded, does not play "
                "as it does in training. Its actions may not depend on inputs.states, on the "
                "learner or on a global variable: keep all that they need in the network"
            )

    def _weights(self) -> dict[str, Tensor]:
        modules = self._modules().items()
        return {n: x for p, each in modules for n, x in each.state_dict(prefix=p).items()}

    def _module_arrays(self, modules: Mapping[str, nn.Module]) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        for prefix, module in modules.items():
            arrays |= to_arrays(module.state_dict(prefix=prefix))
            if self._overrides(*CLASS_METHODS, "make_mixer"):
                arrays |= plain_arrays(module, prefix)
        return arrays

    def policy_arrays(self) -> dict[str, np.ndarray]:
        return self._module_arrays(self._modules())

    def _start_from(self, arrays: StateDict, *parts: str) -> None:
        """Load the weights. Only the named `parts` may be missing or not fit, and start afresh."""
        weights, optional = self._weights(), "|".join([*parts, r"(^|\.)plain\."])
        trained = {
            n for p, each in self._modules().items() for n, _ in each.named_parameters(p[:-1])
        }
        ours, theirs = (
            {re.sub(r"^forager_\d+\.", "", n) for n in names if not re.search(optional, n)}
            for names in ((weights.keys() & arrays.keys()) | trained, arrays)
        )
        if name := min(ours ^ theirs, default=None):
            raise ValueError(f"only one of the two has {'a GRU' if 'gru.' in name else name}")
        for part in parts:
            if any(part in n and np.shape(arrays.get(n, 0)) != weights[n].shape for n in weights):
                weights = {name: weight for name, weight in weights.items() if part not in name}
        load_arrays({n: x for n, x in weights.items() if n in arrays or n in trained}, arrays)
        for prefix, module in self._modules().items():
            if any(name.startswith(prefix) for name in weights):
                load_plain(module, arrays, prefix, numbers=False)

    def _checkpointed(self) -> dict[str, nn.Module]:
        return self._modules()

    def _arrays(self) -> dict[str, np.ndarray]:
        """The learner's own live arrays."""
        memory = {"hidden": self._hidden, "last_actions": self._last_actions}
        return memory if self.options.recurrent else {}

    def _stock_state(self) -> dict[str, np.ndarray]:
        state = self._module_arrays(self._checkpointed()) | self._attributes().arrays
        if self._generator is not None:
            state["torch_rng"] = self._generator.get_state().numpy()
        return state | self._arrays()

    def state_dict(self) -> dict[str, np.ndarray]:
        """The networks, the optimisers, and every attribute that a variant has added."""
        return self._stock_state()

    def load_state_dict(self, state_dict: StateDict) -> None:
        for prefix, module in self._checkpointed().items():
            load_weights(module, state_dict, prefix)
            load_plain(module, state_dict, prefix)
        # A checkpoint of format 3 or less has no outline of the attributes, and lacks some arrays.
        older = {} if OUTLINE in state_dict else self._attributes().arrays
        restore(self, older | dict(state_dict), type(self).__name__)
        if self._generator is not None:
            self._generator.set_state(torch.from_numpy(state_dict["torch_rng"].copy()))
        copy_into(self._arrays(), state_dict)
        if self._overrides("state_dict") and not self._overrides("load_state_dict"):
            self._load_added(state_dict)

    def _load_added(self, saved: StateDict) -> None:
        """Fill the arrays that a variant's `state_dict` adds, and see that it then gives them."""
        stock = self._stock_state()
        others = "co_players.", "own."
        added = [name for name in saved if name not in stock and not name.startswith(others)]
        for name, array in self.state_dict().items():
            if name in added and isinstance(array, np.ndarray) and array.shape == saved[name].shape:
                array[...] = saved[name]
        now = self.state_dict()
        for name in added:
            if name not in now or np.asarray(now[name]).tobytes() != saved[name].tobytes():
                raise RunError(
                    f"{type(self).__name__}.state_dict gave {name!r}, which is in no attribute, so "
                    "the learner needs a load_state_dict of its own"
                )


def _replaying(actions: np.ndarray) -> Choose:
    return lambda scores, agents: actions[:, :, agents].copy()
