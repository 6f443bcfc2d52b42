"""/v1/studies. A batch is the body of its request, so that it takes one blob and one event."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Query, Request, Response

from troth_contracts.studies import (
    BatchRequest,
    ClosingRequest,
    OutcomesRequest,
    PredictionsRequest,
    StopRequest,
    Study,
    StudyRequest,
    StudyUpdate,
)
from troth_domain.commands import Caller
from troth_domain.studies import STUDIES, StartStudy, StopStudy
from troth_protocol_registry.context import NAME, Context
from troth_protocol_registry.handlers import exports, studies
from troth_protocol_registry.handlers.files import use_file
from troth_protocol_registry.routes.files import BYTES_BODY, check_storage, spooled
from troth_protocol_registry.studies.work import Source
from troth_runtime.http.auth import Author, Steward
from troth_runtime.http.paging import Wait
from troth_runtime.http.reads import add_list
from troth_runtime.http.routing import api_router

router = api_router("studies")
add_list(router, NAME, STUDIES)


@router.post("")
async def start_study(body: StudyRequest, caller: Author, context: Context) -> Study:
    return await studies.start(context.runtime, StartStudy(caller, body))


@router.get("/{study_id}")
async def get_study(
    study_id: str, context: Context, wait: Wait = 0, until_idle: bool = False
) -> Study:
    """Its progress, and never an estimate. With `until_idle`, the wait also ends once the study
    needs more predictions or outcomes, or more than two minutes for rows to mature."""
    return await studies.wait_for(context.runtime, study_id, wait, until_idle)


@router.post("/{study_id}/predictions", openapi_extra=BYTES_BODY)
async def add_predictions(
    study_id: str,
    options: Annotated[PredictionsRequest, Query()],
    request: Request,
    caller: Author,
    context: Context,
) -> StudyUpdate:
    """Seal a table that has a column for each scorer. For the study's owner, or a steward."""
    async with _source(request, options, caller, context) as source:
        return await studies.add_predictions(context, caller, study_id, source, options)


@router.post("/{study_id}/outcomes", openapi_extra=BYTES_BODY)
async def add_outcomes(
    study_id: str,
    options: Annotated[OutcomesRequest, Query()],
    request: Request,
    caller: Steward,
    context: Context,
) -> StudyUpdate:
    async with _source(request, options, caller, context) as source:
        return await studies.add_outcomes(context, caller, study_id, source, options)


@router.post("/{study_id}/close")
async def close_outcomes(
    study_id: str, body: ClosingRequest, caller: Steward, context: Context
) -> StudyUpdate:
    """Settle every row that had matured by `complete_through`, and still has no outcome."""
    return await studies.close(context, caller, study_id, body)


@router.post("/{study_id}/stop")
async def stop_study(study_id: str, body: StopRequest, caller: Author, context: Context) -> Study:
    """For its owner, or a steward. From the first look on, this is a failed attempt."""
    return await studies.stop(context.runtime, study_id, StopStudy(caller, body.reason))


@router.get("/{study_id}/batches", response_class=Response)
async def export_batches(study_id: str, caller: Steward, context: Context) -> Response:
    """Once it has ended: a zip of the batches before its last look, each as Parquet."""
    return Response(await exports.batches(context, caller, study_id), media_type="application/zip")


@asynccontextmanager
async def _source(
    request: Request, options: BatchRequest, caller: Caller, context: Context
) -> AsyncIterator[Source]:
    if options.file_id:
        yield await use_file(
            context.runtime, await context.runtime.current(), options.file_id, caller
        )
    else:
        async with spooled(request, options.name, context.runtime) as (path, size):
            await check_storage(context.runtime, size)
            yield path
