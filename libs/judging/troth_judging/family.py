"""What may be claimed of each comparison, when all of them are read together."""

from collections.abc import Sequence

from troth_contracts.evidence import Comparison
from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_contracts.report import Conclusion, FamilyMember
from troth_stats.holm import holm


def conclude_family(
    terms: ProtocolTerms, members: Sequence[Comparison], confirmatory: bool
) -> tuple[FamilyMember, ...]:
    p_values = [None if member.reason else member.p_value for member in members]
    return tuple(
        FamilyMember(
            label=member.label,
            metric=member.metric,
            candidate=member.candidate,
            reference=member.arm or "",
            slice=member.slice,
            role="criterion" if member.candidate == MODEL else "diagnostic",
            improvement=member.improvement,
            p_value=p_value,
            p_adjusted=p_adjusted,
            simultaneous_ci=member.ci,
            conclusion=_conclusion(terms, member, p_adjusted, confirmatory),
            reason=member.reason,
            units=member.units,
        )
        for member, p_value, p_adjusted in zip(members, p_values, holm(p_values), strict=True)
    )


def _conclusion(
    terms: ProtocolTerms, member: Comparison, p_adjusted: float, confirmatory: bool
) -> Conclusion:
    if member.reason or member.ci is None:
        return "insufficient_evidence"
    if not confirmatory:
        return "inconclusive"
    (lower, upper), effect = member.ci, terms.practical_effect
    significant = p_adjusted <= terms.alpha_per_look
    if significant and lower > effect:
        return "benefit"
    if significant and upper < -effect:
        return "harm"
    return "equivalent" if -effect < lower and upper < effect else "inconclusive"
