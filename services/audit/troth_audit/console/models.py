"""Models, and each one's verdicts and human checks."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query, Response

from troth_audit.console.human_checks import marks_of
from troth_audit.console.listing import EntryFilter
from troth_audit.console.page_context import CurrentPage, ListFilters, Search
from troth_audit.console.routing import page_router
from troth_contracts.base import Id

router = page_router()


@router.get("/console/models")
async def list_models(page: CurrentPage, filters: Annotated[Search, Query()]) -> Response:
    listed = await page.newest(filters.among("model.registered"))
    verdicts = await page.latest_naming(listed.subjects, "verdict.issued", "model_id")
    return await page.render("models.html", listed=listed, filters=filters, verdicts=verdicts)


@router.get("/console/models/{model_id}")
async def show_model(
    page: CurrentPage, model_id: Id, filters: Annotated[ListFilters, Query()]
) -> Response:
    model = await page.one(model_id, "model.registered")
    own = EntryFilter(mentions=model_id, fields={"model_id": model_id})
    checks = await page.newest(replace(own, type="human_check.drawn"))
    return await page.render(
        "model.html",
        model=model,
        filters=filters,
        listed=await page.newest(replace(own, type="verdict.issued", before=filters.before)),
        checks=checks,
        marks=await marks_of(page, checks),
    )
