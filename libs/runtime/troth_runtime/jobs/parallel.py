"""Running one function on many partitions, from inside a worker process.

The worker only coordinates. Its pool of processes ends with it, so stopping a worker stops all its
work.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from ctypes import c_int64
from typing import Self, TypeVar

from troth_runtime.jobs import memory
from troth_runtime.jobs.processes import SPAWN, become_a_worker

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_FEWEST_ITEMS = 4
"""Fewer take less time than starting processes does."""
_BYTES_FOR_A_PROCESS = 1_000_000_000


class LocalProcesses:
    """Maps over up to `cpus` single-threaded processes, or with `here` if that is quicker."""

    def __init__(self, cpus: int, here: Callable[..., Iterator[_Result]]) -> None:
        self._count = min(cpus, memory.budget().each // _BYTES_FOR_A_PROCESS - 1)
        self._here: Callable[..., Iterator] = here  # type: ignore[type-arg]
        self._pool: ProcessPoolExecutor | None = None

    def __call__(
        self, work: Callable[[_Item], _Result], items: Sequence[_Item]
    ) -> Iterator[_Result]:
        if self._count < 2 or len(items) < (2 if self._pool else _FEWEST_ITEMS):
            return self._here(work, items)
        self._pool = self._pool or ProcessPoolExecutor(self._count, SPAWN, _start)
        return self._pool.map(work, items)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _start() -> None:
    os.environ.update(POLARS_MAX_THREADS="1", TROTH_THREADS="1")
    become_a_worker(c_int64(), niceness=0)
