"""Finished runs, sorted into comparisons, and their statistics."""
