"""Thin adapters from the engine to PettingZoo, Gymnasium and Stable-Baselines3."""
