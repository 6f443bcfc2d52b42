"""Drawing the units that people mark, and sealing their marks.

Whoever knew the subset while the judge's scores could still change could flatter a model on all
the other units. So the key is made only once every judged score set is sealed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from troth_contracts.datasets import ScoresRecord, ScoresSealed
from troth_contracts.errors import FailedPrecondition
from troth_contracts.events import Event
from troth_contracts.files import StoredTable
from troth_contracts.human_checks import HumanCheckDrawn, HumanCheckRecord, HumanCheckRequest
from troth_domain.admission import admit
from troth_domain.collections import write_once
from troth_domain.commands import Command
from troth_domain.job_inputs import JobInputs
from troth_ledger.canonical import content_id


@dataclass(frozen=True)
class DrawSubset(Command):
    request: HumanCheckRequest
    key: str
    """Fresh random digits."""


class DrawState(NamedTuple):
    inputs: JobInputs
    drawn: Sequence[HumanCheckRecord]
    """Every check of this protocol on this dataset."""


def draw(command: DrawSubset, state: DrawState) -> list[Event]:
    inputs, check = state.inputs, state.inputs.protocol.terms.human_check
    if check is None:
        raise FailedPrecondition(
            "human_check_not_declared",
            f"Protocol {inputs.protocol.name!r} takes the judge's scores as they are. To correct "
            "them, declare one with `human_check: {units: 100}`.",
        )
    if any(each.human_check_id == inputs.human_check_id for each in state.drawn):
        return []
    admit(inputs.protocol, inputs.dataset, inputs.model, inputs.scores, inputs.labels)
    inputs.require_scores("test")
    # Candidates that were sealed together share a subset, so a reference is marked only once.
    sealed_at = max(each.position for each in inputs.judges_scores)
    known_earlier = {each.key for each in state.drawn if each.position < sealed_at}
    shared = {each.key for each in state.drawn} - known_earlier
    return [
        HumanCheckDrawn(
            human_check_id=inputs.human_check_id,
            protocol_id=inputs.protocol.protocol_id,
            model_id=inputs.model.model_id,
            dataset_id=inputs.dataset.dataset_id,
            scores_ids=tuple(sorted(each.scores_id for each in inputs.judges_scores)),
            key=min(shared, default=command.key),
            units=check.units,
        )
    ]


@dataclass(frozen=True)
class SealMarks(Command):
    check: HumanCheckRecord
    label_id: str
    marks: Mapping[str, StoredTable]
    """By scorer: "model", or a comparator's id."""
    targets: int


def seal_marks(command: SealMarks, sealed: Sequence[ScoresRecord]) -> list[Event]:
    """`sealed` are the marks that the check has. The first are final."""
    check = command.check
    if sealed:
        given = {scorer: table.fingerprint for scorer, table in command.marks.items()}
        if {each.run: each.scores_fingerprint for each in sealed} != given:
            raise FailedPrecondition(
                "marks_already_sealed",
                f"Other marks were sealed for this model at position {sealed[0].position}, and the "
                "first are final. To use these, add the model again with a new `version`.",
            )
        return []
    return [
        ScoresSealed(
            scores_id=content_id("scr", [check.human_check_id, scorer]),
            scorer_id=check.human_check_id,
            dataset_id=check.dataset_id,
            split="test",
            run=scorer,
            labels=(command.label_id,),
            scores_fingerprint=table.fingerprint,
            blob=table.blob,
            counts=dict.fromkeys(("rows", "targets", "answered"), command.targets),
            by_steward=True,
        )
        for scorer, table in sorted(command.marks.items())
    ]


HUMAN_CHECKS = write_once(
    "human_check", HumanCheckRecord, HumanCheckDrawn, ("model_id", "dataset_id", "protocol_id")
)
