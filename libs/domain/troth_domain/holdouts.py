"""A holdout's life is its receipts: one for each look at its outcomes, taken before they are read.

All receipts share one aggregate, so exactly one look is first. `standing` says what that is worth.
A verdict that shows no figure returns its look.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from troth_contracts.audit import LedgerRestarted
from troth_contracts.columns import Split
from troth_contracts.datasets import DatasetRecord, ModelRecord, ScoresRecord
from troth_contracts.declarations import ProtocolRecord
from troth_contracts.errors import InvalidArgument
from troth_contracts.evaluations import VerdictIssued
from troth_contracts.events import Event, Recorded
from troth_contracts.holdouts import (
    HOLDOUTS,
    AccessRecord,
    HoldoutAccessed,
    HoldoutStatus,
    Look,
    Outlook,
    OutsideLookRequest,
    Purpose,
)
from troth_contracts.human_checks import is_human_check
from troth_contracts.report import Standing
from troth_domain.admission import admit, check_not_of_study
from troth_domain.attempts import NO_ATTEMPTS, Attempts, check_none_running
from troth_domain.collections import Collection, Stamp, new_record, write_once
from troth_domain.commands import Caller, Command
from troth_domain.projects import id_in
from troth_domain.standing import History, outlook, study_outlook
from troth_ledger.canonical import content_id


def evolve(
    access: AccessRecord | None, event: HoldoutAccessed | VerdictIssued, stamp: Stamp
) -> AccessRecord:
    if isinstance(event, HoldoutAccessed):
        return new_record(AccessRecord, event, stamp)
    if access is None:
        raise LookupError("a verdict returns a look that was never taken")
    return access.model_copy(update={"returned": True})


def _access_of(event: HoldoutAccessed | VerdictIssued) -> str | None:
    return event.access_id if isinstance(event, HoldoutAccessed) or event.spent_no_look else None


ACCESSES = Collection(
    "access",
    AccessRecord,
    (HoldoutAccessed, VerdictIssued),
    evolve,
    ("holdout_id", "protocol_id", "purpose"),
    id_of=_access_of,
    aggregate=HOLDOUTS,
)
RESTARTS = write_once("restart", Recorded, LedgerRestarted)


@dataclass(frozen=True)
class TakeLook(Command):
    look: Look


@dataclass(frozen=True)
class LookState:
    """What the ledger holds before a look that has no receipt yet."""

    holdout: str
    accesses: int = 0
    """How many receipts the holdout has."""
    history: History | None = None
    """None for an outside look at a whole holdout."""
    protocol: ProtocolRecord | None = None
    attempts: int = 0
    """How many confirmatory looks were asked for under the protocol."""
    model: ModelRecord | None = None
    scores: Sequence[ScoresRecord] = ()
    artifact_attempts: Attempts = NO_ATTEMPTS
    earlier_in_study: Sequence[Standing] = ()
    """Those of the same study's earlier looks. All its looks are one attempt."""


def take(command: TakeLook, state: LookState | AccessRecord) -> list[Event]:
    """A look gets one receipt, so a job that is tried again keeps its first standing."""
    if isinstance(state, AccessRecord):
        return []
    standing = preview(command.look, state).standing
    if standing.confirmatory:
        check_none_running(state.artifact_attempts)
    return [
        HoldoutAccessed(
            **dict(command.look),
            holdout_id=state.holdout,
            ordinal=state.accesses + 1,
            standing=standing,
        )
    ]


def preview(look: Look, state: LookState | AccessRecord) -> Outlook:
    """The standing that the look has, or would get now."""
    if isinstance(state, AccessRecord):
        return Outlook(standing=state.standing, fresh=False)
    if state.history is None:
        return Outlook(standing=Standing(confirmatory=False), fresh=False)
    if state.history.dataset.study and state.model:
        return _preview_in_study(look, state, state.history, state.model)
    if state.protocol and state.model and look.partition == "test":
        admit(state.protocol, state.history.dataset, state.model, state.scores)
    # Human marks are outcomes, which no earlier result can have tuned.
    answers = (each for each in state.scores if not is_human_check(each.scorer_id))
    sealed_at = max((each.position for each in answers), default=0)
    attempt = state.attempts + (look.purpose == "confirmatory")
    found = outlook(
        look,
        _without_harmless_steps(look, state.history, state.scores),
        state.protocol,
        sealed_at,
        attempt,
    )
    if not found.standing.confirmatory:
        return found
    standing = found.standing.model_copy(update={"artifact_attempt": state.artifact_attempts.next})
    return Outlook(standing=standing, fresh=found.fresh)


def status(history: History, protocols: Sequence[ProtocolRecord]) -> HoldoutStatus:
    """What `preview` would say of new scores, and which older ones it would still accept.

    `protocols` are those under which the project has looked at these targets.
    """
    dataset_id = history.dataset.dataset_id

    def standing(history: History, protocol: ProtocolRecord | None = None) -> Standing:
        look = Look(
            access_id=content_id("acc", dataset_id),
            dataset_id=dataset_id,
            purpose="confirmatory",
            protocol_id=protocol.protocol_id if protocol else None,
            seed=protocol.terms.seed if protocol else None,
        )
        return outlook(look, history, protocol, sealed_at=0, attempt=1).standing

    if (now := standing(history)).confirmatory:
        return HoldoutStatus(state="fresh", standing=now)
    unstepped = replace(history, accesses=[each for each in history.accesses if not each.in_steps])
    by_steps = standing(unstepped).confirmatory
    left = tuple(
        each.protocol_id
        for each in protocols
        if not by_steps and not each.withdrawal and standing(unstepped, each).confirmatory
    )
    return HoldoutStatus(
        state="spent_for_new_scores" if by_steps or left else "spent",
        standing=now,
        looks_left_under=left,
        spent_by_steps=by_steps,
    )


def _preview_in_study(
    look: Look, state: LookState, history: History, model: ModelRecord
) -> Outlook:
    earlier = state.earlier_in_study
    attempt = earlier[0].protocol_attempt if earlier else state.attempts + 1
    found = study_outlook(look, history, model.position, attempt)
    numbers = (each.artifact_attempt for each in earlier if each.confirmatory)
    number = next(numbers, state.artifact_attempts.next) if found.fresh else None
    standing = found.standing.model_copy(update={"artifact_attempt": number})
    return Outlook(standing=standing, fresh=found.fresh)


def _without_harmless_steps(
    look: Look, history: History, scores: Sequence[ScoresRecord]
) -> History:
    """Targets that went out in steps spend nothing for scores that they cannot have shaped."""
    own = [each for each in scores if each.scorer_id == look.model_id]

    def harmless(access: AccessRecord) -> bool:
        return bool(own) and all(
            access.cannot_have_shaped(
                each.scorer_id, in_steps=each.in_steps, earlier=each.position < access.position
            )
            for each in own
        )

    return replace(history, accesses=[each for each in history.accesses if not harmless(each)])


def export_look(caller: Caller, dataset: DatasetRecord, split: Split, purpose: Purpose) -> Look:
    """Handing out a split's outcomes. The same export by the same caller is the same look."""
    access_id = content_id("acc", [dataset.dataset_id, split, purpose, caller.subject])
    return Look(
        access_id=access_id, dataset_id=dataset.dataset_id, partition=split, purpose=purpose
    )


def outside_look(
    caller: Caller, holdout: str, datasets: Sequence[DatasetRecord], request: OutsideLookRequest
) -> Look:
    """A look that took place outside Troth, at one of the holdout's `datasets` or at all."""
    if request.dataset_id not in (None, *(dataset.dataset_id for dataset in datasets)):
        raise InvalidArgument(
            "dataset_not_in_holdout",
            f"Dataset {request.dataset_id} does not belong to holdout {holdout!r}. Leave it out to "
            "record a look at the whole holdout.",
        )
    for dataset in datasets:
        check_not_of_study(dataset)
    unnamed = [each.dataset_id for each in datasets if each.holdout_id is None and each.table]
    return Look(
        access_id=id_in(caller.project, "acc", [holdout, request.document(), caller.subject]),
        dataset_id=request.dataset_id or next(iter(unnamed), None),
        partition=request.partition,
        purpose=request.purpose,
        outside=True,
        note=request.note,
    )
