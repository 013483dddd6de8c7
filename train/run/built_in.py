"""The learners that ship with the package. One entry here makes a learner known everywhere."""

from typing import NamedTuple


class BuiltIn(NamedTuple):
    target: str  # The module under train.learners that holds the Algorithm, and its name there.
    method: str  # This completes the sentence "Train with ...", in the help.


BUILT_IN = {
    "ppo": BuiltIn("sb3.actor:ALGORITHM", "PPO on Stable-Baselines3"),
    "ippo": BuiltIn("ppo.algorithms:IPPO", "a plain PPO that you can vary"),
    "recurrent_ppo": BuiltIn("ppo.algorithms:RECURRENT_PPO", "PPO and a memory"),
    "mappo": BuiltIn("ppo.algorithms:MAPPO", "PPO and a central critic"),
    "qlearning": BuiltIn("tabular.qlearning:ALGORITHM", "tabular Q-learning"),
    "actor_critic": BuiltIn("tabular.actor_critic:ALGORITHM", "an actor-critic table"),
    "zcs": BuiltIn("tabular.zcs:ALGORITHM", "Wilson's zeroth-level classifier system"),
    "dqn": BuiltIn("dqn.algorithms:DQN", "double DQN"),
    "vdn": BuiltIn("dqn.algorithms:VDN", "VDN, which adds up the team's values"),
    "qmix": BuiltIn("dqn.algorithms:QMIX", "QMIX, which mixes the team's values"),
    "maa2c": BuiltIn("variants.maa2c:MAA2C", "MAA2C, an actor-critic with a central critic"),
    "happo": BuiltIn("variants.happo:HAPPO", "HAPPO, which updates one agent after another"),
    "mat": BuiltIn("variants.mat:MAT", "the multi-agent transformer"),
    "pqn_vdn": BuiltIn("variants.pqn_vdn:PQN_VDN", "VDN without a replay or a target network"),
    "qplex": BuiltIn("variants.qplex:QPLEX", "QPLEX, whose mixer reads the joint action"),
    "count_mappo": BuiltIn("variants.count_mappo:COUNT_MAPPO", "MAPPO and a bonus for novelty"),
}
