"""The learners. Each is an `Algorithm`, named in `train.runs.registry`."""
