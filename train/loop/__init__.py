"""How a run starts, trains and stops."""
