"""How many threads to use. The count never changes a result."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

from troth_contracts.errors import InvalidArgument

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def thread_count() -> int:
    """The threads for each job. Their number never changes a result.

    It is TROTH_THREADS, or else the CPUs that affinity and the container's limit allow.
    """
    if wanted := os.environ.get("TROTH_THREADS", "").strip():
        if not wanted.isdecimal() or int(wanted) < 1:
            raise InvalidArgument(
                "bad_thread_count",
                f"TROTH_THREADS is {wanted!r}. Set it to a whole number from 1 up, or unset it.",
            )
        return int(wanted)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, cpu_limit(Path("/sys/fs/cgroup")) or cpus or 1)


@cache
def cpu_limit(cgroup: Path) -> int | None:
    """The CPU quota of cgroup v2 or v1, rounded up."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
        except OSError:
            continue
        return math.ceil(int(quota) / int(period)) if quota.isdecimal() else None
    return None


def parallel_map(
    work: Callable[[_Item], _Result], items: Sequence[_Item], threads: int
) -> list[_Result]:
    """`work` on each item, in order, on up to `threads` threads."""
    if min(threads, len(items)) < 2:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(threads, "troth-stats")
    try:
        return list(pool.map(work, items))
    finally:  # An interrupt does not wait for the work in hand.
        pool.shutdown(wait=False, cancel_futures=True)
