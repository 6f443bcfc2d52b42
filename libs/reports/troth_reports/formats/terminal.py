"""Plain text for a terminal or a CI log."""

import math
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence

from troth_reports.plots.intervals import IntervalPlot
from troth_reports.table import Cell, Column, Table

# Users' text must not move the cursor, recolour a line or reverse the reading order.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BREAKS = re.compile("[\t\n\u2028\u2029]")
USUAL_WIDTH = 120
"""Where no terminal says how wide it is, as in a log."""
_PROSE_WIDTH, _PLOT_WIDTH = 100, 25
_SAID = ("against", "of")
"""Titles that read as a word before their cell."""
_MARKS, _ASCII_MARKS = "━●┃·", "=o|."


def escape(text: str) -> str:
    r"""The text with its control characters written out, as `\x1b`. Its lines are kept."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def quote(text: str) -> str:
    """A user's text, kept to one line: a line of its own could be taken for a CI command."""
    return repr(text) if _CONTROLS.search(text) or _BREAKS.search(text) else text


def blocks(*texts: str) -> str:
    """The texts that are not empty, with a blank line between them."""
    return escape("\n\n".join(filter(None, texts)))


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, min(width, _PROSE_WIDTH), break_on_hyphens=False)


def bullets(sentences: Iterable[str], width: int) -> str:
    wrapper = textwrap.TextWrapper(min(width, _PROSE_WIDTH), "- ", "  ", break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, sentences))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns that are never wrapped or cut, so that an id can be copied whole."""
    lines = [header, *(["-" if cell is None else quote(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def draw(described: Table, *, ascii_only: bool = False, width: int | None = None) -> str:
    """The table under its title, or nothing if it has no rows.

    Where it would be wider than `width`, each row's names go on a line above its figures.
    """
    shown, marks = described.shown_in("terminal"), _ASCII_MARKS if ascii_only else _MARKS
    if not shown.rows:
        return ""

    plots = [cell for row in shown.rows for cell in row if isinstance(cell, IntervalPlot)]
    key = "" if plots and not any(plot.lines for plot in plots) else f" {marks[2]}"

    def title(column: Column) -> str:
        return (column.short or column.title) + (key if column.kind == "plot" else "")

    def text(cell: Cell) -> Cell:
        return _plot(cell, marks) if isinstance(cell, IntervalPlot) else cell

    def lines(places: Sequence[int]) -> list[str]:
        rows = ([text(row[place]) for place in places] for row in shown.rows)
        return table([title(shown.columns[place]) for place in places], rows).split("\n")

    drawn = lines(range(len(shown.columns)))
    if width and max(map(len, drawn)) > width:
        drawn = _folded(shown, lines, width)
    body = "\n".join(drawn)
    return f"{shown.title}\n{body}" if shown.title else body


def _folded(shown: Table, lines: Callable[[Sequence[int]], list[str]], width: int) -> list[str]:
    """The result leads its figures. For room, the plot goes first, and then the columns."""
    kinds = [column.kind for column in shown.columns]
    named = [place for place, kind in enumerate(kinds) if kind == "text"]
    rest = sorted(set(range(len(kinds))) - {*named}, key=lambda at: (kinds[at] != "result", at))
    figures = [f"  {line}" for line in lines(rest)]
    if max(map(len, figures)) > width:
        rest = [place for place in rest if kinds[place] != "plot"]
        figures = [f"  {line}" for line in lines(rest)]
    if max(map(len, figures)) > width:
        listed = (_listed(shown.columns, row, rest) for row in shown.rows)
        figures = ["", *(textwrap.indent(wrapped(it, width - 2), "  ") for it in listed)]
    folded, last = [shown.columns[named[0]].short if named else "", figures[0]], ""
    for row, line in zip(shown.rows, figures[1:], strict=True):
        names = _listed(shown.columns, row, named)
        folded += [line] if names == last else [wrapped(names, width), line]
        last = names
    return list(filter(None, folded))


def _listed(columns: Sequence[Column], row: Sequence[Cell], places: Sequence[int]) -> str:
    """Some of a row's cells in one line, each after its title unless it speaks for itself."""

    def titled(column: Column, cell: Cell) -> str:
        plain = column.kind in ("text", "result") and column.title not in _SAID
        return ("" if plain else f"{column.short or column.title} ") + quote(str(cell))

    return ", ".join(titled(columns[at], row[at]) for at in places if row[at])


def _plot(plot: IntervalPlot, marks: str) -> str:
    """A bound that clears the margin is drawn clear of it, however close it is."""
    if plot.reason or plot.estimate is None:
        return ""
    bar, dot, line, blank = list(marks)

    def cell(value: float) -> int:
        steps = _PLOT_WIDTH - 3
        return 1 + math.floor(plot.place(value, 1 / steps) * steps + 0.5)

    cells = [blank] * _PLOT_WIDTH
    if plot.ci:
        for covered in range(cell(plot.ci[0]), cell(plot.ci[1]) + 1):
            cells[covered] = bar
    for bound in plot.lines:
        cells[cell(bound)] = line
    cells[cell(plot.estimate)] = dot
    return "".join(cells)
