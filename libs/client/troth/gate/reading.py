"""Results from a table, a harness's output or JUnit reports. The bytes say which it is.

- A table's cases are in its `case` column, and are text, so `007` and `7` are two. Every column
  of numbers, true and false, or pass and fail is a metric.
- An Inspect AI log, `.eval` or `.json`, may have samples or only reductions. Its cases are the
  sample ids. It has a metric for each scorer, or `scorer.key` for a dictionary. C, I, P and N are
  1, 0, 0.5 and 0, and epochs are combined by the log's first reducer.
- promptfoo's cases, in `.json` or `.jsonl`, are each test's description and variables, or with
  `--case testIdx` its number. Its metrics are `success`, `score`, `namedScores.NAME`, `latencyMs`,
  `cost` and `tokenUsage.total`.
- lm-evaluation-harness's cases are `doc_id`. Its metrics are those with a number for each document,
  such as `acc`.
- JUnit's cases are `classname::name`. `--where` filters the rows of every other format.

An empty cell, a skipped test and a case with an unscored sample or epoch all have no value.
"""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from troth.gate.results import CASE, Results, examples
from troth.gate.tables import from_table
from troth_contracts.errors import InvalidArgument
from troth_contracts.parts import expand, is_in_parts
from troth_tables.read.harness_table import HarnessTable
from troth_tables.read.harnesses import is_inspect_archive
from troth_tables.read.limits import Limits
from troth_tables.read.options import Options, Reading
from troth_tables.read.reader import read_table
from troth_tables.read.table import Table

_XML = re.compile(rb"<(\?xml|!--|!DOCTYPE|(\w+:)?testsuite)")
_ROOT = re.compile(rb"(?s)(?:\s|<\?.*?\?>|<!--.*?-->|<![^>]*>)*+<(?:[\w.-]+:)?([\w.-]+)")


def read_results(
    source: Any,
    *,
    case: str = CASE,
    by: str | None = None,
    model: str | None = None,
    value: str | None = None,
    where: Mapping[str, str] | None = None,
    options: Options | None = None,
) -> Results:
    """Read one run once, to use it in several of the gate's operations.

    `source` is a file, a folder, a glob or a list of JUnit reports, or a pandas, Polars or Arrow
    table. `case` is the column that names the cases, and `where` keeps the rows with these values.
    Of a table with several models, `by` is their column and `model` the one to read. `value` is the
    only column to measure. `options` say how to read the file, such as `delimiter`.

    >>> run = troth.gate.read_results("samples.jsonl", case="doc_id", where={"filter": "strict"})
    """
    results = source if isinstance(source, Results) else None
    if reports := _junit_reports(source):
        from troth.gate.junit import read_junit

        results = read_junit(reports)
    if results is None:
        results = from_table(_table(source, options, by), case, where or {}, by, model, value)
    elif where or by or value:
        raise InvalidArgument(
            "where_needs_a_table",
            "--where, --by and --value choose from a table. Leave them out for this file.",
        )
    if results.cases.is_empty():
        causes = ["The results hold no case. Check that the suite ran.", *results.notes]
        raise InvalidArgument("no_cases", " ".join(causes))
    return results


def only(results: Results, metrics: Collection[str]) -> Results:
    columns = {metric: results.column(metric) for metric in metrics}
    if absent := [metric for metric, column in columns.items() if column is None]:
        raise InvalidArgument(
            "metric_not_found",
            f"The results do not measure {examples(absent, len(absent))}. They measure "
            f"{examples(results.metrics, len(results.metrics)) or 'nothing'}.",
        )
    kept = results.cases.select(CASE, *dict.fromkeys(columns.values()))
    return replace(results, cases=kept, unreadable={}, doubts=(), incidental=())


def paths_in(source: Any) -> list[str]:
    """The paths that `source` names. A table in memory names none."""
    items = source if isinstance(source, list | tuple) else [source]
    named = all(isinstance(item, str | PathLike) for item in items)
    return [os.fspath(item) for item in items] if named else []


def _junit_reports(source: Any) -> dict[str, Path]:
    """Maven and Gradle keep logs and other XML beside their reports, and those are passed over."""
    paths = paths_in(source)
    if len(paths) == 1 and not is_in_parts(paths[0]):
        path = Path(paths[0]).expanduser()
        return {path.name: path} if _XML.match(_text_head(path)) else {}
    files = {file.absolute() for path in paths for file in expand(path).values()}
    reports = sorted(
        file
        for file in files
        if file.suffix.lower() == ".xml"
        # A file with no root is a report that was cut short, and is refused as one.
        and (not (root := _ROOT.match(_text_head(file))) or root[1].startswith(b"testsuite"))
    )
    folder = os.path.commonpath([file.parent for file in reports]) if reports else ""
    return {file.relative_to(folder).as_posix(): file for file in reports}


def _table(source: Any, options: Options | None, by: str | None) -> Table:
    if not (paths := paths_in(source)):
        return read_table(source, options=options)
    if len(paths) > 1:
        # Two plain tables may be an old run and a new one, which would be averaged unseen.
        table = read_table(paths, options=options)
        if by or isinstance(table, HarnessTable):
            return table
        raise InvalidArgument(
            "several_files",
            f"{examples(paths, len(paths))} are not JUnit reports. Give the parts of one table as "
            "their folder, or as a glob in quotes.",
        )
    path = Path(paths[0]).expanduser()
    if is_inspect_archive(_head(path), path.name):
        from troth_tables.read.inspect_log import read_archive

        with path.open("rb") as file:  # Its transcripts are never loaded.
            return read_archive(file, path.name, options or Reading(), Limits.from_environment())
    return read_table(path, options=options)


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(8192)


def _text_head(path: Path) -> bytes:
    """Enough to see ASCII markup, in UTF-8 or UTF-16."""
    return _head(path).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
