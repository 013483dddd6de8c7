import runpy
import sys

import pytest

from tests.examples.running import ROOT


@pytest.fixture
def script(monkeypatch, capsys):
    """Runs an example as a command, in this process, and gives what it printed."""

    def run(name, *flags):
        monkeypatch.setattr(sys, "argv", [name, *map(str, flags)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run
