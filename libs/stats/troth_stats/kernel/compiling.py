"""How a loop is compiled: without the GIL, and cached on disk wherever that is possible."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

LANES = 64
"""Resamples in a block: one unit's weights are one cache line."""

_Function = TypeVar("_Function", bound=Callable[..., Any])

# numba invalidates a cached function when its own file changes, but not the files that it uses.
_SOURCES = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))


def compiled(function: _Function) -> _Function:
    """The cache is NUMBA_CACHE_DIR, or beside the source, or in the user's cache folder."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    loop: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # None is writable, so each process compiles for itself.
        loop.enable_caching()
    return cast("_Function", loop)
