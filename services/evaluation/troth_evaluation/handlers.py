"""Requesting an evaluation or a trial, and asking what a request would do."""

from functools import partial

from troth_contracts.evaluations import EvaluationCheck, EvaluationRecord, SmallestGain
from troth_domain import evaluations
from troth_domain.evaluations import EVALUATIONS, JOBS_BY_SPLIT, EvaluationState, RequestEvaluation
from troth_domain.scorers import MODELS
from troth_domain.studies import study_of
from troth_evaluation import checking
from troth_records.access import preview
from troth_records.job_inputs import inputs_of, load_inputs, with_scores
from troth_records.sealed import sealed_inputs
from troth_reports.verdict.standing import why_not_confirmatory
from troth_runtime.context import WorkerContext
from troth_runtime.jobs.requests import request_job
from troth_runtime.projection.read_model import ReadModel


async def load_request(command: RequestEvaluation, records: ReadModel) -> EvaluationState:
    if job := await _evaluation_of_study(command, records):
        return EvaluationState(job.report_id, await inputs_of(records, job), job)
    inputs = await load_inputs(records, command.request.protocol_id, command.request.model_id)
    inputs = await with_scores(records, inputs, command.split)
    job_id = command.job_id(inputs)
    job = await records.find(JOBS_BY_SPLIT[command.split].records, job_id)
    return EvaluationState(job_id, inputs, job)


async def _evaluation_of_study(
    command: RequestEvaluation, records: ReadModel
) -> EvaluationRecord | None:
    """The evaluation that ended the model's study. If its job failed, it can be launched again."""
    asked = command.request
    if command.split != "test" or not study_of(await records.get(MODELS, asked.model_id)):
        return None
    jobs = await records.list(EVALUATIONS, model_id=asked.model_id, protocol_id=asked.protocol_id)
    return next(iter(jobs), None)


async def request(context: WorkerContext, command: RequestEvaluation) -> EvaluationRecord:
    runtime, kind = context.runtime, JOBS_BY_SPLIT[command.split]

    async def check(state: EvaluationState) -> None:
        sealed = sealed_inputs(runtime.blobs, state.inputs)
        await context.workers.run(checking.refuse_mistakes, sealed, command.split)

    load = partial(load_request, command)
    return await request_job(runtime, kind, command, evaluations.request, load, check)


async def check(
    context: WorkerContext, command: RequestEvaluation, estimate: bool
) -> EvaluationCheck:
    """It appends nothing, and reads no test outcome."""
    runtime = context.runtime
    records = await runtime.current()
    state = await load_request(command, records)
    leaks: list[str] = []
    obstacles: list[str] = []
    gains: list[SmallestGain] = []
    sealed = sealed_inputs(runtime.blobs, state.inputs)
    opaque, run = state.inputs.model.inputs == "opaque", context.workers.run
    # Few looks leave targets out, so this goes first, while the registry indexes the scores.
    if would_launch := bool(evaluations.request(command, state)):
        leaks, obstacles = await run(checking.find_obstacles, sealed, command.split, opaque, None)
    look = evaluations.look(state.job_id, command.spec(state.inputs), state.inputs)
    outlook = await preview(runtime, look, command.caller.subject)
    seen = outlook.standing.seen_targets_fingerprint
    if would_launch and seen:
        leaks, obstacles = await run(checking.find_obstacles, sealed, command.split, opaque, seen)
    if would_launch and estimate:
        sealed = sealed.at_attempt(outlook.standing.artifact_attempt)
        gains = await run(checking.find_smallest_gains, sealed, opaque, seen)
    because = why_not_confirmatory(outlook.standing)
    untrusted = state.inputs.untrusted_references
    return EvaluationCheck(
        **dict(outlook) | ({"standing": outlook.standing.with_leakage()} if leaks else {}),
        report_id=state.job_id,
        already_requested=not would_launch,
        obstacles=(*because, *leaks, *obstacles),
        smallest_gains=tuple(gains),
        untrusted_references=tuple(untrusted if state.inputs.model.artifact_digest else ()),
    )
