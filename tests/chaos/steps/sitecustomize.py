"""In a process that has this folder on its path, a step of deleting can crash or stall.

The folder CHAOS_STEPS may hold a file that is named after a step, and says `crash` or `stall`. The
first process to come to that step renames it to `struck`, and a stall lasts until that is gone.
"""

import asyncio
import os
import signal
import time
from pathlib import Path

from troth_runtime.blobs import Blobs
from troth_runtime.ledger_client import LedgerClient

FOLDER = Path(os.environ["CHAOS_STEPS"])


def reach(step):
    try:
        struck = (FOLDER / step).rename(FOLDER / "struck")
    except FileNotFoundError:
        return
    if struck.read_text() == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    while struck.exists():
        time.sleep(0.05)


def stepped(name):
    call = getattr(Blobs, name)

    def step(*arguments):
        reach(f"before {name}")
        call(*arguments)
        reach(f"after {name}")

    setattr(Blobs, name, step)


async def append(self, drafts, expected=None, call=LedgerClient.append):
    kind = drafts[0].type.removeprefix("troth.").rpartition(".")[0]
    await asyncio.to_thread(reach, f"before {kind}")
    appended = await call(self, drafts, expected)
    await asyncio.to_thread(reach, f"after {kind}")
    return appended


stepped("condemn")
stepped("delete")
LedgerClient.append = append
