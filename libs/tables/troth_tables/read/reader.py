"""The one way in for users' tables. The format is known from the bytes, never from a suffix.

Any format may be inside gzip, bzip2, xz, zstd or zip. A zip archive of several files is read as
a folder. A field of a nested object, struct or map is a column with a dotted name, such as
`scores.accuracy`.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from troth_contracts.errors import InvalidArgument
from troth_contracts.parts import are_paths, expand, expand_all, is_in_parts
from troth_tables.read.harnesses import is_inspect_archive, is_lm_eval_totals, read_harness
from troth_tables.read.limits import Limits
from troth_tables.read.options import Options, Reading
from troth_tables.read.table import Origin, Table
from troth_tables.read.totals import refuse_totals
from troth_tables.read.typed_sources import to_polars
from troth_tables.read.unpacking import ZIP, drain, unpack, zip_members

Fetch = Callable[[], bytes]

_OTHER_FORMATS = {
    "an old or password-protected Excel file": rb"\xd0\xcf\x11\xe0",
    "an archive inside an archive": ZIP,
    "a PDF file": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff",
    "an Arrow IPC file": rb"ARROW1\x00",
    "a pickle or NumPy file": rb"\x80[\x02-\x05]|\x93NUMPY",
    "a SQLite database": rb"SQLite format 3",
    "a tar archive": rb"(?s).{257}ustar[ \x00]{1,2}[0\x00]",
    "an HTML or XML page": rb"(?i)\s*<(!doctype|html|\?xml)",
    "Markdown (remove its ``` lines)": rb"\s*```",
    "a Git LFS pointer (run `git lfs pull`)": rb"version \S+git-lfs",
}


def read_table(
    source: Any,
    *,
    name: str | None = None,
    options: Options | None = None,
    keep_totals: bool = False,
) -> Table:
    """Read files, folders or globs, a file's bytes, a pandas, Polars or Arrow table, or a dict.

    `name` stands for the source in messages. Large bytes are best given by a function that fetches
    them, so that they are freed once decoded. `keep_totals` lets a row of totals through.
    """
    options = options or Reading()
    limits = Limits.from_environment()
    if are_paths(source) and len(source) == 1:
        source = source[0]
    if are_paths(source):
        name = name or "the input"
        parts = {path: partial(_load, it, path, limits) for path, it in expand_all(source).items()}
        table = read_parts(parts, name, options, limits, keep_totals)
    elif isinstance(source, str | os.PathLike):
        name = name or Path(source).name or str(source)
        if is_in_parts(source):
            parts = {path: partial(_load, it, path, limits) for path, it in expand(source).items()}
            table = read_parts(parts, name, options, limits, keep_totals)
        else:
            table = _read_file(
                partial(_load, Path(source), name, limits), name, options, limits, keep_totals
            )
    elif isinstance(source, bytes) or callable(source):
        name = name or "the file"
        table = _read_file(
            source if callable(source) else lambda: source, name, options, limits, keep_totals
        )
    else:
        name = name or "the table"
        table = Table.of(name, to_polars(source, name), Origin(), options)
        if not keep_totals:
            refuse_totals(table)
    if table is None or not table.height:
        raise empty_table(name)
    limits.check_shape(table.name, table.height, len(table.headers))
    return table


def empty_table(name: str) -> InvalidArgument:
    return InvalidArgument(
        "empty_table", f"{name} has no rows of data. Check the step that wrote it."
    )


def _load(path: Path, name: str, limits: Limits) -> bytes:
    try:
        limits.check_bytes(name, path.stat().st_size)
        if path.is_file():
            return path.read_bytes()
        with path.open("rb") as pipe:
            return drain(pipe, name, limits)
    except OSError as error:
        raise InvalidArgument(
            "file_not_readable", f"{name} cannot be read: {error.strerror}. Check the path."
        ) from error


def _read_file(
    fetch: Fetch, name: str, options: Options, limits: Limits, keep_totals: bool
) -> Table | None:
    # The list hands the bytes on, so that no caller keeps them once they are decoded.
    held = [_unpacked(fetch, name, limits)]
    may_be_parts = held[0].startswith(ZIP) and not is_inspect_archive(held[0], name)
    members = zip_members(held[0], name, limits) if may_be_parts else None
    if members is None:
        return _read_bytes(held.pop(), name, options, limits, keep_totals)[1]
    if len(members) == 1 and "=" not in (path := next(iter(members))):
        return _read_bytes(
            _unpacked(members[path], name, limits), name, options, limits, keep_totals
        )[1]
    return read_parts(members, name, options, limits, keep_totals)


def read_parts(
    parts: Mapping[str, Fetch],
    name: str,
    options: Options,
    limits: Limits,
    keep_totals: bool = False,
) -> Table | None:
    """One table from parts, which are given by their paths. None if they have no rows."""
    from troth_tables.read.parts import Part, join_parts

    limits.check_parts(name, len(parts))

    def each() -> Iterator[Part]:
        packed = inflated = 0
        for path, fetch in parts.items():
            if is_lm_eval_totals(path):
                continue
            data = fetch()
            packed += len(data)
            data = unpack(data, f"{path} of {name}", limits)
            inflated += len(data)
            limits.check_bytes(name, inflated)
            limits.check_inflation(name, packed, inflated)
            kind, table = _read_bytes(data, f"{path} of {name}", options, limits, keep_totals)
            if table is not None:
                yield Part(path, kind, len(data), table)

    return join_parts(name, each(), limits)


def _unpacked(fetch: Fetch, name: str, limits: Limits) -> bytes:
    data = fetch()
    limits.check_bytes(name, len(data))
    return unpack(data, name, limits)


def _read_bytes(
    data: bytes, name: str, options: Options, limits: Limits, keep_totals: bool
) -> tuple[str, Table | None]:
    """The format of one file, and its table unless it is blank."""
    # Each format's library is imported when it is met: a command pays only for its own.
    if data.startswith(b"PAR1\x15") or data[:4] == data[-4:] == b"PAR1":
        from troth_tables.read.parquet import read_parquet

        kind, table = "Parquet", read_parquet(data, name, options, limits)
    elif is_inspect_archive(data, name):
        from troth_tables.read.inspect_log import read_archive

        return "JSON", read_archive(data, name, options, limits)
    elif data.startswith(ZIP) and zip_members(data, name, limits) is None:
        from troth_tables.read.workbook import read_workbook

        kind, table = "xlsx", read_workbook(data, name, options, limits)
    else:
        from troth_contracts.decoding import to_utf8
        from troth_tables.read.json_tables import JSON_START, read_json

        _refuse_other_formats(data, name)
        data = to_utf8(data, name, options.encoding)
        if not data or data.isspace():
            return "text", None
        if JSON_START.match(data):
            if samples := read_harness(data, name, options, limits):
                return "JSON", samples
            kind, table = "JSON", read_json(data, name, options, limits)
        else:
            from troth_tables.read.delimited import read_delimited

            kind, table = "text", read_delimited(data, name, options, limits)
    if not keep_totals:
        refuse_totals(table)
    return kind, table


def _refuse_other_formats(data: bytes, name: str) -> None:
    for kind, start in _OTHER_FORMATS.items():
        if re.match(start, data):
            raise InvalidArgument(
                "unsupported_format",
                f"{name} is {kind}. Give a table as CSV, TSV, Parquet, JSON or xlsx.",
            )
