"""Grades an injection test: a detector must alert on planted entities, and not on the control."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.injection import Fixture, InjectionResult, LabelDetection, Overall, Shortfall
from troth_contracts.labels import Label
from troth_contracts.protocol import ProtocolTerms
from troth_ledger.canonical import fingerprint
from troth_tables.fingerprints import column_digests, fingerprint_of
from troth_tables.roles import Role
from troth_timeline.backtest.alerts import top
from troth_timeline.backtest.terms import alert_budget
from troth_timeline.injection.books import Books
from troth_timeline.instants import Floats, Ints, Mask
from troth_timeline.partitions import Partition
from troth_timeline.version import HARNESS_VERSION


@dataclass(frozen=True)
class DetectionCriteria:
    """A protocol's detection criteria."""

    budget: int
    list_size: int | None
    top_band: float
    thresholds: Mapping[str, Mapping[str, float]]
    """By label id, then by metric."""

    @classmethod
    def of(cls, terms: ProtocolTerms) -> "DetectionCriteria":
        budget = alert_budget(terms)
        if terms.banding_policy is None or not terms.banding_policy.bands:
            raise FailedPrecondition(
                "bands_required",
                "An alert needs a score in the highest band, and the protocol has no bands. "
                "Declare one whose `banding_policy` has them.",
            )
        thresholds: dict[str, dict[str, float]] = {}
        for bar in terms.detection_quality:
            of_label = thresholds.setdefault(bar.label, {})
            of_label[bar.metric] = max(bar.min_value, of_label.get(bar.metric, 0))
        policy = terms.banding_policy
        return cls(budget, policy.list_size, policy.bands[0].min_score, thresholds)

    def alerted(self, scores: Floats) -> Ints:
        ranked = top(scores, self.budget)
        return ranked[scores[ranked] >= self.top_band]

    def metrics(self, scores: Floats, planted: Mask) -> dict[str, float]:
        """The detection metrics, which depend on the ranking alone."""
        within_budget = planted[top(scores, self.budget)]
        found = {"alert_precision@budget": int(within_budget.sum()) / len(within_budget)}
        if self.list_size:
            listed = planted[top(scores, self.list_size)]
            found["precision@list"] = int(listed.sum()) / len(listed)
            found["recall@list"] = int(listed.sum()) / int(planted.sum())
        return found


def check_fixture(
    criteria: DetectionCriteria, fixture: Fixture, books: Books, labels: Mapping[str, Label]
) -> None:
    """Stop where even a perfect detector would fail, since the result would say nothing."""
    lowest, highest = fixture.score_range
    if not lowest < criteria.top_band <= highest:
        raise InvalidArgument(
            "harness_fixture_cannot_satisfy:top_band",
            f"The highest band starts at {criteria.top_band:g}, which "
            f"{'no' if criteria.top_band > highest else 'every'} score from {lowest:g} to "
            f"{highest:g} reaches. Change the bands, or the fixture's `score_range`.",
        )
    for label_id, planted in sorted(books.planted_in.items()):
        name, count = labels[label_id].name, int(planted.sum())
        if label_id not in criteria.thresholds and count > criteria.budget:
            raise InvalidArgument(
                "harness_fixture_cannot_satisfy:alert_budget",
                f"{name!r} has no thresholds, so all {count:,} planted entities must be alerted, "
                f"and the budget is {criteria.budget:,}. Plant fewer, or declare "
                "`detection_quality`.",
            )
        best = criteria.metrics(planted.astype(np.float64), planted)
        for metric, least in sorted(criteria.thresholds.get(label_id, {}).items()):
            if best[metric] < least:
                raise InvalidArgument(
                    f"harness_fixture_cannot_satisfy:{metric}",
                    f"With {count:,} entities planted for {name!r}, a perfect detector's {metric} "
                    f"is {best[metric]:.3g}, and the protocol asks for {least:g}. Plant "
                    f"{'fewer' if metric == 'recall@list' else 'more'}.",
                )


def grade(
    terms: ProtocolTerms,
    labels: Mapping[str, Label],
    fixture: Fixture,
    books: Books,
    *,
    planted_scores: pl.DataFrame,
    control_scores: pl.DataFrame,
) -> tuple[InjectionResult, dict[str, list[str]]]:
    """The result, and the control's alerted keys. The scores are row for row with `books.keys`."""
    criteria = DetectionCriteria.of(terms)
    detections, false_alarms = [], {}
    for label_id, label in sorted(labels.items()):
        if label_id not in books.planted_in:
            detections.append(
                LabelDetection(label=label_id, name=label.name, result="not_evaluated")
            )
            continue
        planted = books.planted_in[label_id]
        scores = planted_scores[Role.SCORE.column(label_id)].to_numpy()
        in_control = criteria.alerted(control_scores[Role.SCORE.column(label_id)].to_numpy())
        false_alarms[label_id] = sorted(books.keys.gather(in_control))
        count, caught = int(planted.sum()), int(planted[criteria.alerted(scores)].sum())
        metrics = criteria.metrics(scores, planted)
        reasons = [
            Shortfall(
                reason="threshold_not_met", metric=metric, value=metrics[metric], min_value=least
            )
            for metric, least in sorted(criteria.thresholds.get(label_id, {}).items())
            if metrics[metric] < least
        ]
        if label_id in criteria.thresholds and not caught:
            reasons.append(Shortfall(reason="no_planted_alert"))
        if label_id not in criteria.thresholds and caught < count:
            reasons.append(Shortfall(reason="planted_not_alerted", count=count - caught))
        if len(in_control):
            reasons.append(Shortfall(reason="control_alerted", count=len(in_control)))
        detections.append(
            LabelDetection(
                label=label_id,
                name=label.name,
                result="fail" if reasons else "pass",
                planted=count,
                planted_alerted=caught,
                control_alerted=len(in_control),
                metrics=metrics,
                reasons=tuple(reasons),
            )
        )
    result = InjectionResult(
        overall=_overall({detection.result for detection in detections}),
        labels=tuple(detections),
        method_version=HARNESS_VERSION,
        protocol_fingerprint=fingerprint(terms.document()),
        fixture=fixture,
        seeds={name: str(seed) for name, seed in books.seeds.items()},
        cutoff=books.cutoff,
        entities=len(books.keys),
        planted_book_fingerprint=_fingerprint(books.planted),
        control_book_fingerprint=_fingerprint(books.control),
    )
    return result, false_alarms


def _fingerprint(book: Sequence[Partition]) -> str:
    heights = []

    def frames() -> Iterator[pl.DataFrame]:
        for partition in book:
            heights.append((rows := partition.load()).height)
            yield rows

    digests = column_digests(frames())
    return fingerprint_of(sum(heights), digests)


def _overall(results: set[str]) -> Overall:
    return "fail" if "fail" in results else "pass" if results == {"pass"} else "incomplete"
