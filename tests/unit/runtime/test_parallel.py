"""Stopping a worker stops the processes that it started, and removes its temporary files."""

import asyncio
import os
import time
from pathlib import Path

import psutil

from tests.stack import eventually, is_alive
from troth_runtime.jobs.parallel import LocalProcesses
from troth_runtime.jobs.workers import open_workers
from troth_runtime.scratch import scratch_folder


def linger(place):
    notes, scratch = place
    (notes / str(os.getpid())).symlink_to(scratch)
    time.sleep(60)


def coordinate(notes):
    with scratch_folder() as scratch, LocalProcesses(2, map) as each:
        list(each(linger, [(notes, scratch)] * 4))


async def test_a_stopped_task_leaves_no_process_and_no_file(tmp_path):
    async with open_workers(1) as workers:
        task = asyncio.create_task(workers.run(coordinate, tmp_path))
        await asyncio.to_thread(eventually, lambda: len([*tmp_path.iterdir()]) == 2)
        notes = list(tmp_path.iterdir())
        processes = [psutil.Process(int(note.name)) for note in notes]
        assert all(map(Path.exists, notes))
        task.cancel()
        await asyncio.wait([task])
        eventually(lambda: not any(map(is_alive, processes)))
        assert not any(map(Path.exists, notes))
