"""The decorators of all compiled code.

Compiled code runs without Numba's reference counting, which would cost more than a move does, so
it cannot allocate arrays.
"""

import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching
from numba.core.runtime import rtsys
from numba.extending import is_jitted, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Worlds, slots and cells are unsigned, which spares each access a test for a negative index.
# Keep signed numbers out of their sums: Numba makes a float of int64 + uint64.
Unsigned = Any
ONE: Unsigned = np.uint64(1)

_compiler: Any = partial(cast(Any, numba.njit), error_model="numpy", no_cfunc_wrapper=True)
_inliner: Any = register_jitable(_nrt=False, forceinline=True, error_model="numpy")
_PRIMITIVES: set[Callable[..., Any]] = set()


def primitive(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function for compiled code, which inlines it. To Python it stays a plain function."""
    _PRIMITIVES.add(function)
    return _inliner(function)


def kernel(function: Function) -> Function:
    """A function that Python calls, cached on disk.

    Call it with one set of types only: processes that cache different signatures of one function
    at the same moment can overwrite each other's files.
    """
    return _cached(function, _nrt=False)


def counted_kernel(function: Function) -> Function:
    """A kernel with reference counting, which it takes to open a `ArrayBundle`."""
    return _cached(function, _nrt=True)


class _DamageTolerantCache(caching.FunctionCache):
    """An emptied file or a full disk costs a compilation, not the start of the program."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # Numba's own would first import all of its compiler, which takes half a second.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file may raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def _cached(function: Function, **options: bool) -> Function:
    # Numba renews its cache when the function's own file changes, but not when a callee's file or
    # the bounds checks do. The name is part of the cache's key, so it carries those.
    named = list(function.__globals__.values())
    callees: list[Any] = [
        function,
        *(f for f in named if inspect.isfunction(f) and f in _PRIMITIVES),
    ]
    callees += [f.py_func for f in named if is_jitted(f)]
    folders = {Path(__file__).parent, *(Path(f.__code__.co_filename).parent for f in callees)}
    checked = "_checked" if cast(Any, numba.config).BOUNDSCHECK else ""
    function.__qualname__ += f"_{''.join(map(_checksum, sorted(folders)))}{checked}"
    compiled = _compiler(nogil=True, **options)(function)
    with suppress(RuntimeError):  # Neither the package nor the home folder can be written to.
        compiled._cache = _DamageTolerantCache(function)
    return cast(Function, compiled)


@cache
def _checksum(folder: Path) -> str:
    modules = sorted(path for path in folder.glob("*.py") if path.stem.isidentifier())
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in modules)):08x}"
