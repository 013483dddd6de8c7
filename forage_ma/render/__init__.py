"""Worlds as text, as frames and in a window."""
