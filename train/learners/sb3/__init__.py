"""The command `ppo`: compiled rollouts, and the update of Stable-Baselines3 (SB3)."""
