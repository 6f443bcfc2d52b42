"""The mistakes that can be seen in a protocol's `criteria` before there is any data."""

from collections.abc import Iterator

from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import DeclaredCriterion, ProtocolTerms
from troth_domain.criteria import Labels, fits, spelled_out
from troth_metrics.catalog import METRICS


def check_criteria(terms: ProtocolTerms, labels: Labels) -> None:
    seen = {spelled_out(terms, metric).model_dump_json() for metric in terms.metrics}
    for one in terms.criteria or ():
        _check_fields(one)
        _check_label(terms, labels, one)
        _check_bar(one)
        where = one.where and dict(sorted(one.where.items()))
        if (spelling := one.model_copy(update={"where": where}).model_dump_json()) in seen:
            raise InvalidArgument(
                "term_repeated", f"A criterion on {one.metric} is declared twice. Keep one."
            )
        seen.add(spelling)


def margins_of(terms: ProtocolTerms) -> Iterator[tuple[str, float, str | None]]:
    """Every declared margin: its metric, its size, and the label that it names, if any."""
    yield from ((metric, margin, None) for metric, margin in terms.margins.items())
    for one in terms.criteria or ():
        if one.margin is not None:
            yield one.metric, one.margin, one.label


def criteria_notices(terms: ProtocolTerms) -> Iterator[str]:
    written = terms.criteria or ()
    for one in written:
        metric = METRICS[one.metric]
        lowest, highest = (None, metric.span) if one.gap else (metric.lowest, metric.highest)
        too_low = None not in (one.at_least, lowest) and (one.at_least or 0) <= (lowest or 0)
        too_high = None not in (one.at_most, highest) and (one.at_most or 0) >= (highest or 0)
        if too_low or too_high:
            bar = f"at_least: {one.at_least:g}" if too_low else f"at_most: {one.at_most:g}"
            yield f"`{bar}` on {one.metric} is so loose that every model meets it. {_IN_UNITS}"
    if terms.references and not terms.metrics and not any(one.has_margin for one in written):
        yield "No criterion has a margin, so the references decide nothing."


_IN_UNITS = "A bar is in the metric's own units: for 5%, write 0.05."


def _check_fields(one: DeclaredCriterion) -> None:
    problem = None
    if one.gap and (one.at_most is None or one.at_least is not None or one.has_margin):
        problem = "has a `gap`, which takes `at_most` and no other bound"
    elif one.margin is not None and one.relative_margin is not None:
        problem = "has both `margin` and `relative_margin`. Keep one"
    elif len({column.casefold() for column in one.columns}) < len(one.columns):
        problem = "names one column twice in `where`, `each` and `gap`. Keep one"
    elif one.min_units and not one.columns:
        problem = "has `min_units` and no slice. Set the protocol's own `min_units`"
    if problem:
        raise InvalidArgument("criterion_invalid", f"A criterion on {one.metric} {problem}.")


def _check_label(terms: ProtocolTerms, labels: Labels, one: DeclaredCriterion) -> None:
    if one.label is None:
        return
    if one.label not in terms.labels:
        raise InvalidArgument(
            "criterion_label_not_declared",
            f"A criterion names the label {one.label!r}. Name one of the protocol's labels "
            f"({', '.join(labels[label].name for label in terms.labels)}).",
        )
    if not fits(one.metric, label := labels[one.label]):
        raise InvalidArgument(
            "metric_fits_no_label",
            f"{one.metric} is for {' or '.join(METRICS[one.metric].tasks)} labels, and a criterion "
            f"asks it of {label.name!r}, a {label.task} label. Choose a metric that fits.",
        )


def _check_bar(one: DeclaredCriterion) -> None:
    """An interval has some width, so the bar must leave it room."""
    metric = METRICS[one.metric]
    lowest, highest = (0.0, None) if one.gap else (metric.lowest, metric.highest)
    floors = [bound for bound in (one.at_least, lowest) if bound is not None]
    ceilings = [bound for bound in (one.at_most, highest) if bound is not None]
    if floors and ceilings and max(floors) >= min(ceilings):
        raise InvalidArgument(
            "bar_unreachable",
            f"No interval of {'a gap in ' if one.gap else ''}{one.metric} can lie above "
            f"{max(floors):g} and below {min(ceilings):g}, so this bar can never be met. "
            f"{_IN_UNITS}",
        )
