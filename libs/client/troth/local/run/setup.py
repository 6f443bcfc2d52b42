"""A config and its definition, checked against each other before any row is read."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from troth.local.compare.label import NO_CLASS
from troth.local.compare.table import LABEL
from troth.local.run.quality import REFERENCE
from troth.local.run.release import minimums
from troth_contracts.definitions import Perturbation, ProtocolDefinition
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.labels import Label
from troth_contracts.local_runs import LocalRunConfig
from troth_contracts.protocol import ProtocolTerms
from troth_contracts.quality import QualityRule
from troth_contracts.refusals import invalid_fields
from troth_domain.definitions.catalog import identity, resolve
from troth_domain.definitions.conformance import check_slices, refuse_contradictions
from troth_domain.terms import resolve_terms


@dataclass(frozen=True)
class RunSetup:
    config: LocalRunConfig
    definition: ProtocolDefinition
    label: Label
    as_written: Label
    """The label with its classes as the table writes them."""
    terms: ProtocolTerms
    """They ask for the diagnostic metrics as well as the primary one."""

    @property
    def quality(self) -> tuple[QualityRule, ...]:
        """A config adds rules to the definition's, and cannot take any away."""
        return (*(self.definition.quality or ()), *(self.config.quality or ()))

    @property
    def perturbation(self) -> Perturbation | None:
        return self.definition.perturbation or self.config.perturbation


def set_up_run(
    config: LocalRunConfig, folder: Path, protocol: str | PathLike[str] | None
) -> RunSetup:
    definition = _definition(config, folder, protocol)
    _check_settings(config, definition)
    _check_columns(config, definition)
    _check_release(config, definition)
    own = config.model_dump(include={"classes"}, exclude_none=True)
    try:
        definition.check_quality(config.quality or ())
        label = definition.label(LABEL, **own)
        as_written = definition.label(LABEL, **own | _spellings(config))
    except ValidationError as error:
        raise invalid_fields(error) from None
    except ValueError as error:
        raise InvalidArgument(
            "contradicts_definition", f"Under {definition.reference}, {error}. Remove that rule."
        ) from None
    written = ProtocolTerms.model_validate(
        {
            "name": config.name,
            "provenance": "fixture",
            "labels": [LABEL],
            "comparator_ids": [REFERENCE] if config.columns.reference else [],
            "slices": list(config.columns.slices),
            "weighting": config.weighting,
            "definition": definition.document(),
        }
    )
    terms = resolve_terms(
        written, {LABEL: label}, definition, references_required=False, local_run=True
    ).terms
    return RunSetup(config, definition, label, as_written, terms)


def _spellings(config: LocalRunConfig) -> dict[str, Any]:
    """Only the listed values are positive, even if another is named like the positive class."""
    fields = config.model_dump(include={"positive_values", "negative_values"}, exclude_none=True)
    if config.positive_values:
        fields["classes"] = ((config.negative_values or [NO_CLASS])[0], config.positive_values[0])
    return fields


def _definition(
    config: LocalRunConfig, folder: Path, protocol: str | PathLike[str] | None
) -> ProtocolDefinition:
    named = [
        resolve(ref, relative_to=base)
        for ref, base in ((config.protocol, folder), (protocol, Path()))
        if ref
    ]
    if not named:
        raise InvalidArgument(
            "definition_required",
            "Name the rules with `protocol:` or --protocol. `troth protocol list` shows them.",
        )
    first, last = identity(named[0]), identity(named[-1])
    if first != last:
        raise InvalidArgument(
            "definition_conflict",
            f"The config names {first.reference} ({first.digest}), and --protocol names "
            f"{last.reference} ({last.digest}). Give one, or make them the same.",
        )
    if 1 not in named[0].compatible.report or (
        config.release and 1 not in named[0].compatible.receipt
    ):
        raise FailedPrecondition(
            "definition_incompatible",
            f"{first.reference} does not accept version 1 of reports and receipts, which this "
            "release writes. Upgrade Troth.",
        )
    return named[0]


def _check_settings(config: LocalRunConfig, definition: ProtocolDefinition) -> None:
    said = config.model_dump(mode="json", include={"classes", "perturbation"}, exclude_none=True)
    rules = definition.document()
    # Multiclass classes and perturbation are the run's own where the definition leaves them open.
    refuse_contradictions(definition, said, rules)
    refuse_contradictions(definition, config.settings, rules, closed=True)


def _check_columns(config: LocalRunConfig, definition: ProtocolDefinition) -> None:
    columns = config.columns
    check_slices(definition, columns.slices)
    needed = {
        "truth": definition.task != "measure",
        "entity": definition.table.entity == "required"
        or "entity" in (definition.weighting, config.weighting),
        "reference": definition.comparison.reference == "required",
    }
    for name, is_needed in needed.items():
        if is_needed and getattr(columns, name) is None:
            raise InvalidArgument(
                "column_required", f"This run of {definition.reference} needs `columns.{name}`."
            )
    if columns.truth and not needed["truth"]:
        raise InvalidArgument(
            "contradicts_definition", "A measure has no outcomes. Remove `columns.truth`."
        )


def _check_release(config: LocalRunConfig, definition: ProtocolDefinition) -> None:
    if bool(config.release) != bool(config.outputs.receipt) or (
        config.perturbation and not config.release
    ):
        raise InvalidArgument(
            "release_incomplete",
            "A receipt needs both `release` (`release: {}` takes the defaults) and "
            "`outputs.receipt`, and `perturbation` needs a receipt. Give both, or neither.",
        )
    if config.release:
        minimums(definition, config.release)
        if unbound := sorted(config.release.slices.keys() - config.columns.slices.keys()):
            raise InvalidArgument(
                "slice_not_declared", f"`release` lists {unbound}. Bind them in `columns.slices`."
            )
