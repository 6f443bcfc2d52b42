"""Drawing a human check's subset, handing it out, and sealing its marks."""

import secrets
from collections.abc import Sequence
from functools import partial

from troth_contracts.datasets import ScoresRecord
from troth_contracts.errors import InvalidArgument
from troth_contracts.human_checks import HumanCheckRecord, HumanCheckRequest, MarksRequest
from troth_contracts.protocol import MODEL
from troth_domain import human_checks
from troth_domain.commands import Caller
from troth_domain.human_checks import HUMAN_CHECKS, DrawState, DrawSubset, SealMarks
from troth_domain.job_inputs import JobInputs
from troth_domain.scores import SCORES
from troth_protocol_registry import marks_work
from troth_protocol_registry.context import RegistryContext
from troth_protocol_registry.event_work import Format
from troth_protocol_registry.handlers.files import use_file
from troth_records.job_inputs import load_inputs, with_scores
from troth_records.sealed import sealed_inputs
from troth_runtime.projection.read_model import ReadModel


async def load_draw(request: HumanCheckRequest, records: ReadModel) -> DrawState:
    inputs = await load_inputs(records, request.protocol_id, request.model_id)
    drawn = await records.list(
        HUMAN_CHECKS, dataset_id=inputs.dataset.dataset_id, protocol_id=request.protocol_id
    )
    inputs = await with_scores(records, inputs, "test")
    # Reading it makes two draws at once conflict.
    await records.find(HUMAN_CHECKS, inputs.human_check_id)
    return DrawState(inputs, drawn)


async def load_marks(check: HumanCheckRecord, records: ReadModel) -> Sequence[ScoresRecord]:
    return await records.list(SCORES, dataset_id=check.dataset_id, scorer_id=check.human_check_id)


async def draw(
    context: RegistryContext, caller: Caller, request: HumanCheckRequest
) -> HumanCheckRecord:
    command, runtime = DrawSubset(caller, request, secrets.token_hex(16)), context.runtime
    done = await runtime.execute(command, human_checks.draw, partial(load_draw, request))
    records = await runtime.at(done.position)
    return await records.get(HUMAN_CHECKS, done.state.inputs.human_check_id)


async def subset(context: RegistryContext, human_check_id: str, format: Format) -> bytes:
    check, inputs = await _check_and_inputs(context, human_check_id)
    sealed, scorers = sealed_inputs(context.runtime.blobs, inputs), _scorers(inputs)
    return await context.workers.run(
        marks_work.export_subset, sealed, check, _key_headers(inputs), list(scorers), format
    )


async def seal_marks(
    context: RegistryContext, caller: Caller, human_check_id: str, request: MarksRequest
) -> Sequence[ScoresRecord]:
    runtime = context.runtime
    check, inputs = await _check_and_inputs(context, human_check_id)
    scorers = _scorers(inputs)
    if unknown := request.columns.keys() - scorers.keys():
        raise InvalidArgument(
            "scorer_unknown",
            f"{min(unknown)!r} is not judged here. Give marks for {', '.join(scorers)}.",
        )
    if not (request.entity or request.target):
        request = request.model_copy(update=_key_headers(inputs))
    marks, targets = await context.workers.run(
        marks_work.store_marks,
        sealed_inputs(runtime.blobs, inputs),
        check,
        await use_file(runtime, runtime.records(), request.file_id, caller),
        request,
        {scorer: request.columns.get(name, name) for name, scorer in scorers.items()},
    )
    command = SealMarks(caller, check, inputs.protocol.terms.labels[0], marks, targets)
    done = await runtime.execute(command, human_checks.seal_marks, partial(load_marks, check))
    return await load_marks(check, await runtime.at(done.position))


async def _check_and_inputs(
    context: RegistryContext, human_check_id: str
) -> tuple[HumanCheckRecord, JobInputs]:
    records = await context.runtime.current()
    check = await records.get(HUMAN_CHECKS, human_check_id)
    return check, await load_inputs(records, check.protocol_id, check.model_id)


def _scorers(inputs: JobInputs) -> dict[str, str]:
    """By the name of its column. Two that share a name go by "model" and their ids."""
    names = {MODEL: inputs.model.name} | {id_: it.name for id_, it in inputs.comparators.items()}
    taken = [*names.values(), *_key_headers(inputs).values()]
    return {name if taken.count(name) == 1 else scorer: scorer for scorer, name in names.items()}


def _key_headers(inputs: JobInputs) -> dict[str, str]:
    """The names that the dataset's file gave its key columns."""
    columns = inputs.dataset.columns
    keys = {"entity": columns.entity, "target": columns.target} if columns else {}
    return {role: header for role, header in keys.items() if header}
