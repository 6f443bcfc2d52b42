"""A definition's quality rules, as the criteria of a registered protocol."""

import math

from troth_contracts.definitions import ProtocolDefinition
from troth_contracts.errors import InvalidArgument
from troth_contracts.protocol import DeclaredCriterion, ProtocolTerms
from troth_contracts.quality import QualityRule
from troth_domain.criteria import all_declared, as_written
from troth_metrics.catalog import METRICS

_MOST_UNITS = 10**9


def with_quality_rules(terms: ProtocolTerms, definition: ProtocolDefinition) -> ProtocolTerms:
    """The terms, with a criterion for each rule. Applying this twice changes nothing more."""
    rules = definition.quality or ()
    if unjudged := [rule for rule in rules if _is_relative_to_zero(rule)]:
        raise InvalidArgument(
            "criterion_invalid",
            f"{definition.reference} has a {unjudged[0].kind} rule on a baseline of zero, which "
            "no model can meet. Publish a version with an absolute rule.",
        )
    written = list(terms.criteria or ())
    short_form = DeclaredCriterion(
        metric=definition.primary_metric, margin=definition.comparison.margin
    )
    for rule in rules:
        if rule.kind != "sample_size" and (one := _criterion(rule, definition)) not in written:
            written.append(one)
    needs_reference = short_form in written or definition.comparison.reference == "required"
    written = [one for one in written if one != short_form]
    changes: dict[str, object] = {"criteria": written, "min_units": fewest_units(definition)}
    if any(one.has_bar for one in written) and not (terms.references or needs_reference):
        changes |= {"metrics": (), "margins": {}}
    return ProtocolTerms.model_validate(terms.document() | changes)


def fewest_units(definition: ProtocolDefinition) -> int:
    """The definition's `min_units`, raised to what its `sample_size` rules ask for."""
    sizes = (r.at_least or 0 for r in definition.quality or () if r.kind == "sample_size")
    return min(max([definition.method.min_units, *map(math.ceil, sizes)]), _MOST_UNITS)


def undecided_rules(terms: ProtocolTerms) -> tuple[QualityRule, ...]:
    """The quality rules that these terms do not judge, as in a protocol that 0.1.0 declared."""
    if not isinstance(terms.definition, dict) or not terms.definition.get("quality"):
        return ()
    definition = ProtocolDefinition.model_validate(terms.definition)
    judged = all_declared(terms)
    return tuple(
        rule
        for rule in definition.quality or ()
        if (
            terms.min_units < (rule.at_least or 0)
            if rule.kind == "sample_size"
            else _criterion(rule, definition) not in judged
        )
    )


def _is_relative_to_zero(rule: QualityRule) -> bool:
    return rule.kind == "relative_regression" and rule.baseline == 0


def _criterion(rule: QualityRule, definition: ProtocolDefinition) -> DeclaredCriterion:
    """A local run bounds a value. A criterion bounds its whole interval, which is stricter."""
    fields: dict[str, object] = {"at_least": rule.at_least, "at_most": rule.at_most}
    if rule.kind == "paired_improvement":
        fields = {"margin": rule.above}
    elif rule.kind in ("absolute_regression", "relative_regression"):
        fields = _regression(rule, definition)
    elif rule.slice:
        fields |= {"where": {rule.slice: rule.value}} if rule.value else {"each": rule.slice}
        fields["min_units"] = definition.slices.min_units
    return DeclaredCriterion.model_validate({"metric": definition.primary_metric, **fields})


def _regression(rule: QualityRule, definition: ProtocolDefinition) -> dict[str, object]:
    allowed, is_relative = as_written(rule.at_most or 0), rule.kind == "relative_regression"
    if rule.baseline is None:
        return {"relative_margin" if is_relative else "margin": float(-allowed)}
    baseline = as_written(rule.baseline)
    loss = allowed * abs(baseline) if is_relative else allowed
    if (METRICS[definition.primary_metric].objective or definition.objective) == "minimize":
        return {"at_most": float(baseline + loss)}
    return {"at_least": float(baseline - loss)}
