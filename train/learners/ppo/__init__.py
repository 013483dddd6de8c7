"""The plain PPO behind `ippo`, `recurrent_ppo` and `mappo`."""
