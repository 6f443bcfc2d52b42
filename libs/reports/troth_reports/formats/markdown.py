"""GitHub's Markdown, in which users' text stays text."""

import re

from troth_reports.table import Cell, Column, Table

_MARKUP = re.compile(r"[\\`*\[\]<>&~|$]|(?<!\w)[_@#]|_(?!\w)|:(?=//)|(?<=www)\.")


def quote(text: str, *, limit: int = 200) -> str:
    """A user's text as a code span, where GitHub makes no link, mention, emoji or markup."""
    text = text if len(text) <= limit else text[: limit - 1] + "…"
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    fence, padding = _fence(text, 1), " " if "`" in text or not text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def sentence(text: str) -> str:
    """A sentence that may hold users' text, on one line and with no markup."""
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return _MARKUP.sub(r"\\\g<0>", text)


def code_block(text: str, language: str) -> str:
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"


def draw(described: Table) -> list[str]:
    """The lines of a table under its title. Markdown has no plots."""
    shown = described.shown_in("page")
    columns = {n: column for n, column in enumerate(shown.columns) if column.kind != "plot"}
    rows = [
        [column.title for column in columns.values()],
        ["---"] * len(columns),
        *([_cell(column, row[n]) for n, column in columns.items()] for row in shown.rows),
    ]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return [f"## {shown.title}", "", *lines] if shown.title else lines


def _cell(column: Column, cell: Cell) -> str:
    if cell is None:
        return "-"
    # A table's cells are split before its code spans are found.
    return (quote(str(cell)) if column.kind == "text" else str(cell)).replace("|", r"\|")


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
