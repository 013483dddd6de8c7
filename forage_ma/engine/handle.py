"""The engine's arrays as one argument.

Passing them one by one from Python takes several microseconds a call, more than a small step.
"""

from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref

from forage_ma.engine.compiled import counted_kernel
from forage_ma.engine.state import Report, State
from forage_ma.engine.stepping import step_worlds


@structref.register
class _HandleType(types.StructRef):
    pass


class Handle(structref.StructRefProxy):
    state: Any
    report: Any


structref.define_proxy(Handle, _HandleType, ["state", "report"])


@counted_kernel
def new_handle(s: State, out: Report) -> Handle:
    return Handle(s, out)


@counted_kernel
def step_all(handle: Handle) -> None:
    s = handle.state
    step_worlds(s, handle.report, np.int64(0), len(s.worlds))
