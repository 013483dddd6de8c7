"""The report on policies that play with each other."""
