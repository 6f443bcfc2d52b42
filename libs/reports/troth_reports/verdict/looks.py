"""The path of each criterion's interval across a study's looks, as a table and as charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from troth_contracts.evidence import Comparison, LookEvidence
from troth_contracts.protocol import MODEL
from troth_contracts.report import Criterion, Report
from troth_reports.formatting import count, figure, interval, number
from troth_reports.plots.axis import Axis
from troth_reports.plots.charts import Chart, Series, Tick, line_style, round_values
from troth_reports.plots.intervals import IntervalPlot, on_shared_axes
from troth_reports.table import Column, Table
from troth_reports.verdict.naming import name_of, subject
from troth_reports.verdict.sentences import digits_of, failures_first


@dataclass(frozen=True)
class Path:
    """One criterion at each look. A slice that had no rows yet has None there."""

    title: str
    criterion: Criterion
    steps: Sequence[tuple[LookEvidence, Comparison | None]]

    @property
    def signed(self) -> bool:
        return bool(self.criterion.arm or self.criterion.gap)


def paths(report: Report, most: int) -> list[Path]:
    """Of the criteria that most decided when the study ended: failures, then the last to clear."""
    looks = report.evidence.looks or ()
    if len(looks) < 2 or report.verdict.spent_no_look:
        return []
    rows = [{_key(row): row for row in look.comparisons} for look in looks]
    found = [
        Path(
            subject(report, c) + (f" against {name_of(report, c.arm)}" if c.arm else ""),
            c,
            [(look, at.get(_key(c))) for look, at in zip(looks, rows, strict=True)],
        )
        for c in failures_first(report)
    ]
    if report.verdict.overall == "pass":
        found.sort(key=_looks_inside)
    return found[:most]


def path_table(shown: Sequence[Path]) -> Table:
    steps = [(path, *step) for path in shown for step in path.steps]
    plots = on_shared_axes([_plot(path, row) for path, _, row in steps])
    columns = (
        Column("criterion"),
        Column("look", "number"),
        Column("rows", "number"),
        Column("z boundary", "number"),
        Column("estimate", "number"),
        Column("interval", "number"),
        Column("against the bounds", "plot", short="bound"),
        Column("study", "code"),
    )
    rows = [
        (
            path.title,
            look.look,
            count(look.units),
            f"{look.z_boundary:.4f}",
            figure(plot.estimate, signed=plot.signed, digits=plot.digits),
            interval(plot.ci, signed=plot.signed, digits=plot.digits) if plot.ci else None,
            plot,
            look.decision,
        )
        for (path, look, _), plot in zip(steps, plots, strict=True)
    ]
    return Table(columns, rows)


@dataclass(frozen=True)
class PathChart(Chart):
    """Rows across, and a metric in its own units up."""

    left = 62

    @property
    def x_ticks(self) -> list[Tick]:
        return [(self.place((x, 0))[0], f"{x:,.0f}") for x in round_values(self.x, 4)]

    @property
    def y_ticks(self) -> list[Tick]:
        return [(self.place((0, y))[1], number(y)) for y in round_values(self.y, 6)]


def path_charts(shown: Sequence[Path]) -> list[Chart]:
    return [chart for path in shown if (chart := _chart(path))]


def _chart(path: Path) -> Chart | None:
    known = [
        (look.units, row.estimate, *row.ci)
        for look, row in path.steps
        if row and row.ci and row.estimate is not None
    ]
    if len(known) < 2:
        return None
    bounds = [bound for bound in path.criterion.bounds if bound is not None]
    # The first intervals are many times as wide as those that decide, so they run off the chart.
    deciding = [end for step in known[(len(known) - 1) // 2 :] for end in step[2:]]
    tight = Axis.spanning([*bounds, *deciding, *(step[1] for step in known)])
    room = (tight.high - tight.low) / 10
    x, y = Axis.spanning(step[0] for step in known), Axis(tight.low - room, tight.high + room)
    band = [(rows, max(low, y.low)) for rows, _, low, _ in known]
    band += [(rows, min(high, y.high)) for rows, _, _, high in reversed(known)]
    line = [(rows, estimate) for rows, estimate, _, _ in known]
    series = [Series("estimate and interval", line_style(MODEL, ()), line, band, dots=True)]
    series += [
        Series(f"bound of {number(bound)}", "s1 d1", [(x.low, bound), (x.high, bound)])
        for bound in bounds
    ]
    up = "Improvement" if path.criterion.arm else "Gap" if path.criterion.gap else "Value"
    return PathChart(path.title, "Rows at each look", up, series, x, y, guide=())


def _key(row: Comparison | Criterion) -> object:
    return row.label, row.metric, row.arm, row.slice, row.scope


def _plot(path: Path, row: Comparison | None) -> IntervalPlot:
    estimate, ci = (row.estimate, row.ci) if row and row.ci else (None, None)
    reason = row.reason if row else "too_few_units"
    c = path.criterion
    return IntervalPlot(_key(c), estimate, ci, c.bounds, reason, path.signed, digits_of(c))


def _looks_inside(path: Path) -> int:
    low, high = path.criterion.bounds
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    return sum(low < row.ci[0] and row.ci[1] < high for _, row in path.steps if row and row.ci)
