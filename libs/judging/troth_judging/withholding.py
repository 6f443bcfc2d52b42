"""A report with no figure in it, for an evaluation that can decide nothing.

It spends no look, so it must say nothing of how well any scorer did, nor give the base rate that a
model could be tuned to. Only a very rare class's size is told, since it says how much data to add.
"""

from troth_contracts.evidence import Comparison, HumanMarks, Measurement, RunValues, Support

_ABOUT_SCORERS = (None, "degenerate_interval", "reference_below_chance")
"""No reason, or one that itself tells something of how a scorer did."""
_COVERAGE_CHECK = "G6"
_VERY_RARE = 20
_FIGURES = (
    *("model", "reference", "difference", "improvement", "ci", "standard_error", "p_value"),
    *("reference_ci", "guard", "unbounded"),
)
_OF_OUTCOMES = ("single_class", "too_few_units")


def decides_nothing(measurement: Measurement) -> bool:
    rows: list[Comparison | RunValues] = [
        *measurement.evidence.comparisons,
        *measurement.evidence.runs,
    ]
    return bool(rows) and not any(row.reason in _ABOUT_SCORERS for row in rows)


def without_figures(measurement: Measurement) -> Measurement:
    evidence = measurement.evidence
    rarest = {
        s.label: min(filter(None, s.class_targets or ()), default=0) for s in evidence.support
    }
    criteria = [
        *(
            _blank_slice(row)
            if row.scope and row.slice
            else blank(row, detail=row.detail if rarest[row.label] < _VERY_RARE else None)
            for row in evidence.comparisons
        ),
        *(blank(row.pooled, reason=row.reason, detail=None) for row in evidence.runs),
    ]
    # A diagnostic could have been tested, and its own reason could speak of its scorers.
    paired = [row for row in criteria if row.arm]
    rest = measurement.family[len(paired) :]
    diagnostics = [blank(row, reason=criteria[0].reason, detail=None) for row in rest]
    family = (*paired, *diagnostics) if measurement.family else ()
    by_runs = criteria[len(evidence.comparisons) :]
    blank_evidence = {
        "support": tuple(map(without_outcomes, evidence.support)),
        "metrics": (),
        "slices": (),
        "human_marks": evidence.human_marks and HumanMarks(units=evidence.human_marks.units),
        "looks": evidence.looks
        and tuple(look.model_copy(update={"comparisons": ()}) for look in evidence.looks),
        "comparisons": tuple(criteria[: len(evidence.comparisons)]),
        "runs": tuple(RunValues(reason=row.reason, pooled=row) for row in by_runs),
    }
    return measurement.model_copy(
        update={
            "evidence": evidence.model_copy(update=blank_evidence),
            "family": family,
            "curves": (),
            "readiness": tuple(c for c in measurement.readiness if c.check == _COVERAGE_CHECK),
        }
    )


def without_outcomes(support: Support) -> Support:
    return support.model_copy(update=dict.fromkeys(("class_targets", "queries_without_relevant")))


def blank(row: Comparison, **fields: str | None) -> Comparison:
    return row.model_copy(update=dict.fromkeys(_FIGURES) | fields)


def _blank_slice(row: Comparison) -> Comparison:
    """Whether a small slice has one class, or how many of the rarer, is its outcomes."""
    if row.reason in _OF_OUTCOMES:
        return blank(row, reason="too_few_units", detail=None)
    return blank(row)
