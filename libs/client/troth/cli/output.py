"""What commands print. Results go to standard output; progress and refusals to standard error."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, TypeVar

import typer

from troth_contracts.errors import TrothError
from troth_reports.formats.terminal import escape, table

Record = TypeVar("Record")


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    REFUSED = 3
    INCONCLUSIVE = 4


def verdict_exit(overall: str, *, confirmatory: bool = True) -> typer.Exit:
    """Leave `confirmatory` alone where nothing was registered, as in a local comparison."""
    if overall == "fail":
        return typer.Exit(ExitCode.FAILED)
    return typer.Exit(ExitCode.OK if overall == "pass" and confirmatory else ExitCode.INCONCLUSIVE)


def echo(text: str = "", *, err: bool = False) -> None:
    typer.echo(escape(text), err=err)


def print_json(document: Any, *, one_line: bool = False) -> None:
    """Contract models may appear anywhere in the document."""
    typer.echo(
        json.dumps(
            document,
            indent=None if one_line else 2,
            allow_nan=False,
            default=lambda model: model.model_dump(mode="json", by_alias=True),
        )
    )


def show(document: Any, text: str, *, as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        echo(text)


def show_list(
    records: Sequence[Record],
    header: Sequence[str],
    row: Callable[[Record], Sequence[object]],
    *,
    as_json: bool,
    limit: int | None = None,
) -> None:
    text = table(header, map(row, records)) if records else "There are none."
    show({"items": records}, text, as_json=as_json)
    note_limit(records, limit)


def note_limit(records: Sequence[object], limit: int | None) -> None:
    """A list that stopped at its limit must not pass for the whole."""
    if len(records) == limit:
        echo(f"Only the newest {limit:,} are listed. For any older ones, raise --limit.", err=True)


def print_refusal(error: TrothError, *, as_json: bool) -> None:
    if as_json:
        print_json({"code": error.code, "reason": error.reason, "detail": error.detail})
    else:
        echo(f"Error ({error.reason}): {error.detail}", err=True)


@contextmanager
def progress(message: str) -> Iterator[Callable[[str], None]]:
    """A bar, on a terminal only. Call what it yields to change the message.

    The bar only pulses until a message says how much is `done`.
    """
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as shown:
        task = shown.add_task(escape(message), total=None)

        def update(news: str) -> None:
            done = getattr(news, "done", None)
            shown.update(task, description=escape(news), total=done and 1, completed=done)

        yield update
