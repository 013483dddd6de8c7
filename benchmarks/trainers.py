"""Other libraries' trainers. `options` are those of one of our learners."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

import forage_ma
from benchmarks.timing import Work

_SB3_NAMES = "n_steps batch_size n_epochs learning_rate gamma gae_lambda clip_range ent_coef"
# What our recurrent learner is fed, in the form that RecurrentPPO takes.
RECURRENT_SENSES = {"observe": ["neighbours", "last_action"], "one_hot": True}


def rollouts(model: Any) -> Work:
    """One rollout of an SB3 model, with its update."""

    def work() -> int:
        model.learn(1, reset_num_timesteps=False)
        return model.n_steps * model.n_envs

    return work


def on_threads(work: Work) -> dict[str, Work]:
    """Ours have one thread, unless a row says otherwise. A peer takes the better of one and two."""
    import torch

    def on(threads: int) -> float:
        torch.set_num_threads(threads)
        return work()

    return {"1 thread": partial(on, 1), "2 threads": partial(on, 2)}


def plain_ppo(options: Mapping[str, Any], env: Any, relu: bool = False) -> Any:
    """Stable-Baselines3 as it comes. Our `ppo` has its tanh, and our other learners have ReLUs."""
    import torch
    from stable_baselines3 import PPO

    activation = torch.nn.ReLU if relu else torch.nn.Tanh
    layers = {"net_arch": options["net_arch"], "activation_fn": activation}
    passed = {name: options[name] for name in _SB3_NAMES.split()}
    return PPO("MlpPolicy", env, seed=0, device="cpu", policy_kwargs=layers, **passed)


def lbforaging_vec_env(task: str, n_worlds: int) -> Any:
    """The package's own environments, with a slot for each forager, for one shared policy."""
    import gymnasium
    from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

    envs = [gymnasium.make(f"lbforaging:{task}").unwrapped for _ in range(n_worlds)]
    spaces = envs[0].observation_space[0], envs[0].action_space[0]
    n_agents = len(envs[0].action_space)

    class Foragers(DummyVecEnv):
        def __init__(self) -> None:
            self.envs = envs[:1] * (n_worlds * n_agents)  # SB3 asks each slot for its render mode.
            VecEnv.__init__(self, len(self.envs), *spaces)

        def reset(self) -> np.ndarray:
            return np.concatenate([env.reset(seed=n)[0] for n, env in enumerate(envs)])

        def step_wait(self) -> tuple:
            results = []
            for env, actions in zip(envs, self.actions.reshape(n_worlds, -1).tolist(), strict=True):
                observations, rewards, done, _, _ = env.step(actions)
                results.append(
                    (env.reset()[0] if done else observations, rewards, [done] * n_agents)
                )
            return *map(np.concatenate, zip(*results, strict=True)), [{}] * self.num_envs

    return Foragers()


def recurrent_ppo(options: Mapping[str, Any], scenario: str, seed: int = 0) -> Any:
    """sb3-contrib's, with one LSTM for the actor and the critic, as we have one GRU."""
    import torch
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.vec_env import VecNormalize

    env = forage_ma.sb3_vec_env(scenario, n_worlds=options["n_worlds"], **RECURRENT_SENSES)
    scaled = VecNormalize(env, norm_obs=False, gamma=options["gamma"])
    layers = {"net_arch": options["net_arch"], "lstm_hidden_size": options["hidden_size"]}
    layers |= {"shared_lstm": True, "enable_critic_lstm": False, "activation_fn": torch.nn.ReLU}
    passed = {name: options[name] for name in _SB3_NAMES.split()}
    return RecurrentPPO(
        "MlpLstmPolicy", scaled, seed=seed, device="cpu", policy_kwargs=layers, **passed
    )


class RecurrentActor:
    """Plays a `RecurrentPPO`."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def initial_state(self, shape: tuple[int, int], seed: int) -> None:
        return None

    def step(
        self, state: Any, observations: np.ndarray, first: np.ndarray, greedy: bool = False
    ) -> tuple[np.ndarray, Any]:
        rows = observations.reshape(first.size, -1)
        actions, state = self._model.predict(rows, state, first.ravel(), greedy)
        return actions.reshape(first.shape), state


def torchrl_mappo(options: Mapping[str, Any]) -> Work:
    """examples/torchrl_mappo.py on regrow, with several worlds at once."""
    import torch
    from tensordict.nn import TensorDictModule
    from torchrl.envs import PettingZooWrapper, SerialEnv
    from torchrl.modules import MLP, ProbabilisticActor, ValueOperator
    from torchrl.objectives import ClipPPOLoss
    from torchrl.objectives.value import GAE

    def world() -> Any:
        env = forage_ma.parallel_env("regrow", one_hot=True)
        return PettingZooWrapper(env, return_state=True, use_mask=True, done_on_any=False)

    with warnings.catch_warnings(action="ignore"):  # It names the PettingZoo that it was tested on.
        env = SerialEnv(options["n_worlds"], world)
        latest = env.reset()
    layers = partial(MLP, num_cells=options["net_arch"], activation_class=torch.nn.ReLU)
    n_features = env.observation_spec["forager", "observation"].shape[-1]
    n_actions = env.full_action_spec["forager", "action"].n
    actor = ProbabilisticActor(
        TensorDictModule(layers(n_features, n_actions), "observation", "logits"),
        in_keys="logits",
        distribution_class=torch.distributions.Categorical,
        default_interaction_type="random",
        return_log_prob=True,
    )
    state_size = env.observation_spec["state"].shape[-1]
    critic = ValueOperator(layers(state_size + n_features, 1), in_keys=["state", "observation"])
    advantage = GAE(gamma=options["gamma"], lmbda=options["gae_lambda"], value_network=critic)
    loss = ClipPPOLoss(actor, critic, normalize_advantage=True)
    optimiser = torch.optim.Adam(loss.parameters(), lr=options["learning_rate"])

    def policy(step: Any) -> Any:
        actor(step["forager"])
        return step

    def with_state(step: Any) -> Any:
        foragers = step["forager"].exclude("info")
        return foragers.set("state", step["state"].unsqueeze(2).expand(*foragers.shape, -1))

    def work() -> int:
        nonlocal latest
        with torch.no_grad():
            steps = []
            for _ in range(options["n_steps"]):
                step, latest = env.step_and_maybe_reset(policy(latest))
                steps.append(step)
            rollout = torch.stack(steps, 1)
            moves = with_state(rollout).set("next", with_state(rollout["next"]))
            moves["next", "reward"] = moves["next", "reward"] * options["reward_scale"]
            moves = advantage(moves.permute(0, 2, 1).contiguous()).reshape(-1)
        for _ in range(options["n_epochs"]):
            for chosen in torch.randperm(len(moves)).split(options["batch_size"]):
                losses = loss(moves[chosen])
                optimiser.zero_grad()
                sum(
                    losses[f"loss_{part}"] for part in ("objective", "critic", "entropy")
                ).backward()
                torch.nn.utils.clip_grad_norm_(loss.parameters(), options["max_grad_norm"])
                optimiser.step()
        return len(moves)

    return work
