"""Plain text for a terminal or a CI log."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence

from troth_reports.plots.intervals import IntervalPlot
from troth_reports.table import Cell, Column, Table

# Users' text must not move the cursor, recolour a line or reverse the reading order.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BREAKS = re.compile("[\t\n\u2028\u2029]")
_PLOT_WIDTH = 25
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


def bullets(sentences: Iterable[str], width: int) -> str:
    wrapper = textwrap.TextWrapper(width, "- ", "  ", break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, sentences))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns that are never wrapped or cut, so that an id can be copied whole."""
    lines = [header, *(["-" if cell is None else quote(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def draw(described: Table, *, ascii_only: bool = False) -> str:
    """The table under its title, or nothing if it has no rows."""
    shown, marks = described.shown_in("terminal"), _ASCII_MARKS if ascii_only else _MARKS
    if not shown.rows:
        return ""

    plots = [cell for row in shown.rows for cell in row if isinstance(cell, IntervalPlot)]
    key = "" if plots and not any(plot.lines for plot in plots) else f" {marks[2]}"

    def title(column: Column) -> str:
        return (column.short or column.title) + (key if column.kind == "plot" else "")

    def text(cell: Cell) -> Cell:
        return _plot(cell, marks) if isinstance(cell, IntervalPlot) else cell

    body = table([*map(title, shown.columns)], ([*map(text, row)] for row in shown.rows))
    return f"{shown.title}\n{body}" if shown.title else body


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
