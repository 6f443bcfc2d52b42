"""Scoring a built dataset's test targets in steps. Step k holds each entity's k-th anchor.

An entity's later anchor shows what followed its earlier ones, which is their outcome. So an author
gets a step only once the last is sealed, and the steps count as a look for any later scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from troth_contracts.datasets import ModelRecord, ScoresRecord
from troth_contracts.errors import FailedPrecondition
from troth_contracts.events import Event
from troth_contracts.files import StoredTable
from troth_contracts.holdouts import Look
from troth_contracts.scoring import ScoresStepped, StepsRecord
from troth_domain import scores
from troth_domain.collections import Collection, Stamp, new_record, updated
from troth_domain.commands import Caller, Command
from troth_domain.job_inputs import access_id_of
from troth_domain.replacements import rewritable
from troth_domain.scorers import check_owner
from troth_domain.scores import SealScores
from troth_ledger.canonical import content_id


@dataclass(frozen=True)
class SealStep(Command):
    step: int
    answer: StoredTable
    whole: SealScores | None = None
    """With the last step: the answers to all of them, as the model's test scores."""


class StepsState(NamedTuple):
    model: ModelRecord
    answers: Sequence[StoredTable]
    sealed: Sequence[ScoresRecord]
    """The score sets that the model has."""


def steps_id(model_id: str) -> str:
    return content_id("stp", model_id)


def open_step(caller: Caller, state: StepsState, asked: int | None = None) -> int:
    """The step that the caller may have now, if that is the one `asked` for."""
    check_owner(caller, state.model, "score its test targets")
    if any(each.split == "test" for each in state.sealed):
        raise FailedPrecondition(
            "not_waiting_for_scores", f"Model {state.model.name!r} has its test scores already."
        )
    step = len(state.answers) + 1
    if asked not in (None, step):
        raise FailedPrecondition(
            "step_not_open",
            f"Only step {step} is open. A later step's targets are handed out once the earlier "
            "answers are sealed.",
        )
    return step


def look(model: ModelRecord) -> Look:
    """It must be on the ledger before the answer that opens the second step."""
    return Look(
        access_id=access_id_of(steps_id(model.model_id)),
        dataset_id=model.dataset_id,
        purpose="development",
        model_id=model.model_id,
        in_steps=True,
        note="Scored in steps, where an entity's later anchors show its earlier outcomes.",
    )


def seal(command: SealStep, state: StepsState) -> list[Event]:
    """The first answer to a step is final. The same answer again changes nothing."""
    if 1 <= command.step <= len(state.answers):
        if command.answer.fingerprint != state.answers[command.step - 1].fingerprint:
            raise FailedPrecondition(
                "scores_already_sealed",
                f"Step {command.step} has other scores, and they are final.",
            )
        return []
    stepped = ScoresStepped(
        steps_id=steps_id(state.model.model_id),
        model_id=state.model.model_id,
        dataset_id=state.model.dataset_id,
        step=open_step(command.caller, state, command.step),
        answer=command.answer,
    )
    return [stepped, *(scores.seal(command.whole, state.sealed) if command.whole else [])]


def evolve(steps: StepsRecord | None, event: ScoresStepped, stamp: Stamp) -> StepsRecord:
    if steps is None:
        return new_record(StepsRecord, event, stamp, answers=(event.answer,))
    return updated(steps, event, answers=(*steps.answers, event.answer))


STEPS = rewritable("stp", Collection("steps", StepsRecord, (ScoresStepped,), evolve))
