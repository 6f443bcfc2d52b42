"""How much memory workers may take. Their parent stops one before the kernel stops them all."""

from contextlib import suppress
from ctypes import c_int64
from pathlib import Path
from typing import NamedTuple

import psutil
from pydantic import Field
from pydantic_settings import BaseSettings

from troth_contracts.errors import TooLarge
from troth_runtime.settings import Settings, naming_variables

_FOR_ANY_FILE = 550_000_000

_ceiling = c_int64()
"""In a worker: the resident bytes that its task may reach, or 0. The parent reads it."""


class MemorySettings(BaseSettings):
    model_config = Settings.model_config

    worker_memory_bytes: int | None = Field(default=None, ge=1)
    """What one worker may hold. The default is 75% of the container's limit, or of the machine."""


class Budget(NamedTuple):
    each: int
    """Resident bytes of one worker."""
    together: int
    """Resident bytes of a service's process and all its workers."""

    def exceeded(self) -> TooLarge:
        return TooLarge(
            "memory_budget_exceeded",
            f"This work needs more than the {self.each / 1e9:.1f} GB that a worker may use. Leave "
            "out unused rows and columns, or ask an admin to give the service more memory.",
        )


def budget(cgroup: Path = Path("/sys/fs/cgroup")) -> Budget:
    """Shares of the container's limit, or else of the machine's memory."""
    limit = psutil.virtual_memory().total
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # cgroup v2 and v1
        with suppress(OSError, ValueError):
            limit = min(limit, int((cgroup / name).read_text()))
    with naming_variables():
        each = MemorySettings().worker_memory_bytes or limit * 3 // 4
    return Budget(each, max(each, limit * 9 // 10))


def share_ceiling(shared: c_int64) -> None:
    global _ceiling
    _ceiling = shared


def allow(more: int) -> None:
    """From the first call on, a worker's task may grow only by a fixed amount and those allowed."""
    base = _ceiling.value or psutil.Process().memory_info().rss + _FOR_ANY_FILE
    _ceiling.value = min(base + more, 2**62)


def out_of_proportion() -> TooLarge:
    return TooLarge(
        "file_inflates_too_far",
        "The file takes memory out of all proportion to its size. Check it for huge values and "
        "stray cells. If it is right, save it as uncompressed CSV, or raise TROTH_MAX_INFLATION.",
    )
