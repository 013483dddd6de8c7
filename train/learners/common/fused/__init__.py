"""The stock network in compiled code, which trains it on the CPU and plays it without torch."""
