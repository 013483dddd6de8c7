"""PPO on Stable-Baselines3. `learner.py` reads from rollout to update."""
