"""Recurrent PPO and MAPPO as the registry knows them."""

import forage_ma
import train
from train.learners.deep.ppo_actors import Arrays, FeedForwardActor, RecurrentActor
from train.learners.deep.ppo_options import MAPPOOptions, RecurrentPPOOptions
from train.learners.importing import torch_learner


def _learner(training: train.Training) -> train.Learner:
    central_critic = isinstance(training.options, MAPPOOptions)
    return torch_learner("train.learners.deep.ppo:PPO")(training, central_critic)


def _actor(
    world: forage_ma.WorldConfig, options: RecurrentPPOOptions, arrays: Arrays
) -> forage_ma.Actor:
    return (RecurrentActor if options.gru_size else FeedForwardActor)(world, options, arrays)


RECURRENT_PPO = train.Algorithm("recurrent_ppo", RecurrentPPOOptions, _learner, _actor)
MAPPO = train.Algorithm("mappo", MAPPOOptions, _learner, _actor, keep_final_state=True)
