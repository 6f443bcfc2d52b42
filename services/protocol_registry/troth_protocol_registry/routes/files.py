"""/v1/files."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Annotated

from fastapi import Query, Request

from troth_contracts.base import Name
from troth_contracts.errors import InvalidArgument, TooLarge
from troth_contracts.files import CopyRequest, FileRecord
from troth_contracts.locations import Location
from troth_contracts.storage import Garbage, GarbageRequest
from troth_domain.commands import Caller
from troth_domain.files import FILES, uploaded
from troth_domain.studies import STUDIES
from troth_protocol_registry.context import NAME, Context
from troth_protocol_registry.handlers.files import record_upload
from troth_protocol_registry.storage import uploads
from troth_runtime import sources
from troth_runtime.blobs import digest_of
from troth_runtime.http.auth import Admin, Author, Steward
from troth_runtime.http.reads import add_get, add_list
from troth_runtime.http.routing import api_router
from troth_runtime.http.spooling import spooled_body
from troth_runtime.runtime import Runtime
from troth_runtime.scratch import scratch_folder
from troth_tables.read.limits import Limits

router = api_router("files")
add_list(router, NAME, FILES)
add_get(router, NAME, FILES, "file_id")

_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
BYTES_BODY = {"requestBody": {"required": True, "content": _BYTES}}


@router.post("", openapi_extra=BYTES_BODY)
async def upload_file(
    request: Request, name: Annotated[Name, Query()], caller: Author, context: Context
) -> FileRecord:
    runtime = context.runtime
    async with spooled(request, name, runtime) as (path, size):
        return await _keep(runtime, caller, name, path, size)


@router.post("/copies")
async def copy_file(body: CopyRequest, caller: Steward, context: Context) -> FileRecord:
    """Copy a file or a folder of parts from object storage. The source is never read again."""
    runtime, locations = context.runtime, [Location.of(url) for url in body.urls]
    for each in locations:
        sources.check_allowed(each, runtime.settings.sources_of(caller.project), runtime.blobs)
    if len({(each.scheme, each.bucket) for each in locations}) > 1:
        raise InvalidArgument("invalid_source", "Give the parts of one table in one bucket.")
    first, limits = locations[0], Limits.from_environment()
    found: dict[Location, sources.SourceFile] = {}
    for each in locations:
        listed = await asyncio.to_thread(sources.files_at, each, limits.parts)
        found |= {file.location: file for file in listed}
        limits.check_parts(str(first), len(found))
    files, is_one_file = list(found.values()), list(found) == [first]
    await _check_size(runtime, sum(file.size for file in files))
    name = (first.bucket, *first.steps)[-1][-190:].strip() or "table"
    with scratch_folder() as scratch:
        with (path := scratch / "copy").open("wb") as spool:
            if is_one_file:
                await asyncio.to_thread(files[0].copy_to, spool)
            else:
                name = f"{PurePosixPath(name).stem}.parts.zip"
                folder = sources.common_folder(locations, files)
                await asyncio.to_thread(sources.pack, files, folder, spool)
        return await _keep(runtime, caller, body.name or name, path, path.stat().st_size)


@router.post("/gc")
async def collect_garbage(body: GarbageRequest, caller: Admin, context: Context) -> Garbage:
    """The blobs that nothing in any project needs. They are deleted only with `delete`."""
    caller.require_everywhere("admin", "collect garbage")
    return await uploads.collect(context.runtime, context.sweeper.deleter, caller, body.delete)


@asynccontextmanager
async def spooled(request: Request, name: str, runtime: Runtime) -> AsyncIterator[tuple[Path, int]]:
    """The request's body in a temporary file, and its size."""
    async with spooled_body(request, partial(_check_size, runtime)) as path:
        if not (size := path.stat().st_size):
            raise InvalidArgument("file_empty", f"{name} is empty. Send its bytes as the body.")
        yield path, size


async def check_storage(runtime: Runtime, size: int, digest: str = "") -> None:
    if (quota := runtime.settings.quota_of(runtime.project)).storage_bytes is not None:
        records = await runtime.current()
        files, studies = await records.list(FILES), await records.list(STUDIES)
        quota.check_storage([*files, *studies], size, digest)


async def _keep(runtime: Runtime, caller: Caller, name: str, path: Path, size: int) -> FileRecord:
    if runtime.settings.quota_of(caller.project).storage_bytes is None:
        return await _store(runtime, caller, name, path, size)
    digest = await asyncio.to_thread(digest_of, path)
    async with runtime.quota_lock(FILES):
        await check_storage(runtime, size, digest)
        return await _store(runtime, caller, name, path, size)


async def _store(runtime: Runtime, caller: Caller, name: str, path: Path, size: int) -> FileRecord:
    digest = await asyncio.to_thread(runtime.blobs.put_file, path)
    return await record_upload(runtime, caller, uploaded(caller, name, digest, size))


async def _check_size(runtime: Runtime, size: int) -> None:
    """Refuse what could never be kept, before it is all here."""
    limit, quota = runtime.settings.max_upload_bytes, runtime.settings.quota_of(runtime.project)
    if size > limit:
        raise TooLarge(
            "file_too_large",
            f"A file may hold {limit:,} bytes (TROTH_MAX_UPLOAD_BYTES). Compress it, or save it "
            "as Parquet.",
        )
    if quota.storage_bytes is not None and size > quota.storage_bytes:
        await check_storage(runtime, size)
