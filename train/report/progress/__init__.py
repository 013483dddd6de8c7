"""One run's progress, and its pictures."""
