"""Matplotlib, imported whatever backend the host has asked for. Our figures need none."""

import os
import sys
from contextlib import suppress


def import_matplotlib() -> None:
    """A notebook's `!` passes on an MPLBACKEND that may not be installed, and fails the import."""
    hidden = None if "matplotlib" in sys.modules else os.environ.pop("MPLBACKEND", None)
    if hidden is None:
        return
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = hidden
    with suppress(ValueError):  # The host's own plots get their backend, if it exists.
        matplotlib.rcParams["backend"] = hidden
