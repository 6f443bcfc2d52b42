"""A protocol's terms under a definition: what they leave out is filled in, and the rest agrees."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from troth_contracts.definitions import ProtocolDefinition, TableSchema
from troth_contracts.errors import InvalidArgument
from troth_contracts.labels import Label
from troth_contracts.protocol import MODEL, ProtocolTerms
from troth_domain.definitions.quality import fewest_units

_OF_METHOD = {"kind", "interval", "resamples", "stratify", "normal_differences_assumed"}
_SHORT_FORM = ("metrics", "margins")


def _defined_terms(definition: ProtocolDefinition, slices: Iterable[str]) -> dict[str, Any]:
    """The fields of `ProtocolTerms` that a definition fixes."""
    method = definition.method
    return {
        "metrics": [definition.primary_metric],
        "margins": {definition.primary_metric: definition.comparison.margin},
        "method": method.model_dump(include=_OF_METHOD),
        **method.model_dump(exclude=_OF_METHOD),
        **definition.model_dump(mode="json", include={"threshold", "ties", "payoffs"}),
        "banding_policy": definition.banding_policy and definition.banding_policy.document(),
        **definition.model_dump(include={"weighting"}, exclude_none=True),
        "max_unlabelled_share": definition.table.max_unlabelled_share,
        "slices": [
            {"column": name, "min_units": definition.slices.min_units} for name in sorted(slices)
        ],
        **({"dependence": "independent"} if method.kind == "paired_t" else {}),
    }


def _thresholds(definition: ProtocolDefinition, terms: ProtocolTerms) -> dict[str, float] | None:
    defined = definition.thresholds or {}
    each = [(MODEL, defined.get("model"))]
    each += [(comparator, defined.get("reference")) for comparator in terms.comparator_ids]
    return {scorer: at for scorer, at in each if at is not None} or None


def conform(
    terms: ProtocolTerms, labels: Iterable[Label], definition: ProtocolDefinition
) -> ProtocolTerms:
    """The result holds the whole definition, so its fingerprint covers every one of its rules."""
    given = terms.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    slices = [entry.column for entry in terms.slices] or definition.slices.required
    check_slices(definition, slices)
    fixed = _defined_terms(definition, slices)
    fixed["thresholds"] = _thresholds(definition, terms)
    for entry in given.pop("slices", ()):
        refuse_contradictions(definition, entry, {"min_units": definition.slices.min_units})
    # Stored terms have these from the quality rules, and can be declared again.
    if given.get("min_units") == fewest_units(definition):
        del given["min_units"]
    given = {name: said for name, said in given.items() if said or name not in _SHORT_FORM}
    # These would change what the definition's interval means.
    unset = {"unanswered": None, "block_length": None}
    refuse_contradictions(definition, given, fixed | {"method": fixed["method"] | unset})
    rules = definition.model_dump(
        mode="json", include={"task", "objective", "unit", "clip", "range"}
    )
    if definition.classes:
        rules["classes"] = list(definition.classes)
    for label in labels:
        refuse_contradictions(
            definition, {"label": label.model_dump(mode="json")}, {"label": rules}
        )
    filled = given | fixed | {"method": given.get("method", {}) | fixed["method"]}
    filled["definition"] = definition.document()
    return ProtocolTerms.model_validate(filled)


def definition_notices(definition: ProtocolDefinition) -> tuple[str, ...]:
    local_only = definition.table.model_copy(update={"max_unlabelled_share": 0}) != TableSchema()
    notices = {
        f"The quality rules of {definition.reference} are criteria of this protocol. Each bounds "
        "a whole interval, which is stricter than a local run.": definition.quality,
        f"The table schema of {definition.reference} applies only to local runs.": local_only,
    }
    return tuple(notice for notice, applies in notices.items() if applies)


def check_slices(definition: ProtocolDefinition, slices: Iterable[str]) -> None:
    given, declared = set(slices), definition.slices
    if absent := sorted(set(declared.required) - given):
        raise InvalidArgument(
            "slice_required", f"{definition.reference} requires the slices {absent}. Add them."
        )
    if extra := sorted(given - set(declared.names)):
        raise InvalidArgument(
            "slice_not_declared",
            f"{definition.reference} does not declare the slices {extra}. It declares "
            f"{list(declared.names)}: use those names, or a definition of your own.",
        )


def refuse_contradictions(
    definition: ProtocolDefinition,
    given: Mapping[str, Any],
    fixed: Mapping[str, Any],
    *,
    closed: bool = False,
) -> None:
    """With `closed`, a setting that `fixed` does not have is a contradiction too."""
    if found := list(_contradictions(given, fixed, "", closed)):
        raise InvalidArgument(
            "contradicts_definition",
            f"{definition.reference} says otherwise: {'; '.join(found)}. Follow it, or publish a "
            "definition of your own. Only its primary metric may decide.",
        )


def _contradictions(
    given: Mapping[str, Any], fixed: Mapping[str, Any], at: str, closed: bool
) -> Iterator[str]:
    for name in sorted(given.keys() if closed else given.keys() & fixed.keys()):
        said, rule = given[name], fixed.get(name)
        if isinstance(said, Mapping) and isinstance(rule, Mapping):
            yield from _contradictions(said, rule, f"{at}{name}.", closed)
        elif said != rule:
            yield f"{at}{name} is {'not set' if rule is None else repr(rule)}, not {said!r}"
