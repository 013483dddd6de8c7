"""Published learners, each written as a user writes a variant."""
