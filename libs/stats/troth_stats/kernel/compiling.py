"""How a loop is compiled: without the GIL, and cached on disk wherever that is possible."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

LANES = 64
"""Resamples in a block: one unit's weights are one cache line."""

_Function = TypeVar("_Function", bound=Callable[..., Any])

# numba invalidates a cached function when its own file changes, but not the files that it uses.
_SOURCES = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first set up its whole compiler, which takes longer than all the loading.

        Machine code needs only the runtime. On a miss, the compiler sets itself up.
        """
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def compiled(function: _Function) -> _Function:
    """The cache is NUMBA_CACHE_DIR, or beside the source, or in the user's cache folder."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    loop: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # None is writable, so each process compiles for itself.
        loop._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast("_Function", loop)
