"""One learner among co-players, as a Gymnasium environment."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import gymnasium
import numpy as np

from forage_ma.config import WorldConfig
from forage_ma.engine.rng import checked_seed
from forage_ma.envs.parallel import ForageParallelEnv, checked_action
from forage_ma.errors import ConfigError, quoted
from forage_ma.reference.foragers import reference_policy
from forage_ma.render.renderer import RENDER_FPS, RENDER_MODES
from forage_ma.scenarios import world_config

_LEARNER = "forager_0"


@runtime_checkable
class Policy(Protocol):
    """Anything that gives actions for observations, in dicts keyed by forager."""

    def act(self, observations: Mapping[str, Any], greedy: bool = False) -> Mapping[str, int]: ...


class GymnasiumForm(gymnasium.Env):
    """What the Gymnasium environments have in common: a parallel environment inside."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, config: WorldConfig, render_mode: str | None) -> None:
        self._env = ForageParallelEnv(config, render_mode)
        self._worlds = self._env._worlds
        self.config, self.render_mode = config, render_mode
        self.state_space = self._env.state_space

    def _start(self, seed: int | None) -> tuple[dict, dict]:
        super().reset(seed=None if seed is None else checked_seed(seed))
        return self._env.reset(seed)

    def _require_episode(self, running: bool) -> None:
        self._worlds.require_reset()
        if not running:
            raise RuntimeError("the episode is over: call reset() before the next step")

    def state(self) -> np.ndarray:
        return self._env.state()

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()


class SingleAgentEnv(GymnasiumForm):
    """The learner is `forager_0`, and the episode ends when it is done."""

    def __init__(
        self, config: WorldConfig, others: str | Policy, render_mode: str | None = None
    ) -> None:
        super().__init__(config, render_mode)
        if not isinstance(others, str | Policy):
            raise ConfigError(
                "others must be 'random', 'nearest_food' or a policy with an `act` method, "
                f"not {quoted(others)}"
            )
        self._others = reference_policy(others, self._env) if isinstance(others, str) else others
        self.observation_space = self._env.observation_space(_LEARNER)
        self.action_space = self._env.action_space(_LEARNER)
        self._observations: dict[str, np.ndarray] = {}

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        """A seed also goes to the co-players, if their policy has a `reseed` method."""
        self._observations, infos = self._start(seed)
        if seed is not None and hasattr(self._others, "reseed"):
            self._others.reseed(seed)
        return self._observations[_LEARNER], infos[_LEARNER]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        living = self._env.agents
        self._require_episode(_LEARNER in living[:1])
        action = checked_action(_LEARNER, action, len(self.config.moves))
        seen = {agent: self._observations[agent] for agent in living[1:]}
        results = self._env.step({**(self._others.act(seen) if seen else {}), _LEARNER: action})
        self._observations = results[0]
        observation, reward, terminated, truncated, info = (part[_LEARNER] for part in results)
        return observation, reward, terminated, truncated, info


def single_agent_env(
    scenario: str | WorldConfig = "wood1",
    *,
    others: str | Policy = "random",
    render_mode: str | None = None,
    **options: Any,
) -> SingleAgentEnv:
    """`forager_0` among `others`: "random", "nearest_food", or any policy with `act`."""
    return SingleAgentEnv(world_config(scenario, **options), others, render_mode)
