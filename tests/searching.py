"""A search of every decoded blob, database table and log, which shares no code with erasing."""

import asyncio
import gzip
import io
import os
import time
import zipfile

import asyncpg
import pyarrow.parquet


def decoded(content):
    if content.startswith(b"PAR1"):
        return str(pyarrow.parquet.read_table(io.BytesIO(content)).to_pydict()).encode()
    if content.startswith(b"\x1f\x8b"):
        return decoded(gzip.decompress(content))
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return b"".join(decoded(archive.read(name)) for name in archive.namelist())
    return content


def files_with(text, folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.name for path in files if text.encode() in decoded(path.read_bytes())}


def tables_with(text, admin_url):
    async def search():
        connection = await asyncpg.connect(admin_url)
        try:
            tables = await connection.fetch(
                "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables "
                "WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"
            )
            assert len(tables) > 20
            holds = "SELECT 1 FROM {} t WHERE strpos(t::text, $1) + strpos(t::text, $2) > 0"
            sought = text, text.encode().hex()
            return {it for (it,) in tables if await connection.fetch(holds.format(it), *sought)}
        finally:
            await connection.close()

    return asyncio.run(search())


def age(folder, days=8):
    """As if every file had been written that long ago."""
    then = time.time() - days * 86_400
    for path in folder.rglob("*"):
        os.utime(path, (then, then))
