"""Sealing scores. A scorer's first score set for a dataset, split and run is final.

A comparator is shared, so one author's slip would spoil it for all. A steward may therefore replace
what no steward sealed. The replaced scores stay on the ledger, and so does any look at them.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from troth_contracts.datasets import (
    DATASET_SCORES,
    DatasetRecord,
    ModelRecord,
    ScoresEndorsed,
    ScoresRecord,
    ScoresRequest,
    ScoresSealed,
)
from troth_contracts.declarations import ComparatorRecord, ProtocolRecord
from troth_contracts.errors import FailedPrecondition, InvalidArgument
from troth_contracts.events import Event
from troth_contracts.files import FileRecord, StoredTable
from troth_contracts.labels import Label
from troth_domain.admission import admit_trial, check_not_of_study, label_names
from troth_domain.collections import Collection, Stamp, new_record, updated
from troth_domain.commands import Caller, Command
from troth_domain.replacements import rewritable
from troth_domain.scorers import check_owner, is_comparator
from troth_ledger.canonical import content_id


@dataclass(frozen=True)
class SealScores(Command):
    request: ScoresRequest
    stored: StoredTable
    counts: Mapping[str, int]
    in_steps: bool = False


def check_may_seal(
    caller: Caller, request: ScoresRequest, scorer: ModelRecord | ComparatorRecord
) -> None:
    if isinstance(scorer, ModelRecord):
        check_owner(caller, scorer, "seal its scores")
    if request.replace:
        caller.require("steward", "replace a comparator's scores")
        if isinstance(scorer, ModelRecord):
            raise InvalidArgument(
                "model_scores_are_final",
                "Only a comparator's scores can be replaced. Add the model with a new `version`.",
            )


def with_defaults(
    request: ScoresRequest, dataset: DatasetRecord, scorer: ModelRecord | ComparatorRecord
) -> ScoresRequest:
    """Spell out what `case`, `value` and `by` leave to the dataset and the scorer."""
    columns = request.columns
    filled: dict[str, object] = {}
    if columns.value:
        if len(dataset.labels) > 1:
            raise InvalidArgument(
                "label_required",
                f"Dataset {dataset.name!r} has {len(dataset.labels)} labels. Say which column "
                "scores which label, in place of `value`.",
            )
        filled |= {"labels": {dataset.labels[0]: columns.value}, "value": None}
    if columns.case and not (columns.entity or columns.target):
        by_entity = dataset.columns is not None and dataset.columns.target is None
        filled["entity" if by_entity else "target"] = columns.case
    if columns.by:
        filled["name"] = columns.name or scorer.name
    return request.model_copy(update={"columns": columns.model_copy(update=filled)})


def check_request(
    request: ScoresRequest,
    dataset: DatasetRecord,
    scorer: ModelRecord | ComparatorRecord,
    file: FileRecord,
    protocol: ProtocolRecord | None,
    labels: Mapping[str, Label] | None = None,
) -> None:
    """Refuse what the ledger alone shows to be wrong, before the file is read."""
    check_not_of_study(dataset)
    if isinstance(scorer, ModelRecord) and scorer.dataset_id != dataset.dataset_id:
        raise InvalidArgument(
            "model_not_on_dataset",
            f"Model {scorer.name!r} belongs to dataset {scorer.dataset_id}. Add it to "
            f"{dataset.dataset_id} first, and seal these scores under the id that it gets there.",
        )
    _check_columns(request, dataset, file, labels)
    if protocol is None:
        return
    admit_trial(protocol, dataset, labels)
    if is_comparator(request.scorer_id) and request.scorer_id not in protocol.terms.comparator_ids:
        raise InvalidArgument(
            "comparator_not_in_protocol",
            f"Protocol {protocol.name!r} does not compare against {scorer.name!r}. Check both.",
        )


_JOIN_SUFFIX = re.compile(r"(_x|_y|_left|_right|\.[xy1])\s*$")
"""What pandas, Polars and R add to a column that both sides of a join have."""


def _check_columns(
    request: ScoresRequest,
    dataset: DatasetRecord,
    file: FileRecord,
    labels: Mapping[str, Label] | None,
) -> None:
    if unknown := sorted(set(request.columns.labels) - set(dataset.labels)):
        raise InvalidArgument(
            "label_not_in_dataset",
            f"Dataset {dataset.name!r} has no label {label_names(unknown[:1], labels)}. Its "
            f"labels are {label_names(dataset.labels, labels)}.",
        )
    # Only names are compared. A refusal by value would tell a sender whether a guess was right.
    outcomes = set(map(_plain, _outcome_columns(dataset)))
    for binding in request.columns.labels.values():
        for name in [binding] if isinstance(binding, str) else binding.values():
            if not outcomes.isdisjoint({_plain(name), _plain(_JOIN_SUFFIX.sub("", name))}):
                raise InvalidArgument(
                    "outcomes_as_scores",
                    f"Column {name!r} of {file.name} has the name under which dataset "
                    f"{dataset.name!r} holds its outcomes. Bind the column of this scorer's "
                    "predictions. If this is that column, rename it.",
                )


def _outcome_columns(dataset: DatasetRecord) -> Iterator[str]:
    """The names of the outcomes and their times, in the uploaded file and in Troth's exports."""
    yield from (f"{role}:{label}" for role in ("label", "outcome_at") for label in dataset.labels)
    if columns := dataset.columns:
        times = columns.outcome_at
        yield from filter(None, columns.labels.values())
        yield from times.values() if isinstance(times, dict) else filter(None, [times])


def _plain(column: str) -> str:
    """A column's name, without the case and separators that programs change when they save it."""
    folded = unicodedata.normalize("NFKC", column).casefold().strip(" \t\r\n\u200b\ufeff")
    return re.sub(r"[\s._:-]+", "_", folded)


def is_trusted(scores: ScoresRecord, dataset: DatasetRecord) -> bool:
    """Whether a steward sealed them.

    Only a steward can have added the dataset, which settles most of 0.1.0's scores.
    """
    return bool(scores.by_steward) or (not dataset.study and scores.actor == dataset.actor)


def not_replaced(sealed: Sequence[ScoresRecord]) -> list[ScoresRecord]:
    replaced = {scores_id for each in sealed for scores_id in each.replaces or ()}
    return [each for each in sealed if each.scores_id not in replaced]


def sealed_for(request: ScoresRequest, sealed: Sequence[ScoresRecord]) -> ScoresRecord | None:
    """Of the scorer's score sets on the dataset, the one that holds for this split and run."""
    asked = (request.split, request.run)
    return next((each for each in not_replaced(sealed) if (each.split, each.run) == asked), None)


def seal(command: SealScores, sealed: Sequence[ScoresRecord]) -> list[Event]:
    """`sealed` are the score sets that this scorer has on the dataset."""
    request, by_steward = command.request, command.caller.has("steward")
    first = sealed_for(request, sealed)
    replaced = [
        each
        for each in not_replaced(sealed)
        if request.replace and each.split == request.split and not each.by_steward
    ]
    differs = first and first.table.current_fingerprint != command.stored.fingerprint
    if first and differs and first not in replaced:
        raise _already_sealed(first)
    if first and not differs and all(each == first for each in replaced):
        endorses = by_steward and not first.by_steward and is_comparator(first.scorer_id)
        endorsed = ScoresEndorsed(scores_id=first.scores_id, dataset_id=first.dataset_id)
        return [endorsed] if endorses else []
    identity: list[object] = [request.scorer_id, request.dataset_id, request.split, request.run]
    if earlier := sum((each.split, each.run) == (request.split, request.run) for each in sealed):
        identity.append(earlier)
    return [
        ScoresSealed(
            scores_id=content_id("scr", identity),
            scorer_id=request.scorer_id,
            dataset_id=request.dataset_id,
            split=request.split,
            run=request.run,
            labels=tuple(sorted(request.columns.labels)),
            scores_fingerprint=command.stored.fingerprint,
            blob=command.stored.blob,
            counts=dict(command.counts),
            by_steward=by_steward,
            replaces=tuple(sorted({e.scores_id for e in (first, *replaced) if e})) or None,
            in_steps=command.in_steps or None,
        )
    ]


def _already_sealed(first: ScoresRecord) -> FailedPrecondition:
    way_on = (
        "declare a comparator with another `configuration`, and a protocol that names it"
        if is_comparator(first.scorer_id)
        else "add the model again with a new `version`, and seal them under that"
    )
    if is_comparator(first.scorer_id) and not first.by_steward:
        way_on = f"have a steward add them with --replace, or {way_on}"
    return FailedPrecondition(
        "scores_already_sealed",
        f"Other {first.split} scores were sealed for this scorer at position {first.position}, and "
        f"the first are final. To use these, {way_on}.",
    )


def evolve(
    scores: ScoresRecord | None, event: ScoresSealed | ScoresEndorsed, stamp: Stamp
) -> ScoresRecord:
    if isinstance(event, ScoresEndorsed):
        return updated(scores, event, by_steward=True)
    return new_record(ScoresRecord, event, stamp)


SCORES = rewritable(
    "scr",
    Collection(
        "scores",
        ScoresRecord,
        (ScoresSealed, ScoresEndorsed),
        evolve,
        ("dataset_id", "scorer_id", "split"),
        aggregate=DATASET_SCORES,
    ),
)
