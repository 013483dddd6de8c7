"""The decorators of all compiled code.

Compiled code may call the engine and its own folder, and nothing else. It runs without Numba's
reference counting, which would cost more than a move does, so it cannot allocate arrays.
"""

import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Worlds, slots and cells are unsigned, which spares each access a test for a negative index.
# Keep signed numbers out of their sums: Numba makes a float of int64 + uint64.
Unsigned = Any
ONE: Unsigned = np.uint64(1)

_compiler: Any = partial(cast(Any, numba.njit), error_model="numpy", no_cfunc_wrapper=True)


def primitive(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only compiled code calls. It is inlined there, and Numba checks the types."""
    return _compiler(_nrt=False, forceinline=True, no_cpython_wrapper=True)(function)


def kernel(function: Function) -> Function:
    """A function that Python calls, cached on disk.

    Call it with one set of types only: processes that cache different signatures of one function
    at the same moment can overwrite each other's files.
    """
    return _cached(function, _nrt=False)


def counted_kernel(function: Function) -> Function:
    """A kernel with reference counting, which it takes to open a `ArrayBundle`."""
    return _cached(function, _nrt=True)


def _cached(function: Function, **options: bool) -> Function:
    # Numba renews its cache when the function's own file changes, but not when a callee's file or
    # the bounds checks do. The name is part of the cache's key, so it carries those.
    folders = Path(__file__).parent, Path(function.__code__.co_filename).parent
    checked = "_checked" if cast(Any, numba.config).BOUNDSCHECK else ""
    stamp = "".join(map(_checksum, folders)) + checked
    function.__qualname__ += f"_{stamp}"
    try:
        compiled = _compiler(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # Neither the package nor the home folder can be written to.
        compiled = _compiler(nogil=True, **options)(function)
    return cast(Function, compiled)


@cache
def _checksum(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return f"{zlib.crc32(sources):08x}"
