"""A leaderboard's rows, as tables."""

from collections.abc import Callable
from math import floor, log10

from troth_contracts.leaderboard import Leaderboard
from troth_reports.formatting import level, number
from troth_reports.plots.axis import Axis
from troth_reports.plots.intervals import IntervalPlot
from troth_reports.table import Cell, Column, Table


def ranking(board: Leaderboard) -> Table:
    values = Axis.spanning(it for row in board.rows for it in (row.value, *(row.ci or ())))
    ranks, no_bounds = Axis(1, len(board.rows)), (None, None)
    written = _writer([row.value for row in board.rows])
    columns = [
        Column("model"),
        Column("rank", "number"),
        Column("possible ranks", "number", short="could be"),
        Column("ranks", "plot", only="page"),
        Column(board.metric, "number"),
        Column(f"{level(board.level)} interval", "number"),
        Column("values", "plot"),
        Column("could be best", "result", short="best?", optional=True),
    ]
    rows: list[list[Cell]] = [
        [
            row.name,
            row.rank,
            " to ".join(map(str, dict.fromkeys(row.rank_interval))),
            IntervalPlot("rank", row.rank, row.rank_interval, no_bounds, signed=False, axis=ranks),
            written(row.value),
            " to ".join(map(written, row.ci)) if row.ci else None,
            IntervalPlot("value", row.value, row.ci, no_bounds, signed=False, axis=values),
            "yes" if row.could_be_best else "no",
        ]
        for row in board.rows
    ]
    return Table(columns, rows)


def _writer(values: list[float]) -> Callable[[float], str]:
    """Values of a like size get the same decimals, so that a column of them lines up."""
    sizes = [abs(value) for value in values if value] or [1.0]
    if not 1e-3 <= max(sizes) < min(1e12, 1000 * min(sizes)):
        return number
    decimals = max(3 - floor(log10(max(sizes) * (1 - 1e-12))), 0)
    return lambda value: f"{value + 0.0:,.{decimals}f}"


def records(board: Leaderboard) -> list[dict[str, Cell]]:
    """Every model as a flat record. One that is not ranked has only its `reason`."""
    ranked: list[dict[str, Cell]] = [
        {
            "name": row.name,
            "metric": board.metric,
            "value": row.value,
            "ci_lower": row.ci[0] if row.ci else None,
            "ci_upper": row.ci[1] if row.ci else None,
            "rank": row.rank,
            "rank_best": row.rank_interval[0],
            "rank_worst": row.rank_interval[1],
            "could_be_best": row.could_be_best,
            "units": board.support.units,
            "reason": None,
        }
        for row in board.rows
    ]
    blank: dict[str, Cell] = dict.fromkeys(ranked[0]) | {"metric": board.metric}
    return ranked + [blank | {"name": it.name, "reason": it.reason} for it in board.unranked]
