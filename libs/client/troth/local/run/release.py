"""From a private report to the aggregates that may be shared."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from secrets import SystemRandom

from troth.local.run.cells import Cells
from troth.local.run.quality import supported_value
from troth_contracts.definitions import Perturbation, ProtocolDefinition, ReleaseMinimums
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.evidence import Evidence, SliceEvidence
from troth_contracts.local_runs import (
    LocalReceipt,
    LocalReport,
    ReleasedFigure,
    ReleasedProtocol,
    ReleasedSlice,
    ReleasePolicy,
)
from troth_contracts.protocol import MODEL


def minimums(definition: ProtocolDefinition, policy: ReleasePolicy) -> ReleaseMinimums:
    required = definition.release.model_dump()
    wanted = policy.model_dump(include=set(required), exclude_none=True)
    if weaker := [f"{name}: {required[name]}" for name in wanted if wanted[name] < required[name]]:
        raise InvalidArgument(
            "release_too_loose",
            f"{definition.reference} requires {', '.join(weaker)}. A release policy may be "
            "stricter, but not looser.",
        )
    return ReleaseMinimums(**required | wanted)


def release(
    report: LocalReport, cells: Cells, policy: ReleasePolicy, noise: Perturbation | None
) -> LocalReceipt:
    definition, evidence = report.definition, report.evidence
    least = minimums(definition, policy)
    if (
        min(cells.units, evidence.support[0].effective_units or math.inf) < least.min_units
        or cells.smallest < least.min_cell
    ):
        raise FailedPrecondition(
            "too_few_to_release",
            f"A receipt needs {least.min_units} units, and {least.min_cell} in each class"
            f"{', by effective size' * (report.weighted_by == 'column')}. None "
            "was written: add data, or remove `release`.",
        )
    failed = [check.detail for check in report.audit if not check.passed]
    if least.require_audit and failed:
        raise FailedPrecondition(
            "audit_failed", " ".join(["No receipt was written. Mend the table:", *failed])
        )
    # Overall figures less the other cells would give a small cell away, so none of them is shown.
    withheld = {name for name in policy.slices if cells.smallest_by_slice[name] < least.min_cell}
    shown = _Shown(noise)
    protocol = ReleasedProtocol(
        **report.protocol.model_dump(),
        metrics=definition.metrics,
        primary_metric=definition.primary_metric,
    )
    return LocalReceipt(
        protocol=protocol if policy.include_protocol else None,
        units=shown.count(cells.units),
        weighted_by=report.weighted_by,
        effective_units=shown.effective(evidence),
        metrics=tuple(shown.figures(evidence)),
        slices=tuple(
            ReleasedSlice(
                slice=part.column,
                label=part.value,
                units=shown.count(part.support[0].units),
                effective_units=shown.effective(part),
                metrics=tuple(shown.figures(part)),
            )
            for part in evidence.slices
            if part.value and part.value in policy.slices.get(part.column, ())
            if part.column not in withheld
        ),
        withheld_slices=tuple(sorted(withheld)),
        # A pass or a fail is a fact about the clean figures.
        quality=report.quality.result if report.quality and not noise else None,
        audit_passed=True if least.require_audit else None,
        perturbation=noise,
    )


@dataclass(frozen=True)
class _Shown:
    noise: Perturbation | None

    def count(self, units: int) -> int:
        return max(0, round(units + _laplace(self.noise.count_scale))) if self.noise else units

    def effective(self, evidence: Evidence | SliceEvidence) -> int | None:
        """Under noise it is left out, as a second draw would help to average the first away."""
        units = evidence.support[0].effective_units
        return None if units is None or self.noise else round(units)

    def figures(self, evidence: Evidence | SliceEvidence) -> Iterable[ReleasedFigure]:
        for estimate in evidence.metrics:
            if (value := supported_value(estimate)) is not None:
                yield ReleasedFigure(
                    metric=estimate.metric,
                    of="model" if estimate.scorer == MODEL else "reference",
                    value=_noisy(value, self.noise.scale) if self.noise else value,
                    ci=None if self.noise else estimate.ci,
                )
        for paired in () if self.noise else evidence.comparisons:
            if paired.improvement is not None and not paired.reason:
                yield ReleasedFigure(
                    metric=paired.metric, of="improvement", value=paired.improvement, ci=paired.ci
                )


def _noisy(value: float, scale: float) -> float:
    """The last bits of a float's noise can betray the value under it, so they are rounded off."""
    return round(value + _laplace(scale), 3 - math.floor(math.log10(scale)))


def _laplace(scale: float) -> float:
    source = SystemRandom()
    return scale * (source.expovariate(1) - source.expovariate(1))
