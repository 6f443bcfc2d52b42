"""How many units a protocol needs, for a terminal."""

from itertools import count

from troth_contracts.protocol import Sequential
from troth_contracts.sample_size import Need, Plan, StudyPlan
from troth_reports.formats.terminal import blocks, table


def plan_text(found: Plan) -> str:
    rows = [
        (
            _subject(need),
            need.arm,
            None if need.effect is None else f"{need.effect:.3g}",
            _bound(need),
            f"{need.units:,}" + ("" if need.limited_by == "power" else " (the minimum support)"),
            ", ".join(f"{power:.0%} at {units:,}" for units, power in need.power_at.items()),
        )
        for need in sorted(found.criteria, key=lambda need: -need.units)
    ]
    source = f"a pilot of {found.pilot_units:,}" if found.pilot_units else "the stated assumptions"
    headline = (
        f"About {found.units_for_all or found.units:,} units (entities) give a pass "
        f"{found.power:.0%} of the time, going by {source}."
    )
    if found.units_for_all:
        headline += f" All criteria must pass. The hardest alone takes {found.units:,}."
    header = ["metric", "against", "effect", "must be", "units", "chance of a pass"]
    study = _study_text(found.study) if found.study else ()
    return blocks(headline, table(header, rows), *study, *found.notes)


def _study_text(study: StudyPlan) -> tuple[str, str]:
    looks = len(study.z_boundaries)
    terms = Sequential.model_construct(max_units=study.max_units, looks=looks)
    said = f"Declare `sequential: {{max_units: {study.max_units}, looks: {looks}}}`."
    if looks > 1:
        said += f" With this effect, the study ends after {study.expected_units:,} rows on average."
    for rows, power in study.power_at.items():
        said += f" A max_units of {rows:,} gives a pass {power:.0%} of the time."
    steps = [
        (look, f"{terms.units_at(look):,}", f"{boundary:.4f}", f"{passed:.0%}")
        for look, boundary, passed in zip(count(1), study.z_boundaries, study.passed_by_look)
    ]
    return said, table(["look", "rows", "z boundary", "passed by then"], steps)


def _subject(need: Need) -> str:
    label = f" of {need.label}" if need.label else ""
    part = f" for {need.slice}" if need.slice else ""
    return f"{need.metric}{' gap' if need.gap else ''}{label}{part}"


def _bound(need: Need) -> str:
    bounds = {"above": need.margin, "at least": need.at_least}
    bounds["within" if need.gap else "at most"] = need.at_most
    return ", ".join(f"{word} {at:.3g}" for word, at in bounds.items() if at is not None)
