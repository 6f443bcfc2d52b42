"""Folders for temporary files, which may hold users' rows and must not outlive their process."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from troth_contracts.errors import TooLarge

_PREFIX = "troth-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=f"{_PREFIX}{os.getpid()}-") as folder:
        try:
            yield Path(folder)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise TooLarge(
                "scratch_space_full",
                "The server's temporary folder is too small for this work. Ask an admin to give "
                "the service a larger one (TMPDIR).",
            ) from error


def remove_scratch_of(pid: int) -> None:
    """For the parent of a worker that was killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}{pid}-*"):
        shutil.rmtree(folder, ignore_errors=True)
