"""One worker process. It is a pool of one, so that its death touches no other job."""

import asyncio
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from ctypes import c_int64
from itertools import count
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import ClassVar, TypeVar

import psutil

from troth_contracts.errors import TrothError, Unavailable
from troth_runtime.jobs import memory
from troth_runtime.scratch import remove_scratch_of

T = TypeVar("T")

_WATCH_SECONDS = 0.02
_WATCHES_TO_A_CENSUS = 25
"""Finding a worker's own processes takes a look at every process of the machine."""
SPAWN = multiprocessing.get_context("spawn")


class Worker:
    """It starts when first needed. A task that is stopped takes the process with it."""

    _alive: ClassVar[set["Worker"]] = set()
    """Those of every pool, since they share one container's memory."""

    def __init__(self, warm: Callable[[], None] | None, budget: memory.Budget) -> None:
        self._warm, self._budget = warm, budget
        self._pool: ProcessPoolExecutor | None = None
        self._ceiling = SPAWN.RawValue(c_int64)
        self._in_use = False
        self._began: tuple[float, float] | None = None
        """By the loop's clock and in the process's CPU time, while a task runs."""

    def start(self) -> Future[None]:
        """Done once the process is warm."""
        if self._pool is None:
            self._pool = ProcessPoolExecutor(1, SPAWN, become_a_worker, (self._ceiling,))
            self._warming = self._pool.submit(self._warm or _nothing)
            self._child: BaseProcess = next(iter(self._pool._processes.values()))
            self._process = psutil.Process(self._child.pid)
            self._family = [self._process]
            self._alive.add(self)
        return self._warming

    def stop(self) -> None:
        if self._pool:
            self._alive.discard(self)
            self._child.kill()
            self._pool.shutdown(cancel_futures=True)
            self._pool = None
            remove_scratch_of(self._process.pid)

    def close(self) -> None:
        self._warm = None  # So that a task which ends later does not start another process.
        self.stop()

    def renew(self) -> None:
        self.stop()
        if self._warm:
            self.start()

    @property
    def resident_bytes(self) -> int:
        """With those of the processes that its task has started."""
        return sum(map(_resident_bytes, self._family)) if self._pool else 0

    @property
    def seconds(self) -> float:
        """How long its task has run."""
        return asyncio.get_running_loop().time() - self._began[0] if self._began else 0

    @property
    def cpu_seconds(self) -> float:
        return self._cpu_time() - self._began[1] if self._began else 0

    async def run(self, task: Callable[[], T], watch: Callable[[], None]) -> T:
        """`watch` is called often while the task runs, and may raise to stop it."""
        running, self._in_use = None, True
        try:
            if not (warming := self.start()).done():
                await asyncio.wait([asyncio.wrap_future(warming)])
            if self._pool is None:
                raise BrokenProcessPool
            self._ceiling.value, self._family = 0, [self._process]
            self._began = asyncio.get_running_loop().time(), self._cpu_time()
            running = asyncio.wrap_future(self._pool.submit(task))
            for watches in count(1):
                if (await asyncio.wait([running], timeout=_WATCH_SECONDS))[0]:
                    break
                if not watches % _WATCHES_TO_A_CENSUS:
                    with suppress(psutil.Error):
                        self._family = [self._process, *self._process.children()]
                self._check_memory()
                watch()
            return running.result()
        except (BrokenProcessPool, MemoryError) as error:
            raise self._death(error) from error
        finally:
            self._began, self._in_use = None, False
            if running and running.cancel():
                self.renew()

    def _check_memory(self) -> None:
        resident = self.resident_bytes
        if 0 < self._ceiling.value < _resident_bytes(self._process):
            raise memory.out_of_proportion()
        if resident > self._budget.each:
            raise self._budget.exceeded()
        others = {it: it.resident_bytes for it in self._alive if it is not self}
        own = psutil.Process().memory_info().rss
        if own + resident + sum(others.values()) <= self._budget.together:
            return
        if idle := [it for it in others if not it._in_use]:
            max(idle, key=others.__getitem__).stop()
        elif not others:
            raise self._budget.exceeded()
        elif resident >= max(others.values()):
            raise Unavailable("memory_busy", "Other work holds the memory that this needs.")

    def _death(self, error: Exception) -> TrothError:
        self.stop()
        # Rust, in Polars and the xlsx reader, aborts when it is refused memory.
        refused = isinstance(error, MemoryError) or self._child.exitcode == -signal.SIGABRT
        self.renew()
        if refused:
            return self._budget.exceeded()
        return Unavailable("worker_died", "The worker died, perhaps for want of memory. Try again.")

    def _cpu_time(self) -> float:
        return sum(map(_cpu_seconds, self._family))


def _resident_bytes(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _cpu_seconds(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        return float(sum(process.cpu_times()[:2]))
    return 0


def _nothing() -> None:
    pass


def become_a_worker(ceiling: c_int64, niceness: int = 5) -> None:
    """Give way to the API, be the first to go when memory runs out, and end with the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(niceness)
    gc.set_threshold(50_000)  # Its first job is mostly imports, and its tables are not scanned.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    memory.share_ceiling(ceiling)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
