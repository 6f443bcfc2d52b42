"""A request's body waits on disk, and never outlives the request."""

import asyncio
import errno
from types import SimpleNamespace

import pytest

from troth_contracts.errors import TooLarge
from troth_runtime.http.spooling import spooled_body


async def spool(*chunks):
    async def stream():
        for chunk in chunks:
            if isinstance(chunk, Exception):
                raise chunk
            yield chunk

    async def check_size(size):
        sizes.append(size)

    sizes = []
    async with spooled_body(SimpleNamespace(headers={}, stream=stream), check_size) as path:
        return path, path.read_bytes(), sizes


def test_the_body_is_whole_and_is_checked_as_it_grows():
    path, content, sizes = asyncio.run(spool(b"ab", b"c"))
    assert (content, sizes, path.exists()) == (b"abc", [0, 2, 3], False)


def test_a_full_disk_is_not_taken_for_an_outage_of_the_database():
    with pytest.raises(TooLarge, match="scratch_space_full"):
        asyncio.run(spool(b"ab", OSError(errno.ENOSPC, "full")))
