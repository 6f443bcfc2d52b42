"""The tables of a verdict's report."""

from collections.abc import Iterable, Sequence

from troth_contracts.evidence import Comparison, Interval, SliceEvidence
from troth_contracts.report import Criterion, FamilyMember, Report
from troth_reports.formatting import figure, interval, level, number
from troth_reports.plots.intervals import IntervalPlot, on_shared_axes
from troth_reports.table import Column, Table
from troth_reports.verdict.naming import name_of, subject, subject_on_its_scale
from troth_reports.verdict.sentences import digits_of, failures_first, requirement
from troth_reports.verdict.weighting import units_cell

_METRIC, _AGAINST = Column("metric"), Column("against")
_IMPROVEMENT, _UNITS = Column("improvement", "number"), Column("units", "number")


def criteria(report: Report) -> Table:
    """Each criterion, failures first, with its interval drawn against its bounds."""
    judged = failures_first(report)
    # One axis for each row: on a shared one, a weak reference would crowd the others together.
    plots = on_shared_axes([_plot(place, c) for place, c in enumerate(judged)])
    kinds = sorted({"improvement" if c.arm else "gap" for c in judged if c.arm or c.gap})[::-1]
    columns = (
        _METRIC,
        Column("against", optional=True),
        Column("rule", "word", only="page", optional=True),
        Column("model", "number"),
        Column("reference", "number", optional="improvement" not in kinds),
        Column(" or ".join(kinds), "number", short="/".join(kinds), optional=not kinds),
        _interval_column(report),
        Column("must be", "number"),
        Column("against the bounds", "plot", short="bound"),
        Column("result", "result"),
    )
    rows = [
        (
            subject_on_its_scale(report, c),
            c.arm and name_of(report, c.arm),
            c.rule,
            _model_cell(c),
            figure(c.reference) if c.arm else None,
            figure(c.estimate, signed=True, digits=plot.digits) if plot.signed else None,
            interval(plot.ci, signed=plot.signed, digits=plot.digits) if plot.ci else None,
            requirement(c),
            plot,
            c.result,
        )
        for c, plot in zip(judged, plots, strict=True)
    ]
    return Table(columns, rows)


def _model_cell(c: Criterion) -> str | None:
    if c.gap and c.model is not None:
        return f"{number(c.model)} vs {number(c.reference)}"
    return figure(c.model, digits=0 if c.arm else digits_of(c))


def _plot(place: int, c: Criterion) -> IntervalPlot:
    signed = bool(c.arm or c.gap)
    return IntervalPlot(place, c.estimate, _deciding(c), c.bounds, c.reason, signed, digits_of(c))


def runs(report: Report) -> Table:
    """The exact value of every pinned run."""
    columns = (_METRIC, _AGAINST, Column("the model's runs"), Column("the reference's runs"))
    rows = [
        (
            subject(report, values.pooled),
            name_of(report, values.pooled.arm),
            ", ".join(run or "undefined" for run in values.model_runs),
            ", ".join(run or "undefined" for run in values.reference_runs),
        )
        for values in report.evidence.runs
    ]
    return Table(columns, rows)


def family(report: Report, members: Iterable[FamilyMember]) -> Table:
    """Comparisons with an allowance for how many there are."""
    columns = (
        Column("metric", short="diagnostic"),
        Column("of"),
        _AGAINST,
        Column("role", "word", only="page"),
        _IMPROVEMENT,
        Column("simultaneous interval", "number", short="simultaneous"),
        Column("Holm p", "number"),
        Column("conclusion", "code"),
    )
    rows = [
        (
            subject(report, member),
            name_of(report, member.candidate),
            name_of(report, member.reference),
            member.role,
            number(member.improvement, signed=True),
            interval(member.simultaneous_ci),
            f"{member.p_adjusted:.3g}",
            member.conclusion,
        )
        for member in members
    ]
    return Table(columns, rows)


def slices(report: Report, found: Sequence[tuple[SliceEvidence, Comparison]]) -> Table:
    """Comparisons within slices, in the order given."""
    plots = on_shared_axes(
        [
            IntervalPlot(
                (row.label, row.metric, row.arm), row.improvement if row.ci else None, row.ci
            )
            for _, row in found
        ]
    )
    columns = (
        Column("slice", short="slice (does not decide)"),
        _UNITS,
        _METRIC,
        _AGAINST,
        Column("model", "number", only="page"),
        Column("reference", "number", only="page"),
        _IMPROVEMENT,
        Column("interval", "number"),
        Column("against no difference", "plot", only="page"),
    )
    rows = [
        (
            slice_name(part),
            units_cell(next(one for one in part.support if one.label == row.label)),
            subject_on_its_scale(report, row),
            name_of(report, row.arm),
            figure(row.model),
            figure(row.reference),
            figure(row.improvement, signed=True),
            row.reason or interval(row.ci),
            plot,
        )
        for (part, row), plot in zip(found, plots, strict=True)
    ]
    return Table(columns, rows)


def estimates(report: Report, parts: Sequence[SliceEvidence] = ()) -> Table:
    """Each scorer's own value of each metric: on the whole set, or else on the slices given."""
    columns = (
        Column("slice", optional=True),
        Column("units", "number", optional=True),
        _METRIC,
        Column("scorer"),
        Column("value", "number"),
        _interval_column(report),
    )
    groups = [(slice_name(part), units_cell(part.support[0]), part.metrics) for part in parts]
    rows = [
        (
            name,
            units,
            subject_on_its_scale(report, row),
            name_of(report, row.scorer),
            figure(row.value),
            row.reason or interval(row.ci, signed=False),
        )
        for name, units, found in groups or [("", "", report.evidence.metrics)]
        for row in found
    ]
    return Table(columns, rows)


def _interval_column(report: Report) -> Column:
    return Column(f"{level(report.evidence.level)} interval", "number")


def slice_name(part: SliceEvidence) -> str:
    return f"{part.column} = {'(blank)' if part.value is None else ' '.join(part.value.split())}"


def _deciding(criterion: Criterion) -> Interval | None:
    """Where the worst run alone decides, showing the interval over all runs would mislead."""
    by_runs = criterion.rule == "hold" or criterion.shortfall == "runs_rule"
    return None if by_runs else criterion.ci
