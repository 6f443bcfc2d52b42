"""What a study's report says of when it stopped, and of the order that it proved."""

from troth_contracts.report import Report

_ORDER = {
    "before_outcomes_supplied": "Every prediction was sealed before its outcome was supplied to "
    "Troth. That does not prove that the outcome had not yet occurred: outcome_at would.",
    "before_outcomes_occurred": "Every prediction was sealed before its outcome occurred, by the "
    "times in outcome_at.",
}


def study_sentences(report: Report) -> list[str]:
    order = report.verdict.proved_order
    return [*_stopping(report), *([_ORDER[order]] if order else [])]


def _stopping(report: Report) -> list[str]:
    plan, looks = report.terms.sequential, report.evidence.looks
    if plan is None or not looks or plan.looks == 1:
        return []
    last = looks[-1]
    said = [
        f"The study ended at look {last.look} of {plan.looks}, on {last.units:,} of "
        f"{plan.max_units:,} rows. Its intervals have that look's level (z = "
        f"{last.z_boundary:.4f}), so that all the looks together keep to the protocol's alpha. "
        "A p-value makes no such allowance."
    ]
    if last.look < plan.looks and last.decision == "pass":
        said.append(
            "An early stop flatters the estimate, since a study stops when chance favours the "
            "model. Plan on the worse end of the interval."
        )
        if columns := {
            it for one in report.terms.criteria or () for it in (one.each, one.gap) if it
        }:
            said.append(
                f"Only the values of {' and '.join(sorted(columns))} that these rows have were "
                "judged, and not any that later rows would bring."
            )
    elif last.look < plan.looks:
        said.append(
            "It stopped early because a criterion was clearly missed, so others may be unsettled. "
            "An early stop exaggerates the estimate, here against the model."
        )
    return said
