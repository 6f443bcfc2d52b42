"""What a protocol asks of a model, in words."""

from collections.abc import Mapping

from troth_contracts.protocol import DeclaredCriterion, ProtocolTerms
from troth_contracts.quality import QualityRule
from troth_domain.criteria import all_declared
from troth_domain.definitions.quality import undecided_rules


def criteria_in_words(terms: ProtocolTerms, names: Mapping[str, str]) -> list[str]:
    """A line for each declared criterion. `names` holds the labels' names, by id."""
    return [_in_words(one, names) for one in all_declared(terms)]


def _in_words(one: DeclaredCriterion, names: Mapping[str, str]) -> str:
    what = one.metric + (f" of {names.get(one.label, one.label)}" if one.label else "")
    if one.where:
        what += " where " + " and ".join(f"{name} is {it}" for name, it in one.where.items())
    if one.each:
        what += f" for each {one.each}"
    if one.gap:
        return f"{what} differs by at most {one.at_most:g} between any two values of {one.gap}"
    bar = {"at least": one.at_least, "at most": one.at_most}
    must = [f"is {words} {bound:g}" for words, bound in bar.items() if bound is not None]
    if one.has_margin:
        margin = one.margin or one.relative_margin or 0.0
        size = f"{abs(margin):g}" if one.margin else f"{100 * abs(margin):g}% of its value"
        if margin < 0:
            must.append(f"is worse than each reference by less than {size}, if at all")
        else:
            must.append("beats each reference" + (f" by more than {size}" if margin else ""))
    return f"{what} {' and '.join(must)}"


def rules_that_do_not_decide(terms: ProtocolTerms) -> list[str]:
    """One warning, or none."""
    if not (rules := undecided_rules(terms)):
        return []
    return [
        f"These quality rules of the protocol's definition did not decide, and a model may break "
        f"them and pass: {'; '.join(map(_rule_in_words, rules))}. An earlier release declared the "
        "protocol. Declare it again to make them criteria."
    ]


def _rule_in_words(rule: QualityRule) -> str:
    fields = rule.model_dump(exclude={"kind", "metric"}, exclude_none=True)
    shown = (
        f"{name}: {it:g}" if isinstance(it, float) else f"{name}: {it}"
        for name, it in fields.items()
    )
    return f"{rule.kind} ({', '.join(shown)})"
