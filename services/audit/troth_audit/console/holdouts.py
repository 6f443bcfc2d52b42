"""Datasets: whether each one's test rows are spent, and who has looked at their outcomes."""

from typing import Annotated

from fastapi import Query, Response

from troth_audit.console.listing import EntryFilter, Listing, all_with, merged, newest
from troth_audit.console.page_context import CurrentPage, ListFilters, PageContext, Search
from troth_audit.console.registry import statuses
from troth_audit.console.routing import page_router
from troth_contracts.base import Id

router = page_router()

_ACCESSED = "holdout.accessed"
_DATASETS = 20
"""On a page. The registry loads the whole history of each."""


@router.get("/console/holdouts")
async def list_holdouts(page: CurrentPage, filters: Annotated[Search, Query()]) -> Response:
    listed = await page.newest(filters.among("dataset.built"), _DATASETS)
    links = await page.latest_about(listed.subjects, "dataset.linked")
    return await page.render(
        "holdouts.html",
        listed=listed,
        filters=filters,
        links=links,
        earliest=await page.named(),  # A build is finished by a service, and requested by a person.
        statuses=(await statuses(page, datasets=listed.subjects)).holdouts,
    )


@router.get("/console/looks")
async def list_looks(page: CurrentPage, filters: Annotated[ListFilters, Query()]) -> Response:
    listed = await page.newest(EntryFilter(type=_ACCESSED, before=filters.before))
    return await page.render("looks.html", listed=listed, filters=filters)


@router.get("/console/holdouts/{dataset_id}")
async def show_holdout(
    page: CurrentPage, dataset_id: Id, filters: Annotated[ListFilters, Query()]
) -> Response:
    dataset = await page.one(dataset_id, "dataset.requested", "dataset.built")
    link = (await page.latest_about([dataset_id], "dataset.linked")).get(dataset_id)
    holdout = (link or dataset).data.get("holdout_id")
    names = {dataset_id}
    if holdout:
        # A dataset that was linked to the holdout later had its earlier looks under its own id.
        links = await all_with(page.queries, "dataset.linked", "holdout_id", holdout)
        names |= {holdout, *(link.subject for link in links)}
    status = (await statuses(page, datasets=[dataset_id])).holdouts.get(dataset_id)
    earlier = status and status.standing and status.standing.earlier_looks
    page.will_name([dataset_id])
    page.will_name(look.dataset_id for look in earlier or () if look.dataset_id)
    if study := dataset.data.get("study"):
        page.will_name([study["study_id"]])
    listed = await _looks_at(page, names, filters.before)
    return await page.render(
        "holdout.html",
        listed=listed,
        filters=filters,
        dataset=dataset,
        earliest=(await page.named())[dataset_id],
        holdout=holdout,
        holdout_status=status,
    )


async def _looks_at(page: PageContext, names: set[str], before: int) -> Listing:
    filters = [EntryFilter(type=_ACCESSED, fields={"holdout_id": n}, before=before) for n in names]
    return page.read_listing(merged([await newest(page.queries, f) for f in filters]))
