"""The rows of the evidence for a protocol's `criteria`: by slice, against a bar, or as a gap."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from troth_contracts.evidence import Comparison
from troth_contracts.protocol import ProtocolTerms
from troth_domain.criteria import ComparisonKey, declared
from troth_judging.inputs import Array
from troth_judging.label_sample import LabelSample, first_reason
from troth_judging.paired_analysis import PairedAnalysis
from troth_judging.slices import Part, missing_column, parts_of, rows_in, rows_where
from troth_judging.withholding import blank
from troth_stats.gaps import Side, gap_interval, gap_standard_error, shared_share


def sample_on(whole: LabelSample, part: Part) -> LabelSample:
    return whole if part == Part() else whole.on(rows_in(whole.aligned, part), part.min_units)


def samples_for(
    whole: LabelSample, keys: Iterable[ComparisonKey]
) -> Iterator[tuple[LabelSample, list[ComparisonKey]]]:
    """Each set of targets that one label's keys are measured on, with those keys.

    A gap is with both of its sets, and a key that is `unmeasurable` with none.
    """
    terms = whole.terms
    keys = [key for key in keys if key.label == whole.label_id and not unmeasurable(whole, key)]
    for rule in terms.method.slices or ():
        rows = rows_where(whole.aligned, rule.where)
        yield whole.on(rows), [key for key in keys if key.slice == rule.name]
    if not terms.method.slices:
        for part, here in _by_part(terms, keys).items():
            yield sample_on(whole, part), here


def _by_part(terms: ProtocolTerms, keys: list[ComparisonKey]) -> dict[Part, list[ComparisonKey]]:
    found = defaultdict(list)
    for key in keys:
        for part in parts_of(terms, key):
            found[part].append(key)
    return found


def rows_for(
    whole: LabelSample, keys: list[ComparisonKey], seed: int, alpha: float, **method: Any
) -> dict[ComparisonKey, Comparison]:
    """A row for each of one label's keys. Each set of targets is resampled once, for them all.

    `method` overrides settings of the interval, such as `resamples`.
    """
    rows = {key: row for key in keys if (row := unmeasurable(whole, key))}
    sides: dict[ComparisonKey, dict[Part, Comparison]] = defaultdict(dict)
    entities: dict[Part, Array | None] = {}
    for part, here in _by_part(whole.terms, [key for key in keys if key not in rows]).items():
        analysis = PairedAnalysis(sample_on(whole, part), seed, here, **method)
        entities[part] = analysis.sample.outcomes.entities
        for key in here:
            row = analysis.compare(key, alpha)
            sides[key][part] = row if part == Part() else _of_a_slice(row, analysis.sample)
    for key, found in sides.items():
        first, *second = parts_of(whole.terms, key)
        rows[key] = found[first]
        if second:
            correlation = _most_correlation(whole.terms, entities[first], entities[second[0]])
            rows[key] = _gap(key, (found[first], found[second[0]]), -correlation)
    return rows


def unmeasurable(whole: LabelSample, key: ComparisonKey) -> Comparison | None:
    """The row of a criterion whose slice column is absent, or whose gap has no two values."""
    one = declared(whole.terms, key)
    if column := missing_column(whole.aligned, one):
        detail = f"The dataset has no slice {column!r}. Add it with that column among its slices."
        return Comparison(**key._asdict(), units=0, reason="slice_not_in_dataset", detail=detail)
    if one.gap and key.scope and not key.scope.pair:
        detail = f"A gap takes two values of {one.gap}, and these targets have fewer. Add others."
        return Comparison(**key._asdict(), units=0, reason="too_few_units", detail=detail)
    return None


def _of_a_slice(row: Comparison, sample: LabelSample) -> Comparison:
    """A figure that rests on a few targets would nearly give their outcomes, so it is left out."""
    if row.reason not in ("too_few_units", "single_class"):
        return row
    detail = row.detail
    if not row.units:
        detail = "No target with an outcome is in this slice. Check its spelling, or add some."
    elif row.units < (sample.min_shown or 0):
        detail = (
            f"A slice takes {sample.min_shown:,} units, and this has {row.units:,}. Add more, or "
            "group it with another."
        )
    return blank(row, detail=detail)


def _gap(key: ComparisonKey, both: tuple[Comparison, Comparison], correlation: float) -> Comparison:
    row = Comparison(
        **key._asdict(),
        units=min(side.units for side in both),
        unanswered=sum(side.unanswered for side in both),
    )
    if reason := first_reason(*(side.reason for side in both)):
        detail = next(side.detail for side in both if side.reason == reason)
        return row.model_copy(update={"reason": reason, "detail": detail})
    first, second = (
        Side(side.model or 0.0, side.ci or (0.0, 0.0), side.standard_error or 0.0) for side in both
    )
    numbers = {
        "model": first.value,
        "reference": second.value,
        "difference": first.value - second.value,
        "guard": both[0].guard or both[1].guard,
        "unbounded": both[0].unbounded or both[1].unbounded,
        "ci": gap_interval(first, second, correlation),
        "standard_error": gap_standard_error(first, second, correlation),
    }
    return row.model_copy(update=numbers)


def _most_correlation(terms: ProtocolTerms, ours: Array | None, theirs: Array | None) -> float:
    """Of figures on two sets of rows, from their entities. A gap allows for it, at its worst."""
    if terms.dependence == "serial":
        return 1.0
    return 0.0 if ours is None or theirs is None else shared_share(ours, theirs)
