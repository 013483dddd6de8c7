"""The value learner behind `dqn`, `vdn` and `qmix`."""
