"""How many units a protocol needs, for a terminal."""

from troth_contracts.sample_size import Need, Plan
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
    return blocks(headline, table(header, rows), *found.notes)


def _subject(need: Need) -> str:
    label = f" of {need.label}" if need.label else ""
    part = f" for {need.slice}" if need.slice else ""
    return f"{need.metric}{' gap' if need.gap else ''}{label}{part}"


def _bound(need: Need) -> str:
    bounds = {"above": need.margin, "at least": need.at_least}
    bounds["within" if need.gap else "at most"] = need.at_most
    return ", ".join(f"{word} {at:.3g}" for word, at in bounds.items() if at is not None)
