"""Learners that keep tables or rules, and act, step and update in one compiled loop."""
