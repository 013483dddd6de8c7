import runpy

import numba
import numpy as np

from forage_ma.engine import rules
from forage_ma.engine.worlds import Worlds
from forage_ma.scenarios import world_config

MODULE = """
from forage_ma.engine.compiled import kernel

@kernel
def double(x):
    return 2 * x
"""


def test_python_may_call_a_primitive():
    state = Worlds(world_config(), 3).state
    assert rules.slots(state._replace(rules=state.rules.view(np.recarray)), np.uint64(2)) == (8, 12)


def test_a_damaged_cache_and_an_editors_link_cost_only_a_compilation(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "module.py").write_text(MODULE)
    (tmp_path / ".#module.py").symlink_to("nowhere")
    for pattern in "*.nbc", "*.nbi", "nothing":
        assert runpy.run_path(str(tmp_path / "module.py"))["double"](21) == 42
        assert all(path.stat().st_size for path in tmp_path.rglob("*.nb[ic]"))
        assert list(tmp_path.rglob("*.nbc"))
        for path in tmp_path.rglob(pattern):
            path.write_bytes(b"")
