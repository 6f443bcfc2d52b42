"""The lead-time curves of a backtest's page."""

import math
from collections.abc import Sequence
from dataclasses import replace

from troth_contracts.backtests import PERFECT, BacktestReport, LabelLead
from troth_contracts.protocol import MODEL
from troth_reports.backtest import sentences
from troth_reports.plots.axis import Axis
from troth_reports.plots.charts import Chart, Point, Series, line_style

_MOST_BANDS = 3


def last_day(label: LabelLead) -> int:
    """Where a chart ends: no warning is longer than the useful window."""
    points = max((len(one.curve) for one in label.scorers), default=0)
    return min(points, max(2, math.floor(label.useful_within_days or points)))


def lead_charts(report: BacktestReport, label: LabelLead) -> list[Chart]:
    scorers, days = [one.scorer for one in label.scorers], last_day(label)
    shares, differences, model = [], [], sentences.name(report, MODEL)
    for one in sorted(label.scorers, key=lambda one: one.scorer == MODEL):
        name, style = sentences.name(report, one.scorer), line_style(one.scorer, scorers)
        # Reports of schema version 1 have pointwise intervals only.
        curve = [(p.lead_days, p.share_alerted_at_least_d_days, p.band or p.ci) for p in one.curve]
        shares.append(_banded(name, style, curve[:days]))
        if one.scorer != PERFECT:
            gaps = [(p.lead_days, p.difference, p.band or p.ci) for p in one.model_minus_reference]
            differences.append(_banded(f"{model} minus {name}", style, gaps[:days]))
    # Bands that overlap hide each other: among many, each reference's is in its own paired chart.
    if sum(bool(one.line) for one in shares) > _MOST_BANDS:
        shares = [one if one.style == f"s-{MODEL}" else replace(one, band=()) for one in shares]
    across = "of warning" if report.counting == "timely" else "before the outcome"
    across = f"{sentences.unit(report).capitalize()} {across}"
    charts = [_by_days(sentences.curve_title(report), across, "Share of those eligible", shares)]
    paired_chart = _by_days("", across, "Paired difference", differences)
    charts += [
        replace(paired_chart, title=f"The difference: {one.name}", series=[one])
        for one in paired_chart.series
    ]
    return [chart for chart in charts if chart.series]


def _banded(
    name: str, style: str, points: Sequence[tuple[int, float | None, Point | None]]
) -> Series:
    bounds = [(day, ci) for day, _, ci in points if ci]
    band = [(day, ci[1]) for day, ci in bounds] + [(day, ci[0]) for day, ci in reversed(bounds)]
    return Series(name, style, [(day, y) for day, y, _ in points if y is not None], band)


def _by_days(title: str, across: str, up: str, series: Sequence[Series]) -> Chart:
    series = [one for one in series if one.line]
    points = [point for one in series for point in (*one.line, *one.band)]
    x = Axis(1, max([2, *(day for day, _ in points)]))
    heights = [0, 0.01, *(y for _, y in points)]
    y = Axis(1.05 * min(heights), min(1.05 * max(heights), 1))
    guide = ((x.low, 0), (x.high, 0))
    return Chart(title, across, up, series, x, y, guide, x_in_days=True, width=380)
