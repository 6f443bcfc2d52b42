"""/v1/datasets."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import BeforeValidator

from troth_contracts.columns import Split
from troth_contracts.datasets import DatasetRecord, DatasetRequest
from troth_contracts.event_data import BuildRequest
from troth_contracts.holdouts import Look, Outlook
from troth_domain.datasets import BUILD_JOBS, DATASETS
from troth_ledger.canonical import content_id
from troth_protocol_registry.context import NAME, Context
from troth_protocol_registry.event_work import Format
from troth_protocol_registry.handlers import datasets, exports
from troth_runtime.http.auth import Author, Reader, Steward
from troth_runtime.http.cancelling import add_cancel
from troth_runtime.http.paging import Wait
from troth_runtime.http.reads import add_list
from troth_runtime.http.routing import PARQUET, api_router
from troth_runtime.jobs.requests import await_job

router = api_router("datasets")
add_list(router, NAME, DATASETS)
add_cancel(router, NAME, BUILD_JOBS, "dataset_id")

MEDIA_TYPES = {"parquet": PARQUET, "csv": "text/csv; charset=utf-8"}


@router.get("/{dataset_id}")
async def get_dataset(dataset_id: str, context: Context, wait: Wait = 0) -> DatasetRecord:
    return await await_job(context.runtime, BUILD_JOBS, dataset_id, wait)


def _by_its_source(body: object) -> DatasetRequest | BuildRequest:
    """Choosing first keeps a refusal to the fields of the form that was meant."""
    from_events = isinstance(body, dict) and "snapshot_id" in body
    return (BuildRequest if from_events else DatasetRequest).model_validate(body)


@router.post("", responses={202: {"model": DatasetRecord, "description": "A build from events."}})
async def add_dataset(
    body: Annotated[DatasetRequest | BuildRequest, BeforeValidator(_by_its_source)],
    caller: Steward,
    context: Context,
    response: Response,
) -> DatasetRecord:
    if isinstance(body, DatasetRequest):
        return await datasets.add(context, caller, body)
    response.status_code = 202
    return await datasets.request_build(context, caller, body)


@router.get("/{dataset_id}/rows", response_class=Response)
async def export_rows(
    dataset_id: str,
    split: Split,
    caller: Author,
    context: Context,
    format: Format = "parquet",
    outcomes: bool | None = None,
) -> Response:
    """Train and validation rows come with their outcomes, and test rows without, unless
    `outcomes` says otherwise. Exporting test outcomes spends the holdout."""
    content = await exports.rows(context, caller, dataset_id, split, outcomes, format)
    return Response(content, media_type=MEDIA_TYPES[format])


@router.get("/{dataset_id}/events", response_class=Response)
async def export_past_events(
    dataset_id: str,
    split: Split,
    caller: Author,
    context: Context,
    format: Format = "parquet",
    max_events: Annotated[int | None, Query(ge=1, le=10**9)] = None,
) -> Response:
    """For a dataset that was built from events: each target's own events up to its anchor."""
    content = await exports.past_events(context, caller, dataset_id, split, max_events, format)
    return Response(content, media_type=MEDIA_TYPES[format])


@router.get("/{dataset_id}/table", response_class=Response)
async def export_table(dataset_id: str, caller: Steward, context: Context) -> Response:
    """The whole table as it is judged, in Parquet, for recomputing a report. It spends the
    holdout."""
    return Response(await exports.table(context, caller, dataset_id), media_type=PARQUET)


@router.get("/{dataset_id}/outlook")
async def get_outlook(dataset_id: str, _: Reader, context: Context) -> Outlook:
    """Whether the dataset's test targets are still unspent."""
    await context.runtime.get(DATASETS, dataset_id)
    access_id = content_id("acc", "outlook")
    look = Look(access_id=access_id, dataset_id=dataset_id, purpose="confirmatory")
    return await context.looks.preview(context.runtime.project, look)
