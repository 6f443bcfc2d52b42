"""What `troth evaluate --check` says."""

from troth_contracts.evaluations import EvaluationCheck, SmallestGain
from troth_reports.formatting import number
from troth_reports.verdict.standing import later_attempt, seen_targets_left_out


def check_text(check: EvaluationCheck) -> str:
    if check.already_requested:
        return f"This look was taken already: troth report {check.report_id}"
    lines = [*check.obstacles] or ["Nothing stands in the way of a confirmatory pass."]
    lines += [*seen_targets_left_out(check.standing), *later_attempt(check.standing)]
    lines += [
        f"No steward has sealed the scores of {name}. A pass advances no rollout until one adds "
        "the same scores."
        for name in check.untrusted_references
    ]
    if check.smallest_gains:
        lines += [
            "",
            "The smallest gain that could pass, estimated with no test outcome read:",
            *(f"  {_gain_sentence(each)}" for each in check.smallest_gains),
            "A model whose true gain is just that passes half of the time. If you expect less, add "
            "data before you spend the look.",
        ]
    return "\n".join(lines)


def _gain_sentence(found: SmallestGain) -> str:
    part = f" on the slice {found.slice}" if found.slice else ""
    against = f" against {found.arm}" if found.arm else ""
    metric = f"{found.metric} gap" if found.gap else found.metric
    what = f"{metric} of {found.label}{part}{against}, on {found.units:,} units"
    if found.gain is not None:
        return f"{what}: about {_rounded(found.gain)}" + ("" if found.arm else " inside its bar")
    if found.standard_deviations is not None:
        return (
            f"{what}: at least {number(found.margin)} plus {_rounded(found.standard_deviations)} "
            "standard deviations of a unit's difference"
        )
    return f"{what}: probably none, since there would be too few in all or in some class"


def _rounded(value: float) -> str:
    """An estimate is good to two digits at best."""
    return f"{float(f'{value:.2g}'):,g}"
