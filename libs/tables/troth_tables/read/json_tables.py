"""JSON Lines, and the layouts of pandas' `to_json`. Every value is read as text, as in CSV.

Every layout but `values` is read. An index without a name is the column `index`.
"""

import re
from dataclasses import replace
from typing import Any

from troth_contracts.errors import InvalidArgument
from troth_tables.read.grid import without_empty_rows
from troth_tables.read.json_records import check_depth, from_records, parse, read_lines
from troth_tables.read.limits import Limits
from troth_tables.read.options import Options
from troth_tables.read.table import Origin, Table

JSON_START = re.compile(rb'(?:\s*+(?:#|//).*+)*+\s*+(\{\s*["}]|\[\s*[{\[\]])')
INDEX = "index"
_SECOND_OBJECT = re.compile(rb"\}[ \t]*+\n\s*+\{")


def read_json(text: bytes, name: str, options: Options, limits: Limits) -> Table:
    index = None
    if _SECOND_OBJECT.search(text) and not re.match(rb"\s*\[", text):
        origin, found = Origin("line"), read_lines(text, name, limits)
    else:
        check_depth(text, name, limits)
        records, index = _records(parse(text, name, 1), name)
        origin, found = Origin("row"), from_records(records, name, len(text), limits)
    table = Table.of(name, found.cells, origin, options)
    return without_empty_rows(replace(table, objects=found.objects, index=index))


def _records(document: Any, name: str) -> tuple[list[Any], str | None]:
    """A record for each row, and the field that holds a nameless index."""
    if isinstance(document, list):
        return document, None
    data, values = document.get("data"), list(document.values())
    if isinstance(data, list) and isinstance(document.get("schema"), dict):  # orient="table"
        is_indexed = document["schema"].get("primaryKey") == [INDEX]
        return data, INDEX if is_indexed else None
    if isinstance(data, list) and document.keys() - {INDEX} == {"columns", "data"}:  # "split"
        records = _zipped(document["columns"], data, name)
        return _indexed(document[INDEX], records, name) if INDEX in document else (records, None)
    if values and all(isinstance(value, list) for value in values):
        if len(values) == 1 and all(isinstance(row, dict) for row in values[0]):
            return values[0], None
        return _zipped(list(document), _transposed(values, name), name), None
    if values and all(isinstance(value, dict) for value in values):
        inner = list(dict.fromkeys(key for value in values for key in value))
        if _are_rows(list(document), inner, values):  # "index"
            return _indexed(list(document), values, name)
        by_key: dict[str, dict[str, Any]] = {key: {} for key in inner}  # "columns"
        for column, cells in document.items():
            for key, cell in cells.items():
                by_key[key][column] = cell
        return _indexed(inner, list(by_key.values()), name)
    return [document], None


def _are_rows(outer: list[str], inner: list[str], values: list[dict[str, Any]]) -> bool:
    """Whether the outer keys name rows. After a wrong choice, no column name would bind."""
    numbered = [all(key.lstrip("-").isdecimal() for key in keys) for keys in (outer, inner)]
    return numbered[0] if numbered[0] != numbered[1] else len(values) > len(inner)


def _transposed(columns: list[list[Any]], name: str) -> list[list[Any]]:
    if len(set(map(len, columns))) > 1:
        raise _misshapen(name)
    return [list(row) for row in zip(*columns, strict=True)]


def _zipped(columns: Any, rows: list[Any], name: str) -> list[dict[str, Any]]:
    if not isinstance(columns, list) or len(set(names := list(map(str, columns)))) < len(columns):
        raise _misshapen(name)
    if any(not isinstance(row, list) or len(row) != len(names) for row in rows):
        raise _misshapen(name)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _indexed(keys: Any, records: list[dict[str, Any]], name: str) -> tuple[list[Any], str | None]:
    if not isinstance(keys, list) or len(keys) != len(records):
        raise _misshapen(name)
    if any(INDEX in record for record in records):
        return records, None
    return [{INDEX: key, **record} for key, record in zip(keys, records, strict=True)], INDEX


def _misshapen(name: str) -> InvalidArgument:
    return InvalidArgument(
        "invalid_json",
        f"{name} is not a table: its columns must have distinct names and one length. "
        "Write it as JSON Lines, with one object for each row.",
    )
