"""The compiled engine: the only place that knows the rules. Start reading at `rules.py`."""
