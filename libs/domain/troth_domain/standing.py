"""Whether a look at a dataset's test targets is a first look. A pure function of the ledger."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

from troth_contracts.datasets import DatasetRecord
from troth_contracts.declarations import ProtocolRecord
from troth_contracts.holdouts import AccessRecord, Look, Outlook
from troth_contracts.report import EarlierLook, MatchedBy, NotConfirmatory, Standing
from troth_domain import target_sets
from troth_ledger.canonical import fingerprint_bytes

REUSED_FROM = 0.05
"""The share of the test targets from which other datasets count as the same holdout."""
FREE_WINNABILITY_CHECKS = 4
"""Each says yes or no of a margin, so a longer series would spell out a reference's figure."""

Part = tuple[str, str]
"""A dataset's id and one of its splits, or a backtest's id and `EVENTS`."""
EVENTS = "events"
_MOST_LOOKS_NAMED = 5


class Overlap(NamedTuple):
    """The test targets that a part holds."""

    targets: int
    """Bit i stands for test target i, in the dataset's order."""
    matched_by: MatchedBy


@dataclass(frozen=True)
class History:
    """What the ledger holds, before a look, about a dataset and those related to it.

    Those may be of other projects. Their looks count, but a standing never mentions them.
    """

    dataset: DatasetRecord
    related: Mapping[str, DatasetRecord]
    """Every other dataset that shares its holdout or overlaps it."""
    accesses: Sequence[AccessRecord]
    """Every receipt for those datasets' holdouts, and for its own."""
    overlaps: Mapping[Part, Overlap]
    lost_at: int = 0
    """Where entries were last given up for lost. They may have held a look at any older data."""

    def targets_in(self, parts: Iterable[Part]) -> int:
        return reduce(or_, (self.overlaps[part].targets for part in parts), 0)

    def share_in(self, parts: Iterable[Part]) -> float:
        """The share of its test targets that are rows of any of these parts."""
        found, counts = self.targets_in(parts).bit_count(), self.dataset.counts
        return found / counts.splits["test"] if found and counts else 0.0

    def older_than(self, position: int) -> set[Part]:
        older = {id_ for id_, dataset in self.related.items() if dataset.position < position}
        return {part for part in self.overlaps if part[0] in older}

    def in_this_project(self, accesses: Iterable[AccessRecord]) -> list[AccessRecord]:
        return [access for access in accesses if access.project == self.dataset.project]

    def of_this_holdout(self, access: AccessRecord) -> bool:
        if access.project != self.dataset.project:
            return False
        here = (self.dataset.dataset_id, self.dataset.holdout_id)
        there = self.related.get(access.dataset_id or "")
        return access.holdout_id in here or (there is not None and there.holdout in here)

    def exposed_by(self, access: AccessRecord) -> set[Part]:
        # The inputs of a receipt are a whole table, the rows that its plan excluded among them.
        splits = {access.partition, *(["excluded"] if access.purpose == "verification" else [])}
        if access.dataset_id is not None:
            datasets = [access.dataset_id]
        else:
            holdout = (access.project, access.holdout_id)
            datasets = [id_ for id_, d in self.related.items() if (d.project, d.holdout) == holdout]
        parts = {(id_, split) for id_ in datasets for split in splits}
        return {part for part in (*parts, (access.job_id or "", EVENTS)) if part in self.overlaps}

    def seen_share(self, accesses: Sequence[AccessRecord]) -> float:
        own = (None, self.dataset.dataset_id)
        if any(self._is_direct(access) and access.dataset_id in own for access in accesses):
            return 1.0
        return self.share_in({part for access in accesses for part in self.exposed_by(access)})

    def looks_among(self, accesses: Sequence[AccessRecord]) -> list[AccessRecord]:
        """Those of `accesses` that count as looks at these test targets."""
        enough = self.seen_share(accesses) >= REUSED_FROM
        return [a for a in accesses if self._is_direct(a) or (enough and self.exposed_by(a))]

    def describe(self, access: AccessRecord) -> EarlierLook:
        there = {**self.related, self.dataset.dataset_id: self.dataset}.get(access.dataset_id or "")
        parts = sorted(self.exposed_by(access))
        return EarlierLook(
            access_id=access.access_id,
            dataset=there.name if there else access.holdout_id,
            dataset_id=access.dataset_id,
            partition=access.partition,
            purpose=access.purpose,
            actor=access.actor,
            time=access.created_at,
            matched_by="holdout" if self._is_direct(access) else self.overlaps[parts[0]].matched_by,
            share=self.seen_share([access]),
        )

    def _is_direct(self, access: AccessRecord) -> bool:
        return access.partition == "test" and self.of_this_holdout(access)


def outlook(
    look: Look, history: History, protocol: ProtocolRecord | None, sealed_at: int, attempt: int
) -> Outlook:
    """`sealed_at` is the position of the last score set that the look judges."""
    revealing = _revealing(history)
    earlier = history.looks_among(revealing)
    because: list[NotConfirmatory] = []
    if look.partition != "test":
        because.append("validation_split")
    else:
        presumed = history.dataset.position < history.lost_at or _predates(history, history.lost_at)
        declared = earlier and _is_a_declared_look(look, history, earlier, protocol, sealed_at)
        if presumed or (earlier and not declared):
            because.append("reused_holdout")
        fresh = not because
        if (
            protocol
            and protocol.terms.order == "before_data"
            and _predates(history, protocol.position)
        ):
            because.append("holdout_predates_protocol")
        if protocol and protocol.terms.seed not in (None, look.seed):
            because.append("seed_not_as_declared")
    unjudged = left_out(look, history)
    named = earlier or [a for a in revealing if unjudged and history.exposed_by(a)]
    named = sorted(history.in_this_project(named), key=lambda access: access.position)[
        :_MOST_LOOKS_NAMED
    ]
    return Outlook(
        fresh=look.partition == "test" and fresh,
        standing=Standing(
            confirmatory=look.purpose == "confirmatory" and not because,
            not_confirmatory_because=tuple(because),
            prior_test_accesses=len(history.in_this_project(earlier)),
            seen_share=history.seen_share(revealing),
            protocol_attempt=attempt,
            earlier_looks=tuple(map(history.describe, named if look.partition == "test" else ()))
            or None,
            seen_targets_left_out=unjudged.bit_count() or None,
            seen_targets_fingerprint=_fingerprint(unjudged),
        ),
    )


def study_outlook(look: Look, history: History, started_at: int, attempt: int) -> Outlook:
    """The history's overlaps are the rows whose outcomes Troth held when they were predicted.

    No look matters: the predictions are final, and none can have been shaped by a later one.
    """
    held, unjudged = history.share_in(history.overlaps), left_out(look, history)
    fresh = held < REUSED_FROM and started_at > history.lost_at
    return Outlook(
        fresh=fresh,
        standing=Standing(
            confirmatory=fresh,
            not_confirmatory_because=() if fresh else ("reused_holdout",),
            seen_share=held,
            protocol_attempt=attempt,
            seen_targets_left_out=unjudged.bit_count() or None,
            seen_targets_fingerprint=_fingerprint(unjudged),
            proved_order=history.dataset.study.proved_order if history.dataset.study else None,
        ),
    )


def _fingerprint(targets: int) -> str | None:
    return fingerprint_bytes(target_sets.encode(targets)) if targets else None


def left_out(look: Look, history: History) -> int:
    """The test targets that an evaluation must not judge, as bits.

    No share of seen targets is safe, since a model that was trained on a few is perfect there.
    Those that are too few to make the holdout a reused one are therefore left out.
    """
    if look.partition != "test" or look.purpose != "confirmatory":
        return 0
    if history.dataset.study:
        held = history.overlaps
        return history.targets_in(held) if history.share_in(held) < REUSED_FROM else 0
    revealing = _revealing(history)
    # What `looks` paid for is judged again, on the same targets.
    paid = _own_looks(look, history.looks_among(revealing))
    parts = {part for a in revealing if a not in paid for part in history.exposed_by(a)}
    parts |= history.older_than(history.lost_at)
    return history.targets_in(parts) if history.share_in(parts) < REUSED_FROM else 0


def _revealing(history: History) -> list[AccessRecord]:
    """The accesses that showed someone something of the outcomes."""
    shown = [access for access in history.accesses if not access.returned]
    checks = [access for access in shown if access.purpose == "winnability"]
    if len(history.looks_among(checks)) > FREE_WINNABILITY_CHECKS:
        return shown
    return [access for access in shown if access.purpose != "winnability"]


def _own_looks(look: Look, earlier: Sequence[AccessRecord]) -> list[AccessRecord]:
    return [a for a in earlier if (a.purpose, a.protocol_id) == (look.purpose, look.protocol_id)]


def _is_a_declared_look(
    look: Look,
    history: History,
    earlier: Sequence[AccessRecord],
    protocol: ProtocolRecord | None,
    sealed_at: int,
) -> bool:
    """`looks: k` pays for k evaluations, of scores that no earlier result can have shaped."""
    if protocol is None or look.purpose != "confirmatory":
        return False
    own = _own_looks(look, earlier)
    others = [access for access in earlier if access not in own]
    return (
        bool(own)
        and not history.looks_among(others)
        and len(own) < protocol.terms.looks
        and sealed_at < min(access.position for access in own)
    )


def _predates(history: History, position: int) -> bool:
    older = {id_: d for id_, d in history.related.items() if d.position < position}
    holdout = (history.dataset.project, history.dataset.holdout)
    if any((other.project, other.holdout) == holdout for other in older.values()):
        return True
    return history.share_in(history.older_than(position)) >= REUSED_FROM
